#include "sync.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "error.h"
#include "thread.h"

#define AWAKE_SECONDS 50e-6

wakeup progress;

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

unsigned wakeup_epoch(wakeup *source) {
    return atomic_load(&source->epoch);
}

void wakeup_wait(wakeup *source, unsigned epoch, double seconds) {
    struct timespec limit = {0};
    bool limited = seconds >= 0 && seconds < INT_MAX;
    if (limited) {
        limit.tv_sec = (time_t)seconds;
        limit.tv_nsec = (long)((seconds - (double)limit.tv_sec) * 1e9);
    }
    atomic_fetch_add(&source->sleepers, 1);
    syscall(SYS_futex, &source->epoch, FUTEX_WAIT_PRIVATE, epoch, limited ? &limit : NULL);
    atomic_fetch_sub(&source->sleepers, 1);
}

void wakeup_wait_awake(wakeup *source, unsigned epoch, double seconds) {
    double end = seconds_now() + AWAKE_SECONDS;
    while (wakeup_epoch(source) == epoch)
        if (seconds_now() > end)
            return wakeup_wait(source, epoch, seconds);
}

void wakeup_all(wakeup *source) {
    atomic_fetch_add(&source->epoch, 1);
    if (atomic_load(&source->sleepers))
        syscall(SYS_futex, &source->epoch, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void job_push(job_queue *queue, job *item) {
    job *newest = atomic_load_explicit(queue, memory_order_relaxed);
    do
        item->next = newest;
    while (!atomic_compare_exchange_weak(queue, &newest, item));
}

job *job_take_all(job_queue *queue) {
    job *newest = atomic_exchange(queue, NULL);
    job *oldest = NULL;
    for (job *item; (item = job_pop(&newest)); oldest = item)
        item->next = oldest;
    return oldest;
}

job *job_pop(job **list) {
    job *first = *list;
    if (first)
        *list = first->next;
    return first;
}

/* INIT-1, INIT-2: one thread runs it, and the others see all of its work or none. */
SLOW_PATH cupact_status once_run_slowly(once *guard, cupact_status (*start)(void *), void *data) {
    for (;;) {
        unsigned epoch = wakeup_epoch(&progress);
        void *state = NULL;
        if (atomic_compare_exchange_strong(&guard->state, &state, &this_thread))
            break;
        if (state == guard)
            return CUPACT_OK;
        if (state == &this_thread) /* INIT-3 */
            return FAIL(CUPACT_ERROR_DEADLOCK, "cupact was re-entered during its initialization");
        wakeup_wait(&progress, epoch, FOREVER);
    }
    cupact_status status = start(data);
    /* INIT-4: after a failure the next caller starts afresh. */
    atomic_store(&guard->state, status == CUPACT_OK ? guard : NULL);
    wakeup_all(&progress);
    return status;
}
