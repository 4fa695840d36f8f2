/* Work that has been checked and is ready for the driver. It owns nothing. */
#pragma once

#include "kernel.h"
#include "pack.h"

#define MAX_LAUNCH_ATTRIBUTES 4

typedef struct task {
    cupact_work_kind kind;
    size_t kept_count; /* Of its arrays. */
    device *gpu;
    union {
        struct {
            cupact_kernel *kernel;
            CUfunction function;
            cupact_config config;
            unsigned char *values;
        } launch;
        struct {
            CUdeviceptr to, from;
            size_t bytes;
            uint32_t value;
            unsigned value_bytes;
            bool pageable;
        } memory;
        struct {
            CUhostFn function;
            void *data;
        } host;
        CUgraph child;
    };
} task;

static inline size_t task_value_bytes(const cupact_work *work) {
    return PACK_SLACK + (work->kind == CUPACT_WORK_KERNEL ? work->kernel->plan->bytes : 0);
}

/* These need a door bound to `gpu`. For a kernel, which is in use, `values` has task_value_bytes().
 * The caller fills in `host` or `child`. */
cupact_status task_prepare(task *ready, const cupact_work *work, device *gpu,
                           unsigned char *values);
cupact_status task_issue(const task *ready, CUstream stream);
/* A launch of no blocks, or a copy or fill of no bytes. */
bool task_is_empty(const task *ready);
unsigned task_attributes(const task *ready, CUlaunchAttribute attributes[MAX_LAUNCH_ATTRIBUTES]);

/* Calls `use` with the task as a node's parameters. */
cupact_status task_as_node(const task *ready, cupact_status (*use)(CUgraphNodeParams *, void *),
                           void *data);
