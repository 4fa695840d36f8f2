/* Threads that come back from the driver together would sleep on the GIL, and waking one costs more
 * than a launch. So a thread first waits, awake, while another seems to hold it. The turn is a hint
 * and no lock: a wait ends by the clock, and whoever next enters the driver ends a stale turn. */
#include "core/turn.h"

#ifndef Py_GIL_DISABLED
#include <sched.h>
#include <stdatomic.h>
#include <time.h>

/* After this, the wait offers its core to any thread that has none. */
constexpr int SPIN_NANOSECONDS = 8000;
/* A turn that lasts this long is taken for stale, or for a thread that computes. */
constexpr int TURN_NANOSECONDS = 20000;
constexpr int WAIT_NANOSECONDS = 1000000;
constexpr int SPINS_PER_CLOCK_READING = 16;

/* Odd while taken. It counts up, so that a waiter can tell one long turn from many short ones. */
static atomic_uint turn;

static unsigned current_turn(void) {
    return atomic_load_explicit(&turn, memory_order_relaxed);
}

static bool take_turn(void) {
    return !(current_turn() & 1) && !(atomic_fetch_or_explicit(&turn, 1, memory_order_relaxed) & 1);
}

static bool spin_for_turn(void) {
    for (int spins = 0; spins < SPINS_PER_CLOCK_READING; spins++) {
        if (take_turn())
            return true;
#ifdef __x86_64__
        __builtin_ia32_pause();
#endif
    }
    return false;
}

static bool yield_for_turn(void) {
    sched_yield();
    return take_turn();
}

static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

[[gnu::noinline]] static void await_turn(void) {
    int64_t start = nanoseconds(), now = start, turn_start = start;
    unsigned seen = current_turn();
    while (now - turn_start < TURN_NANOSECONDS && now - start < WAIT_NANOSECONDS &&
           !(now - start < SPIN_NANOSECONDS ? spin_for_turn() : yield_for_turn())) {
        now = nanoseconds();
        unsigned latest = current_turn();
        turn_start = latest == seen ? turn_start : now;
        seen = latest;
    }
}

void turn_attach(PyThreadState *state) {
    if (!take_turn())
        await_turn();
    PyEval_RestoreThread(state);
    take_turn(); /* If it slept, others would now run into the GIL, and sleep too. */
}

PyThreadState *turn_detach(void) {
    PyThreadState *state = PyEval_SaveThread();
    atomic_store_explicit(&turn, (current_turn() | 1) + 1, memory_order_relaxed);
    return state;
}
#endif
