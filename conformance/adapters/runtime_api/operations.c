/* The CUDA runtime API, called from C. Its caller owns every handle, so only `close` destroys one,
 * and nothing tells when a host function has run for the last time. */
#include <stdio.h>
#include <stdlib.h>

#include "work.h"

static conform_status wrap(cudaError_t result, conform_object made, conform_object **object) {
    if (result != cudaSuccess)
        return checked(result);
    *object = malloc(sizeof made);
    if (!*object)
        return CONFORM_BROKEN;
    **object = made;
    return CONFORM_OK;
}

static conform_status wrap_handle(cudaError_t result, object_kind kind, void *handle,
                                  conform_object **object) {
    return wrap(result, (conform_object){.kind = kind, .handle = handle}, object);
}

static conform_status start(void) {
    return CONFORM_OK;
}

static const char *describe(void) {
    static char text[64];
    int version = 0;
    cudaRuntimeGetVersion(&version);
    (void)snprintf(text, sizeof text, "name=CUDA runtime API\nversion=%d.%d", version / 1000,
                   version % 1000 / 10);
    return text;
}

static void drop(conform_object *object) {
    free(object);
}

/* ---- Objects ---- */

static conform_status share(conform_object *object, conform_object **another_reference) {
    return wrap(cudaSuccess, *object, another_reference);
}

static conform_status close_object(conform_object *object) {
    switch (object->kind) {
    case LIBRARY:
        return checked(cudaLibraryUnload(object->handle));
    case STREAM:
        return checked(cudaStreamDestroy(object->handle));
    case DEVICE_MEMORY:
        return checked(cudaFree(object->handle));
    case PINNED_MEMORY:
        return checked(cudaFreeHost(object->handle));
    case GRAPH:
        return checked(cudaGraphDestroy(object->handle));
    case EXECUTABLE:
        return checked(cudaGraphExecDestroy(object->handle));
    default:
        return lacking("the API has no call that destroys this");
    }
}

static conform_status library_load(const char *ptx, conform_object **library) {
    cudaLibrary_t loaded = nullptr;
    cudaError_t result =
        cudaLibraryLoadData(&loaded, ptx, nullptr, nullptr, 0, nullptr, nullptr, 0);
    return wrap_handle(result, LIBRARY, loaded, library);
}

static conform_status kernel_get(conform_object *library, const char *name, const char *,
                                 conform_object **kernel) {
    cudaKernel_t found = nullptr;
    cudaError_t result = cudaLibraryGetKernel(&found, library->handle, name);
    return wrap_handle(result, BORROWED, found, kernel);
}

static conform_status stream_create(int device, conform_object **stream) {
    cudaStream_t created = nullptr;
    cudaError_t result = cudaSetDevice(device);
    if (result == cudaSuccess)
        result = cudaStreamCreateWithFlags(&created, cudaStreamNonBlocking);
    return wrap_handle(result, STREAM, created, stream);
}

static conform_status stream_adopt(int, void *custream, conform_object **stream) {
    return wrap_handle(cudaSuccess, BORROWED, custream, stream);
}

static conform_status buffer_create(int device, conform_memory memory, size_t bytes,
                                    conform_object **buffer) {
    bool pinned = memory == CONFORM_PINNED;
    conform_object made = {.kind = pinned ? PINNED_MEMORY : DEVICE_MEMORY, .bytes = bytes};
    cudaError_t result = cudaSetDevice(device);
    if (result == cudaSuccess)
        result = pinned ? cudaMallocHost(&made.handle, bytes) : cudaMalloc(&made.handle, bytes);
    return wrap(result, made, buffer);
}

static conform_status handle(conform_object *object, void **raw) {
    *raw = object->handle;
    return CONFORM_OK;
}

/* ---- Waits and listeners ---- */

static conform_status stream_wait(conform_object *stream) {
    return checked(cudaStreamSynchronize(stream->handle));
}

static conform_status device_wait(int device) {
    cudaError_t result = cudaSetDevice(device);
    return checked(result == cudaSuccess ? cudaDeviceSynchronize() : result);
}

/* The caller owns a listener's data. One that removes itself frees that as it returns. */
static thread_local conform_payload *running;
static thread_local bool removed_itself;

static void run_listener(conform_payload *payload, const char *message) {
    running = payload;
    payload->run(payload, message);
    running = nullptr;
    if (removed_itself)
        payload->release(payload);
    removed_itself = false;
}

static void on_log(void *data, cudaLogLevel level, char *message, size_t length) {
    (void)level, (void)length;
    run_listener(data, message);
}

static void on_notification(cudaAsyncNotificationInfo_t *info, void *data,
                            cudaAsyncCallbackHandle_t callback) {
    (void)info, (void)callback;
    run_listener(data, "a notification");
}

