/* Fork, and the gate that keeps driver and runtime threads out of a process that is exiting.
 *
 *   open     Threads enter and leave.
 *   closing  Nobody enters, and those inside get a second to leave.
 *   closed   The runtime's threads may not call the driver either: exit may be tearing it down.
 *
 * A child that was forked after the first use finds the gate shut. */
#include "core.h"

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

[[gnu::constructor]] static void watch_forks(void) {
    pthread_atfork(nullptr, nullptr, note_fork);
}

void process_note_use(void) {
    used = true;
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

bool gate_begin_closing(void) {
    return !forked && atomic_compare_exchange_strong(&gate, &(int){GATE_OPEN}, GATE_CLOSING);
}

/* The thread that asks may be inside itself. */
bool gate_is_empty(void *) {
    return inside_gate == this_thread.gate_depth;
}

void gate_finish_closing(void) {
    gate = GATE_CLOSED;
}
