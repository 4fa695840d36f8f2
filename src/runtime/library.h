#pragma once

#include "driver.h"
#include "object.h"
#include "plan.h"

/* Loaded code: an image of ours, or with no handle, whatever an adopted kernel belongs to. */
struct cupact_library {
    object base;
    CUlibrary handle;
    _Atomic uint64_t devices; /* A bit for each that may have run it. */
    char *ptx;                /* NULL for a binary image. */
    size_t count;
    const char **symbols;      /* Of its kernels, sorted. */
    const char **declarations; /* For each, where its parameters are in the PTX, or NULL. */
    /* The driver may compile again for another device, so these last as long as the handle. */
    void *jit_values[2];
    char jit_log[640];
};

cupact_status library_create_empty(cupact_library **created);
/* Finds a symbol or a C++ name, and fills in `source`, whose signature chooses among overloads. */
cupact_status library_find_kernel(const cupact_library *library, const char *name,
                                  plan_source *source);
