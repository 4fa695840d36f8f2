/* The cleanup thread, and the finalizers that it runs or passes to the main thread. */
#pragma once

#include "sync.h"

/* A finalizer may be waiting for a lock of the thread that waits for cleanup. */
#define STUCK_CLEANUP_SECONDS 0.25

cupact_status cleanup_start(void);
/* Runs a job on the cleanup thread, without the host lock. Safe on any thread. */
void cleanup_defer(job *item);
/* Runs a job on the finalizer thread, inside the host. Safe on any thread. */
void cleanup_finalize(job *item);
/* From a job: runs it again in the next pass, which comes sooner if it got anywhere. */
void cleanup_again(job *item, bool progressed);
/* From a job of many steps, after each: it is slow, and not stuck. */
void cleanup_note_step(void);
/* For calls that make something in the driver, before any claim: waits while cleanup is far behind.
 * Many threads can make and drop faster than one disposes, and memory would grow without bound. */
void cleanup_keep_pace(void);
/* Waits for one whole pass. Finalizers bound to the main thread may be left. */
cupact_status cleanup_await_pass(double seconds);
