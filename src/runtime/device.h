/* Each device's primary context and limits. */
#pragma once

#include "driver.h"
#include "sync.h"

typedef struct device {
    int index;
    CUdevice handle;
    CUcontext context; /* Retained for good: the last release would reset it under others. */
    int major;
    int max_shared_bytes;
    size_t total_bytes;
    size_t host_bytes;
    once started;
} device;

/* These need an open door. `index` may be CUPACT_CURRENT_DEVICE. */
cupact_status device_get(int index, device **found);
cupact_status device_current_index(int *index);
/* NULL if the runtime has not used that device. */
device *device_if_started(int index);
