/* What watch.c calls in each check. A `start` adds the check's hooks. */
#pragma once

#include "watch.h"

/* host.c: HOST-1 and HOST-6. */
void host_start(void);
void host_watch_for_deadlock(void);
void host_suspect_call(watched *call);
struct suspect *host_suspect_callback(const stack *queued);
void host_acquit(struct suspect *suspect);

/* call.c: CALL-8 and CLEAN-1. */
typedef struct running_callback {
    const driver_callback *callback;
    const stack *queued;
    struct suspect *suspect;
    bool returned;
    bool seen_late; /* It has been reported under EXIT-2. */
    struct running_callback *outer;
} running_callback;

extern thread_local running_callback *current_callback;
extern atomic_bool any_callback_queued;
void call_note_queued(const driver_call *call, const driver_callback *callback);
void call_run_callback(const driver_callback *callback, void (*run)(void *), void *context);
void call_check_inside_callback(watched *call);

/* obj.c: OBJ-1, OBJ-3 and OBJ-6. */
void obj_start(void);

/* exit.c: EXIT-2 and EXIT-3. */
extern bool forked_after_init;
void exit_start(void);
void exit_check_late_callback(running_callback *running, const void *caller);
void exit_report_forked_call(watched *call);

/* park.c: what interleave() needs. */
extern atomic_bool any_parking;
void park_if_due(const watched *call);
