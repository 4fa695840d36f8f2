/* Loaded device code, and the parameters of its kernels. */
#pragma once

#include "spans.h"
#include "watch.h"

/* A module or a library. It outlives its unloading for as long as a graph refers to it. */
typedef struct code {
    size_t references;
    bool unloaded;
    const stack *unloaded_at;
    uint64_t last_reported; /* The replay. */
    LIST_HEAD(, member) members;
} code;

typedef struct kernel {
    span handle;
    const char *name; /* It lasts for good. */
    size_t count;
    struct parameter {
        size_t offset, size;
    } parameters[];
} kernel;

void code_start(void);
/* Of a function or a kernel that the driver has just accepted. It may let go of the lock to ask the
 * driver, and the answer lasts until the lock is next released. */
const kernel *kernel_of(uintptr_t handle);
/* The code that a function or a kernel came from, or NULL if that was not seen. */
code *code_of(uintptr_t handle);
code *code_retain(code *kept);
void code_release(code *kept);
