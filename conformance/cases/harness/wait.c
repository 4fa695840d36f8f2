/* Waiting, without the host lock. It polls, since kernels write some of what is waited for. */
#include <errno.h>
#include <math.h>
#include <time.h>

#include "internal.h"

constexpr double FIRST_PAUSE = 10e-6;
constexpr double LONGEST_PAUSE = 1e-3;

bool holds_host_lock(void) {
    return adapter->host_locked && adapter->host_locked();
}

bool host_lock_leave(void) {
    bool had = holds_host_lock();
    if (had)
        adapter->host_set_locked(false);
    return had;
}

void host_lock_restore(bool had) {
    if (had)
        adapter->host_set_locked(true);
}

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void pause_for(double seconds) {
    struct timespec left = {(time_t)seconds, (long)(fmod(seconds, 1) * 1e9)};
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

bool eventually(bool (*holds)(void *data), void *data, double seconds) {
    bool had_lock = host_lock_leave();
    double deadline = seconds_now() + seconds, pause = FIRST_PAUSE;
    bool held;
    for (;;) {
        /* Time is read first, so that a thread which was kept off the CPU gets a last look. */
        bool late = seconds_now() >= deadline;
        if (late && seconds >= GLANCE && seconds < PATIENCE)
            let_threads_catch_up();
        held = holds(data);
        if (held || late)
            break;
        pause_for(pause);
        pause = fmin(pause * 1.5, LONGEST_PAUSE);
    }
    if (!held && seconds >= PATIENCE)
        delay_note();
    host_lock_restore(had_lock);
    return held;
}

typedef struct goal {
    const atomic_int *counter;
    int target;
} goal;

static bool is_reached(void *data) {
    const goal *wanted = data;
    return atomic_load(wanted->counter) >= wanted->target;
}

bool reaches(const atomic_int *counter, int target, double seconds) {
    return eventually(is_reached, &(goal){counter, target}, seconds);
}

static bool has_arrival(void *spot) {
    return park_arrival(spot) != nullptr;
}

const observed_call *park_await(park *spot, double seconds) {
    return eventually(has_arrival, spot, seconds) ? park_arrival(spot) : nullptr;
}
