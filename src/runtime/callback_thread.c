#include "callback_thread.h"

#include "error.h"
#include "process.h"

static job_queue posted;
static wakeup wake;

static void run_callbacks(void) {
    while (gate_is_open()) {
        unsigned epoch = wakeup_epoch(&wake);
        job *list = job_take_all(&posted);
        if (!list)
            wakeup_wait(&wake, epoch, FOREVER);
        for (job *item; gate_is_open() && (item = job_pop(&list));)
            item->run(item);
    }
}

cupact_status callback_thread_start(void) {
    static worker thread = {.name = "cupact-callback", .body = run_callbacks};
    TRY(gate_check());
    return worker_start(&thread);
}

void callback_thread_post(job *item) {
    job_push(&posted, item);
    wakeup_all(&wake);
}
