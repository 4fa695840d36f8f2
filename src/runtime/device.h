/* Each device's primary context and limits. */
#pragma once

#include "driver.h"
#include "sync.h"

#define SPARE_EVENTS 16

typedef struct device {
    int index;
    CUdevice handle;
    CUcontext context; /* Retained for good: the last release would reset it under others. */
    int major;
    int max_shared_bytes;
    size_t total_bytes;
    size_t host_bytes;
    once started;
    /* Waits for the whole device are numbered as they begin. One that has ended proves that all
     * work queued before it began has finished. */
    _Atomic uint64_t waits_begun, latest_wait_done;
    _Atomic(CUevent) spare_events[SPARE_EVENTS];
} device;

/* These need an open door. `index` may be CUPACT_CURRENT_DEVICE. */
cupact_status device_get(int index, device **found);
cupact_status device_current_index(int *index);
/* NULL if the runtime has not used that device. */
device *device_if_started(int index);

/* An event for the length of a call. A wait takes its state as it is, so it can serve again at
 * once. Borrowing needs a door that is bound to `gpu`. */
typedef struct event_loan {
    device *gpu;
    CUevent event;
} event_loan;
cupact_status event_borrow(event_loan *loan);
void event_return(event_loan *loan);
