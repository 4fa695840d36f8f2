/* Holds a thread at its nth driver call while another runs, for interleave.py. The parked thread
 * decides by itself when to go on, since the other may block with the GIL held. */
#include <time.h>
#include <unistd.h>

#include "checks.h"

/* _Parking in interleave.py has the same fields. */
typedef struct parking {
    int64_t calls_left;
    double patience, timeout; /* In seconds. */
    atomic_int parked;        /* The other thread begins when this rises. */
    atomic_int resumed, other_done;
    clockid_t other_clock;
    int other_waited;
    const char *call;
} parking;

atomic_bool any_parking;
static thread_local parking *own;

EXPORTED void cupact_watch_park(parking *order) {
    any_parking = true;
    own = order;
}

static double seconds_on(clockid_t clock) {
    struct timespec now = {};
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* A thread that waits for a lock uses next to no time. One that spins meets the timeout. */
static bool other_finishes(const parking *order) {
    double start = seconds_on(CLOCK_MONOTONIC), idle_since = start, used = 0;
    while (!order->other_done) {
        usleep(200);
        double now = seconds_on(CLOCK_MONOTONIC), used_now = seconds_on(order->other_clock);
        if (used_now > used + order->patience / 50) {
            used = used_now;
            idle_since = now;
        }
        if (now - idle_since > order->patience || now - start > order->timeout)
            return order->other_done;
    }
    return true;
}

/* No other thread of Python could run during a call that holds the GIL, so that is not counted. */
void park_if_due(const watched *call) {
    parking *order = own;
    if (!order || call->holds_gil || --order->calls_left != 0)
        return;
    order->call = call->name;
    order->parked = 1;
    order->other_waited = !other_finishes(order);
    order->resumed = 1;
}
