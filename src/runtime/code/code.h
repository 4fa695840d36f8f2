/* Device code: libraries and their kernels. */
#pragma once

#include "arguments/arguments.h"

/* ---- image.c: PTX, cubins and fatbins as they come from the user ---- */

/* Refuses an image that is cut short or damaged. It gives an aligned, terminated copy, which the
 * caller frees in any case. */
cupact_status image_copy(const void *image, size_t bytes, char **copy);
bool image_is_text(const char *copy);
/* The PTX after the next `.entry` that is in no comment or string, or NULL. */
const char *image_next_entry(const char *at);
/* The caller frees `contents`. */
cupact_status image_read_file(const char *path, char **contents, size_t *bytes);

/* ---- name_search.c ---- */

/* Finds the one symbol that has a C++ name, or fails with a list of candidates. The text of a
 * signature, which may be NULL, chooses among overloads. */
cupact_status name_search(const char *const *symbols, size_t count, const char *name,
                          const char *signature_text, const char **found);

/* ---- library.c ---- */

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

/* The disposals of libraries that nothing uses any more. */
extern job_queue dropped_libraries;

cupact_status library_create_empty(cupact_library **created);
/* Finds a symbol or a C++ name, and fills in `source`, whose signature chooses among overloads. */
cupact_status library_find_kernel(const cupact_library *library, const char *name,
                                  layout_source *source);

/* ---- kernel.c ---- */

typedef struct loaded_kernel {
    _Atomic(CUfunction) function; /* Written last, so a thread that sees it sees the rest. */
    atomic_int max_threads;
    atomic_int static_shared_bytes;
} loaded_kernel;

struct cupact_kernel {
    object base;
    cupact_library *library;
    const kernel_layout *layout;
    CUkernel handle; /* NULL for an adopted function. */
    CUfunction adopted_function;
    int adopted_device;
    loaded_kernel on_device[];
};

/* Loads the kernel if need be, and makes sure that the device can run it so configured. */
cupact_status kernel_prepare(cupact_kernel *kernel, const cupact_config *config, device *gpu,
                             CUfunction *function);
