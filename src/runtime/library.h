#pragma once

#include "driver.h"
#include "object.h"

/* Loaded code: an image of ours, or with no handle, whatever an adopted kernel belongs to. */
struct cupact_library {
    object base;
    CUlibrary handle;
    _Atomic uint64_t devices; /* A bit for each that may have run it. */
    const char **names;
    size_t name_count;
    /* The driver may compile again for another device, so these last as long as the handle. */
    void *jit_values[2];
    char jit_log[640];
};

cupact_status library_create_empty(cupact_library **created);
cupact_status library_find_kernel(const cupact_library *library, const char *name, CUkernel *found);
