/* An adapter for the plain CUDA runtime API, 12.8 or newer. */
#include <cuda_runtime_api.h>
#include <cupact_adapter.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_ARGS = 16
};

typedef enum kind {
    LIBRARY,
    KERNEL,
    STREAM,
    DEVICE_MEMORY,
    PINNED_MEMORY,
    BORROWED
} kind;

/* The suite never looks inside. */
struct conform_object {
    kind kind;
    void *handle;
};

static _Thread_local cudaError_t error;

static conform_status checked(cudaError_t result) {
    error = result;
    return result == cudaSuccess ? CONFORM_OK : CONFORM_ERROR;
}

static conform_status wrap(cudaError_t result, kind kind, void *handle, conform_object **object) {
    if (result != cudaSuccess)
        return checked(result);
    *object = malloc(sizeof **object);
    if (!*object)
        return checked(cudaErrorMemoryAllocation);
    **object = (conform_object){kind, handle};
    return CONFORM_OK;
}

/* ---- The four required operations ---- */

static conform_status start(void) {
    return CONFORM_OK;
}

static const char *describe(void) {
    static char text[64];
    snprintf(text, sizeof text, "name=CUDA runtime API\nversion=%d.%d", CUDART_VERSION / 1000,
             CUDART_VERSION % 1000 / 10);
    return text;
}

static const char *last_error(void) {
    return cudaGetErrorName(error);
}

static void drop(conform_object *object) {
    if (object->kind == LIBRARY)
        cudaLibraryUnload(object->handle);
    else if (object->kind == STREAM)
        cudaStreamDestroy(object->handle);
    else if (object->kind == DEVICE_MEMORY)
        cudaFree(object->handle);
    else if (object->kind == PINNED_MEMORY)
        cudaFreeHost(object->handle);
    free(object);
}

/* ---- Objects ---- */

static conform_status library_load(const char *ptx, conform_object **library) {
    cudaLibrary_t loaded = NULL;
    cudaError_t result = cudaLibraryLoadData(&loaded, ptx, NULL, NULL, 0, NULL, NULL, 0);
    return wrap(result, LIBRARY, loaded, library);
}

static conform_status kernel_get(conform_object *library, const char *name, const char *signature,
                                 conform_object **kernel) {
    (void)signature; /* The runtime API has no use for it. */
    cudaKernel_t found = NULL;
    cudaError_t result = cudaLibraryGetKernel(&found, library->handle, name);
    return wrap(result, KERNEL, found, kernel);
}

static conform_status stream_create(int device, conform_object **stream) {
    cudaStream_t created = NULL;
    cudaError_t result = cudaSetDevice(device);
    if (result == cudaSuccess)
        result = cudaStreamCreateWithFlags(&created, cudaStreamNonBlocking);
    return wrap(result, STREAM, created, stream);
}

static conform_status stream_adopt(int device, void *custream, conform_object **stream) {
    return wrap(cudaSetDevice(device), BORROWED, custream, stream);
}

static conform_status buffer_create(int device, conform_memory memory, size_t bytes,
                                    conform_object **buffer) {
    bool pinned = memory == CONFORM_PINNED;
    void *address = NULL;
    cudaError_t result = cudaSetDevice(device);
    if (result == cudaSuccess)
        result = pinned ? cudaMallocHost(&address, bytes) : cudaMalloc(&address, bytes);
    return wrap(result, pinned ? PINNED_MEMORY : DEVICE_MEMORY, address, buffer);
}

static conform_status handle(conform_object *object, void **raw) {
    *raw = object->handle;
    return CONFORM_OK;
}

/* ---- Work ---- */

/* Where the value lies, or NULL for a kind of argument that C does not have. */
static const void *value_of(const conform_arg *arg) {
    switch (arg->kind) {
    case CONFORM_ARG_SCALAR:
    case CONFORM_ARG_STRUCT:
        return arg->data;
    case CONFORM_ARG_ADDRESS:
        return &arg->data;
    case CONFORM_ARG_BUFFER:
        return &arg->buffer->handle;
    default:
        return NULL;
    }
}

static dim3 as_dim3(const unsigned size[3]) {
    return (dim3){size[0], size[1], size[2]};
}

static conform_status launch(cudaStream_t stream, const conform_work *work) {
    const conform_config *config = &work->config;
    if (work->count > MAX_ARGS || config->cluster[0] || config->shared_bytes || config->priority ||
        config->cooperative || config->dependent)
        return CONFORM_UNSUPPORTED;
    void *values[MAX_ARGS] = {0};
    for (size_t i = 0; i < work->count; i++) {
        values[i] = (void *)value_of(&work->args[i]);
        if (!values[i])
            return CONFORM_UNSUPPORTED;
    }
    return checked(cudaLaunchKernel(work->object->handle, as_dim3(config->grid),
                                    as_dim3(config->block), values, 0, stream));
}

static conform_status enqueue(conform_object *stream, const conform_work *work) {
    if (work->kind == CONFORM_KERNEL)
        return launch(stream->handle, work);
    if (work->payload)
        work->payload->release(work->payload);
    return CONFORM_UNSUPPORTED;
}

static conform_status stream_wait(conform_object *stream) {
    return checked(cudaStreamSynchronize(stream->handle));
}

/* What is left out makes its cases `unsupported`. */
const conform_adapter cupact_adapter = {
    .version = CONFORM_ADAPTER_VERSION,
    .start = start,
    .describe = describe,
    .last_error = last_error,
    .drop = drop,
    .library_load = library_load,
    .kernel_get = kernel_get,
    .stream_create = stream_create,
    .stream_adopt = stream_adopt,
    .buffer_create = buffer_create,
    .handle = handle,
    .enqueue = enqueue,
    .stream_wait = stream_wait,
    .raw_binding = true, /* Its caller owns every handle, so the ownership rules do not apply. */
};
