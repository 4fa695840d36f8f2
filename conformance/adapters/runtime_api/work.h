/* The suite's objects and work, in the terms of the CUDA runtime API. */
#pragma once

#include <cuda_runtime_api.h>

#include "cupact_adapter.h"

constexpr int MOST_ARGUMENTS = 16;

typedef enum object_kind {
    LIBRARY,
    STREAM,
    DEVICE_MEMORY,
    PINNED_MEMORY,
    GRAPH,
    EXECUTABLE,
    LOG_LISTENER,
    DEVICE_LISTENER,
    BORROWED, /* A kernel, a node or a capture, which has no call that destroys it. */
} object_kind;

struct conform_object {
    object_kind kind;
    void *handle;
    size_t bytes;
    conform_payload *payload;
};

/* Holds the kernel's arguments, to which `params` points. */
typedef struct node_settings {
    struct cudaGraphNodeParams params;
    void *arguments[MOST_ARGUMENTS];
} node_settings;

/* Keeps a failure for last_error(). */
conform_status checked(cudaError_t result);
const char *last_error(void);
/* Keeps for gap() the reason why the API has no such form. NULL says that the adapter has none. */
conform_status lacking(const char *reason);
conform_gap gap(const char *operation);

conform_status enqueue(conform_object *stream, const conform_work *work);
conform_status enqueue_unnamed(const conform_work *work);
conform_status describe_node(const conform_work *work, node_settings *node);
