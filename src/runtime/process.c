/* The gate goes one way: open, closing, closed. Once it is closing nobody enters, and those inside
 * get a second to leave. Once it is closed, the runtime's threads may not call the driver either,
 * since exit may be tearing it down. A child that was forked after the first use finds it shut. */
#include "process.h"

#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "error.h"
#include "host.h"
#include "thread.h"

#define GRACE_SECONDS 1.0

enum {
    GATE_OPEN,
    GATE_CLOSING,
    GATE_CLOSED
};
/* Whoever enters counts itself and then reads the gate. Whoever closes it does the reverse. All
 * four are sequentially consistent, so at least one of them sees the other. */
static atomic_int gate;
static atomic_uint inside_gate;
static atomic_bool used, forked;

static void note_fork(void) {
    forked = used;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, note_fork);
}

void process_mark_used(void) {
    used = true;
}

void process_watch_exit(void) {
    IGNORE_ERROR(atexit(cupact_shutdown));
}

cupact_status process_check(void) {
    if (forked) /* EXIT-3 */
        return FAIL(CUPACT_ERROR_FORKED,
                    "this process was forked after its parent first used CUDA; fork before that, "
                    "or start the child afresh (spawn)");
    return gate == GATE_CLOSED && this_thread.is_worker ? gate_check() : CUPACT_OK;
}

bool gate_is_open(void) {
    return gate == GATE_OPEN && !forked;
}

cupact_status gate_check(void) {
    return gate == GATE_OPEN ? CUPACT_OK : FAIL(CUPACT_ERROR_SHUTDOWN, "shutdown has begun");
}

bool gate_enter(void) {
    inside_gate++;
    this_thread.gate_depth++;
    if (gate_is_open())
        return true;
    gate_leave();
    return false;
}

void gate_leave(void) {
    assert(this_thread.gate_depth > 0);
    this_thread.gate_depth--;
    inside_gate--;
    if (gate != GATE_OPEN)
        wakeup_all(&progress);
}

/* EXIT-1: it waits for neither the GPU nor, past the grace, for a callback. */
void gate_close(void) {
    int state = GATE_OPEN;
    if (forked || !atomic_compare_exchange_strong(&gate, &state, GATE_CLOSING))
        return;
    wakeup_all(&progress);
    ON_EXIT(host_relock) host_pause pause = {0};
    double deadline = seconds_now() + GRACE_SECONDS;
    for (;;) {
        unsigned epoch = wakeup_epoch(&progress);
        double left = deadline - seconds_now();
        if (inside_gate == this_thread.gate_depth || left <= 0)
            break;
        host_unlock(&pause);
        wakeup_wait(&progress, epoch, left);
    }
    gate = GATE_CLOSED;
}

cupact_status wait_until(bool (*holds)(void *), void *data, double seconds) {
    ON_EXIT(host_relock) host_pause pause = {0};
    double deadline = seconds_now() + seconds;
    for (;;) {
        unsigned epoch = wakeup_epoch(&progress);
        if (holds(data))
            return CUPACT_OK;
        TRY(gate_check());
        double left = seconds >= 0 ? deadline - seconds_now() : FOREVER;
        if (seconds >= 0 && left <= 0)
            return FAIL(CUPACT_ERROR_TIMEOUT, "still not done after %g seconds", seconds);
        host_unlock(&pause);
        wakeup_wait(&progress, epoch, left);
    }
}

static void *run_worker(void *data) {
    worker *thread = data;
    this_thread.is_worker = true;
    pthread_setname_np(pthread_self(), thread->name);
    thread->body();
    return NULL;
}

static cupact_status create_worker(void *data) {
    /* The program's signals are for its own threads. Those of a crash stay open. */
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof crashes / sizeof *crashes; i++)
        sigdelset(&blocked, crashes[i]);

    pthread_t thread;
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int error = pthread_create(&thread, NULL, run_worker, data);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        return FAIL(CUPACT_ERROR_NO_MEMORY, "out of threads or memory: cannot start the thread %s",
                    ((worker *)data)->name);
    pthread_detach(thread);
    process_watch_exit();
    return CUPACT_OK;
}

cupact_status worker_start(worker *thread) {
    TRY(process_check());
    if (once_is_done(&thread->started) || !gate_is_open())
        return CUPACT_OK;
    process_mark_used();
    return once_run(&thread->started, create_worker, thread);
}
