#include "work.h"

#include <string.h>

constexpr int DEFAULT_SHARED_BYTES = 48 << 10;

static thread_local cudaError_t error;
static thread_local const char *lacking_form;

conform_status checked(cudaError_t result) {
    if (result == cudaSuccess)
        return CONFORM_OK;
    error = result;
    return CONFORM_ERROR;
}

const char *last_error(void) {
    return cudaGetErrorName(error);
}

conform_status lacking(const char *reason) {
    lacking_form = reason;
    return CONFORM_UNSUPPORTED;
}

conform_gap gap(const char *operation) {
    static const struct {
        const char *operation, *reason;
    } lacks[] = {
        {"buffer_adopt", "it takes addresses, not arrays"},
        {"array_view", "it takes addresses, not arrays"},
        {"stream_select", "it has no current stream"},
        {"on_completion", "no callback runs off the driver's threads"},
        {"completion_wait", "no callback runs off the driver's threads"},
        {"set_error_hook", "every failure is returned to a caller"},
        {"drain", "it defers no cleanup"},
        {"trim", "it caches nothing"},
        {"finalizer_thread", "it has no finalizers"},
        {"finalize_on_main_thread", "it has no finalizers"},
    };
    for (size_t i = 0; i < sizeof lacks / sizeof *lacks; i++)
        if (strcmp(operation, lacks[i].operation) == 0)
            return (conform_gap){CONFORM_LACKING, lacks[i].reason};
    if (strncmp(operation, "host_", strlen("host_")) == 0)
        return (conform_gap){CONFORM_LACKING, "C has no host language"};
    return (conform_gap){CONFORM_LACKING, lacking_form};
}

static void run_host_function(void *data) {
    conform_payload *payload = data;
    payload->run(payload, nullptr);
}

static dim3 as_dim3(const unsigned size[3]) {
    return (dim3){size[0], size[1], size[2]};
}

/* Points `values` at the kernel's arguments. */
static conform_status prepare_kernel(const conform_work *work, void **values) {
    if (work->count > MOST_ARGUMENTS)
        return lacking(nullptr);
    if (work->config.shared_bytes > DEFAULT_SHARED_BYTES)
        return lacking("the caller raises a kernel's ceiling on shared memory, not its launch");
    for (size_t i = 0; i < work->count; i++) {
        const conform_arg *arg = &work->args[i];
        if (arg->kind == CONFORM_ARG_SCALAR || arg->kind == CONFORM_ARG_STRUCT)
            values[i] = (void *)arg->data;
        else if (arg->kind == CONFORM_ARG_ADDRESS)
            values[i] = (void *)&arg->data;
        else if (arg->kind == CONFORM_ARG_BUFFER)
            values[i] = (void *)&arg->buffer->handle;
        else
            return lacking("a launch takes the bytes of each argument, and converts nothing");
    }
    return CONFORM_OK;
}

static conform_status launch(cudaStream_t stream, const conform_work *work) {
    void *values[MOST_ARGUMENTS] = {};
    conform_status status = prepare_kernel(work, values);
    if (status != CONFORM_OK)
        return status;
    const conform_config *wanted = &work->config;
    cudaLaunchAttribute attributes[4];
    unsigned count = 0;
    if (wanted->cluster[0])
        attributes[count++] = (cudaLaunchAttribute){
            .id = cudaLaunchAttributeClusterDimension,
            .val.clusterDim = {wanted->cluster[0], wanted->cluster[1], wanted->cluster[2]}};
    if (wanted->priority)
        attributes[count++] = (cudaLaunchAttribute){.id = cudaLaunchAttributePriority,
                                                    .val.priority = wanted->priority};
    if (wanted->cooperative)
        attributes[count++] =
            (cudaLaunchAttribute){.id = cudaLaunchAttributeCooperative, .val.cooperative = 1};
    if (wanted->dependent)
        attributes[count++] =
            (cudaLaunchAttribute){.id = cudaLaunchAttributeProgrammaticStreamSerialization,
                                  .val.programmaticStreamSerializationAllowed = 1};
    cudaLaunchConfig_t config = {.gridDim = as_dim3(wanted->grid),
                                 .blockDim = as_dim3(wanted->block),
                                 .dynamicSmemBytes = wanted->shared_bytes,
                                 .stream = stream,
                                 .attrs = attributes,
                                 .numAttrs = count};
    return checked(cudaLaunchKernelExC(&config, work->object->handle, values));
}

conform_status enqueue(conform_object *stream, const conform_work *work) {
    const conform_object *target = work->object;
    switch (work->kind) {
    case CONFORM_KERNEL:
        return launch(stream->handle, work);
    case CONFORM_HOST:
        return checked(cudaLaunchHostFunc(stream->handle, run_host_function, work->payload));
    case CONFORM_COPY:
        return checked(cudaMemcpyAsync(target->handle, work->from->handle, target->bytes,
                                       cudaMemcpyDefault, stream->handle));
    case CONFORM_FILL:
        return checked(cudaMemsetAsync(target->handle, work->value, target->bytes, stream->handle));
    case CONFORM_GRAPH:
        return checked(cudaGraphLaunch(target->handle, stream->handle));
    }
    return CONFORM_BROKEN;
}

conform_status enqueue_unnamed(const conform_work *work) {
    return launch(nullptr, work);
}

conform_status describe_node(const conform_work *work, node_settings *node) {
    *node = (node_settings){};
    struct cudaGraphNodeParams *params = &node->params;
    const conform_object *target = work->object;
    switch (work->kind) {
    case CONFORM_KERNEL:
        params->type = cudaGraphNodeTypeKernel;
        params->kernel.func = target->handle;
        params->kernel.gridDim = as_dim3(work->config.grid);
        params->kernel.blockDim = as_dim3(work->config.block);
        params->kernel.sharedMemBytes = work->config.shared_bytes;
        params->kernel.kernelParams = node->arguments;
        return prepare_kernel(work, node->arguments);
    case CONFORM_HOST:
        params->type = cudaGraphNodeTypeHost;
        params->host.fn = run_host_function;
        params->host.userData = work->payload;
        break;
    case CONFORM_COPY:
        params->type = cudaGraphNodeTypeMemcpy;
        params->memcpy.copyParams = (struct cudaMemcpy3DParms){
            .srcPtr = {work->from->handle, target->bytes, target->bytes, 1},
            .dstPtr = {target->handle, target->bytes, target->bytes, 1},
            .extent = {target->bytes, 1, 1},
            .kind = cudaMemcpyDefault};
        break;
    case CONFORM_FILL:
        params->type = cudaGraphNodeTypeMemset;
        params->memset = (struct cudaMemsetParamsV2){.dst = target->handle,
                                                     .value = work->value,
                                                     .elementSize = 1,
                                                     .width = target->bytes,
                                                     .height = 1};
        break;
    case CONFORM_GRAPH:
        params->type = cudaGraphNodeTypeGraph;
        params->graph.graph = target->handle;
        break;
    }
    return CONFORM_OK;
}
