/* Waiting and handing over, with no lock: usable in driver callbacks and harmless after a fork. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>

#include "cupact.h"

#define FOREVER (-1.0)
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

double seconds_now(void);

/* Read the epoch, test the condition, then wait: a change in between ends the wait at once. */
typedef struct wakeup {
    atomic_uint epoch;
    atomic_uint sleepers;
} wakeup;
unsigned wakeup_epoch(wakeup *source);
void wakeup_wait(wakeup *source, unsigned epoch, double seconds);
void wakeup_wait_awake(wakeup *source, unsigned epoch, double seconds);
void wakeup_all(wakeup *source);

/* Every wait of a caller's is on this, so that shutdown can end them all. */
extern wakeup progress;

typedef struct job job;
struct job {
    job *next;
    void (*run)(job *self);
    unsigned depth; /* How many main-thread finalizers led to it. */
};
typedef _Atomic(job *) job_queue;
void job_push(job_queue *queue, job *item);
/* Empties the queue into a list, oldest first. */
job *job_take_all(job_queue *queue);
/* Takes the first off such a list, or gives NULL. */
job *job_pop(job **list);

/* NULL, then the thread that is running it, then itself. */
typedef struct once {
    _Atomic(void *) state;
} once;
static inline bool once_is_done(once *guard) {
    return atomic_load_explicit(&guard->state, memory_order_acquire) == guard;
}
cupact_status once_run_slowly(once *guard, cupact_status (*start)(void *), void *data);
/* If `start` can need the host lock, the caller must not hold it. */
static inline cupact_status once_run(once *guard, cupact_status (*start)(void *), void *data) {
    return once_is_done(guard) ? CUPACT_OK : once_run_slowly(guard, start, data);
}
