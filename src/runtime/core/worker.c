/* Starts the runtime's two threads when they are first needed, and stops them at shutdown.
 *
 * The callback thread is all here. It runs completion callbacks and listeners, one at a time. The
 * driver's threads only post them, and so never need the host lock (HOST-6). */
#include "core.h"

#include <signal.h>

constexpr double GRACE_SECONDS = 1.0;

_Atomic(void (*)(void)) before_shutdown;

/* EXIT-1: it waits for neither the GPU nor, past the grace, for a callback. */
void cupact_shutdown(void) {
    if (before_shutdown && gate_is_open())
        atomic_load (&before_shutdown)();
    if (!gate_begin_closing())
        return;
    wakeup_all(&progress);
    IGNORE_ERROR(wait_until(gate_is_empty, nullptr, GRACE_SECONDS, AT_TIMEOUT));
    gate_finish_closing();
}

static void *run_worker(void *data) {
    worker *thread = data;
    this_thread.is_worker = true;
    pthread_setname_np(pthread_self(), thread->name);
    thread->body();
    return nullptr;
}

static cupact_status create_worker(void *data) {
    /* The program's signals are for its own threads. Those of a crash stay open. */
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT(crashes); i++)
        sigdelset(&blocked, crashes[i]);

    pthread_t thread;
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int error = pthread_create(&thread, nullptr, run_worker, data);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (error)
        return FAIL(CUPACT_ERROR_NO_MEMORY, "out of threads or memory: cannot start the thread %s",
                    ((worker *)data)->name);
    pthread_detach(thread);
    IGNORE_ERROR(atexit(cupact_shutdown));
    return CUPACT_OK;
}

cupact_status worker_start(worker *thread) {
    TRY(process_check());
    if (once_is_done(&thread->started) || !gate_is_open())
        return CUPACT_OK;
    process_note_use();
    return once_run(&thread->started, create_worker, thread);
}

static job_queue posted;
static wakeup wake;

static void run_callbacks(void) {
    while (gate_is_open()) {
        unsigned epoch = wake.epoch;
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
