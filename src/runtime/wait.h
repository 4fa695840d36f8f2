/* Waits for the GPU that an interrupt can end (HOST-7). */
#pragma once

#include "device.h"

/* The pace of a loop that polls. */
typedef struct backoff {
    double began, checked;
} backoff;
backoff backoff_begin(void);
/* Sleeps for a small part of the time waited so far. It fails if the thread is interrupted. */
cupact_status backoff_sleep(backoff *pace);
cupact_status interrupt_check(void);
/* Like wait_until(), but an interrupt ends it too. */
cupact_status wait_interruptibly(bool (*holds)(void *data), void *data, double seconds);

/* These need a relaxed door that is bound to `gpu`. */
cupact_status wait_for_event(CUevent event);
cupact_status wait_for_stream(device *gpu, CUstream stream);
cupact_status wait_for_device(device *gpu);
