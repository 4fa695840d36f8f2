/* Wake-ups, queues of jobs and one-time initialization, made of atomics and a futex. Every atomic
 * operation in the runtime is sequentially consistent, unless it names another order. */
#include "core.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

wakeup progress;

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* A sleeper counts itself and then has the kernel compare the epoch. A waker changes the epoch and
 * then reads the count. So either the sleep does not begin, or the waker ends it. */
void wakeup_wait(wakeup *source, unsigned epoch, double seconds) {
    assert(seconds >= 0);
    double bounded = MIN(seconds, INT_MAX);
    struct timespec limit = {(time_t)bounded, (long)((bounded - (double)(time_t)bounded) * 1e9)};
    source->sleepers++;
    syscall(SYS_futex, &source->epoch, FUTEX_WAIT_PRIVATE, epoch,
            isinf(seconds) ? nullptr : &limit);
    source->sleepers--;
}

void wakeup_all(wakeup *source) {
    source->epoch++;
    if (source->sleepers)
        syscall(SYS_futex, &source->epoch, FUTEX_WAKE_PRIVATE, INT_MAX);
}

/* The first load is only a guess. The exchange that succeeds pairs with job_take_all(). */
void job_push(job_queue *queue, job *item) {
    job *newest = atomic_load_explicit(queue, memory_order_relaxed);
    do
        item->next = newest;
    while (!atomic_compare_exchange_weak(queue, &newest, item));
}

job *job_take_all(job_queue *queue) {
    job *newest = atomic_exchange(queue, nullptr);
    job *oldest = nullptr;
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
        unsigned epoch = progress.epoch;
        void *state = nullptr;
        if (atomic_compare_exchange_strong(guard, &state, &this_thread))
            break;
        if (state == guard)
            return CUPACT_OK;
        if (state == &this_thread) /* INIT-3 */
            return FAIL(CUPACT_ERROR_DEADLOCK, "cupact was re-entered during its initialization");
        wakeup_wait(&progress, epoch, FOREVER);
    }
    cupact_status status = start(data);
    /* INIT-4: after a failure the next caller starts afresh. */
    *guard = status == CUPACT_OK ? guard : nullptr;
    wakeup_all(&progress);
    return status;
}
