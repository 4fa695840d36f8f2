#pragma once

#include "catalog.h"
#include "driver.h"
#include "object.h"

/* Loaded code: an image of ours, or with no handle, whatever an adopted kernel belongs to. */
struct cupact_library {
    object base;
    CUlibrary handle;
    _Atomic uint64_t devices; /* A bit for each that may have run it. */
    catalog kernels;
    /* The driver may compile again for another device, so these last as long as the handle. */
    void *jit_values[2];
    char jit_log[640];
};

cupact_status library_create_empty(cupact_library **created);
