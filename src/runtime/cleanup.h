/* The cleanup thread, and the finalizers that it runs or passes to the main thread. */
#pragma once

#include "sync.h"

typedef enum poll_result {
    POLL_IDLE,
    POLL_WAITING,
    POLL_PROGRESSED
} poll_result;

cupact_status cleanup_start(void);
/* Runs a job on the cleanup thread, without the host lock. Safe on any thread. */
void cleanup_defer(job *item);
/* Runs a job on the finalizer thread, inside the host. Safe on any thread. */
void cleanup_finalize(job *item);
/* Has the thread call `poll` in each pass, until that finds nothing left. Safe on any thread. */
void cleanup_poll_with(poll_result (*poll)(void));
/* From a job of many steps, after each: it is slow, and not stuck. */
void cleanup_note_step(void);
/* For calls that make something in the driver, before any claim: waits while cleanup is far behind.
 * Many threads can make and drop faster than one disposes, and memory would grow without bound. */
void cleanup_keep_pace(void);
/* Waits for one whole pass, unless a step of it lasts `patience` seconds, which may be FOREVER.
 * Finalizers bound to the main thread are left, unless this is that thread. */
cupact_status cleanup_catch_up(double patience);
bool cleanup_is_stuck(double seconds);
bool cleanup_is_idle(void);
bool cleanup_has_finalizers(void);
