/* The case's threads: tasks and races. */
#include <math.h>
#include <sched.h>
#include <stdlib.h>

#include "internal.h"

typedef struct started_task {
    task handle;
    void (*body)(void *data);
    void *data;
    uint64_t seed;
} started_task;

static void *run_task(void *data) {
    started_task *self = data;
    pthread_setname_np(pthread_self(), "case");
    random_seed_thread(self->seed);
    if (adapter->host_thread)
        adapter->host_thread(self->body, self->data);
    else
        self->body(self->data);
    atomic_store(&self->handle.finished, 1);
    return nullptr;
}

task *task_start(void (*body)(void *data), void *data) {
    started_task *started = allocate(sizeof *started);
    started->body = body;
    started->data = data;
    started->seed = random_next();
    int error = pthread_create(&started->handle.thread, nullptr, run_task, started);
    if (error)
        conform_cannot_run("cannot start a thread: %s", strerror(error));
    return &started->handle;
}

/* A thread's destructors may need the host lock. */
static void reap(task *running) {
    bool had_lock = host_lock_leave();
    pthread_join(running->thread, nullptr);
    host_lock_restore(had_lock);
}

void task_join(task *running, const char *expected) {
    if (!reaches(&running->finished, 1, PATIENCE))
        case_fail_stuck(expected);
    reap(running);
}

void on_new_thread(void (*body)(void *data), void *data) {
    task_join(task_start(body, data), "the calls of another thread return");
}

typedef struct racer {
    task *running;
    void (*body)(int index, void *data);
    void *data;
    int index, count;
    /* Counts each racer at each alignment; this one goes on when it reaches `released_at`. */
    atomic_int *arrivals;
    int released_at;
} racer;

static thread_local racer *this_racer;

void race_align(void) {
    enum {
        SPINS = 2000,
        YIELDS = 200
    };
    racer *self = this_racer;
    if (!self)
        conform_cannot_run("race_align() was called outside a race");
    bool had_lock = host_lock_leave();
    self->released_at += self->count;
    atomic_fetch_add(self->arrivals, 1);
    /* Threads that spin leave within nanoseconds of each other; sleepers, a millisecond apart. */
    for (int i = 0; i < SPINS + YIELDS && atomic_load(self->arrivals) < self->released_at; i++)
        if (i >= SPINS)
            sched_yield();
    if (atomic_load(self->arrivals) < self->released_at)
        reaches(self->arrivals, self->released_at, INFINITY);
    host_lock_restore(had_lock);
}

/* Relaxed, so that counting hides no race from ThreadSanitizer. */
static _Atomic(const racer *) latest_racer;
static atomic_int cut_ins;

void race_step(void) {
    if (atomic_exchange_explicit(&latest_racer, this_racer, memory_order_relaxed) != this_racer)
        atomic_fetch_add_explicit(&cut_ins, 1, memory_order_relaxed);
}

int race_cut_ins(void) {
    return atomic_load_explicit(&cut_ins, memory_order_relaxed);
}

static void run_racer(void *data) {
    racer *self = this_racer = data;
    /* The first waits out thread creation, so that all are awake for the second. */
    race_align();
    race_align();
    self->body(self->index, self->data);
}

void race(int count, void (*body)(int index, void *data), void *data) {
    atomic_int arrivals = 0;
    racer *racers = allocate(count * sizeof *racers);
    for (int i = 0; i < count; i++) {
        racers[i] =
            (racer){.body = body, .data = data, .index = i, .count = count, .arrivals = &arrivals};
        racers[i].running = task_start(run_racer, &racers[i]);
    }
    for (int i = 0; i < count; i++) {
        reap(racers[i].running);
        free(racers[i].running);
    }
    free(racers);
}
