#pragma once

#include "device.h"
#include "library.h"
#include "plan.h"

/* Threads that race to fill it in write the same values. */
typedef struct loaded_kernel {
    _Atomic(CUfunction) function; /* Written last. */
    atomic_int max_threads;
    atomic_int static_shared_bytes;
} loaded_kernel;

struct cupact_kernel {
    object base;
    cupact_library *library;
    const plan *plan;
    CUkernel handle; /* NULL for an adopted function. */
    CUfunction adopted_function;
    int adopted_device;
    loaded_kernel on_device[];
};

/* Loads the kernel if need be, and makes sure that the device can run it so configured. */
cupact_status kernel_prepare(cupact_kernel *kernel, const cupact_config *config, device *gpu,
                             CUfunction *function);