static conform_status listen_to(conform_source source, conform_payload *payload,
                                conform_object **listener) {
    conform_object made = {.payload = payload};
    cudaError_t result;
    if (source == CONFORM_LOG) {
        cudaLogsCallbackHandle callback = nullptr;
        result = cudaLogsRegisterCallback(on_log, payload, &callback);
        made.kind = LOG_LISTENER;
        made.handle = callback;
    } else {
        cudaAsyncCallbackHandle_t callback = nullptr;
        result = cudaDeviceRegisterAsyncNotification(0, on_notification, payload, &callback);
        made.kind = DEVICE_LISTENER;
        made.handle = callback;
    }
    if (result != cudaSuccess)
        payload->release(payload);
    return wrap(result, made, listener);
}

static conform_status unlisten(conform_object *listener) {
    cudaError_t result = listener->kind == LOG_LISTENER
                             ? cudaLogsUnregisterCallback(listener->handle)
                             : cudaDeviceUnregisterAsyncNotification(0, listener->handle);
    if (result == cudaSuccess && listener->payload == running)
        removed_itself = true;
    else if (result == cudaSuccess)
        listener->payload->release(listener->payload);
    return checked(result);
}

/* ---- Graphs ---- */

static conform_status capture_begin(conform_object *stream, conform_object **capture) {
    cudaError_t result = cudaStreamBeginCapture(stream->handle, cudaStreamCaptureModeRelaxed);
    return wrap_handle(result, BORROWED, stream->handle, capture);
}

static conform_status capture_end(conform_object *capture, conform_object **graph) {
    cudaGraph_t captured = nullptr;
    cudaError_t result = cudaStreamEndCapture(capture->handle, &captured);
    return wrap_handle(result, GRAPH, captured, graph);
}

static conform_status graph_create(conform_object **graph) {
    cudaGraph_t created = nullptr;
    cudaError_t result = cudaGraphCreate(&created, 0);
    return wrap_handle(result, GRAPH, created, graph);
}

static conform_status graph_add(conform_object *graph, const conform_work *work,
                                conform_object *after, conform_object **node) {
    node_settings settings;
    conform_status status = describe_node(work, &settings);
    if (status != CONFORM_OK)
        return status;
    cudaGraphNode_t added = nullptr, earlier = after ? after->handle : nullptr;
    cudaError_t result = cudaGraphAddNode(&added, graph->handle, after ? &earlier : nullptr,
                                          nullptr, after ? 1 : 0, &settings.params);
    return wrap_handle(result, BORROWED, added, node);
}

static conform_status graph_edit(conform_object *, conform_object *node, const conform_work *work) {
    node_settings settings;
    conform_status status = describe_node(work, &settings);
    if (status != CONFORM_OK)
        return status;
    return checked(cudaGraphNodeSetParams(node->handle, &settings.params));
}

static conform_status graph_remove(conform_object *, conform_object *node) {
    return checked(cudaGraphDestroyNode(node->handle));
}

static conform_status graph_clone(conform_object *graph, conform_object **clone) {
    cudaGraph_t copy = nullptr;
    cudaError_t result = cudaGraphClone(&copy, graph->handle);
    return wrap_handle(result, GRAPH, copy, clone);
}

static conform_status instantiate(conform_object *graph, conform_object **executable) {
    cudaGraphExec_t made = nullptr;
    cudaError_t result = cudaGraphInstantiate(&made, graph->handle, 0);
    return wrap_handle(result, EXECUTABLE, made, executable);
}

static conform_status executable_update(conform_object *executable, conform_object *graph) {
    cudaGraphExecUpdateResultInfo info;
    return checked(cudaGraphExecUpdate(executable->handle, graph->handle, &info));
}

static conform_status executable_edit(conform_object *executable, conform_object *node,
                                      const conform_work *work) {
    node_settings settings;
    conform_status status = describe_node(work, &settings);
    if (status != CONFORM_OK)
        return status;
    return checked(cudaGraphExecNodeSetParams(executable->handle, node->handle, &settings.params));
}

const conform_adapter cupact_adapter = {
    .version = CONFORM_ADAPTER_VERSION,
    .start = start,
    .describe = describe,
    .last_error = last_error,
    .drop = drop,
    .share = share,
    .close = close_object,
    .library_load = library_load,
    .kernel_get = kernel_get,
    .stream_create = stream_create,
    .stream_adopt = stream_adopt,
    .buffer_create = buffer_create,
    .handle = handle,
    .enqueue = enqueue,
    .stream_wait = stream_wait,
    .device_wait = device_wait,
    .listen = listen_to,
    .unlisten = unlisten,
    .capture_begin = capture_begin,
    .capture_end = capture_end,
    .graph_create = graph_create,
    .graph_add = graph_add,
    .graph_edit = graph_edit,
    .graph_remove = graph_remove,
    .graph_clone = graph_clone,
    .instantiate = instantiate,
    .executable_update = executable_update,
    .executable_edit = executable_edit,
    .raw_binding = true,
    .gap = gap,
    .enqueue_unnamed = enqueue_unnamed,
};
