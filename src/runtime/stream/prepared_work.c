/* Checks work and turns it into what the driver takes, on a stream or as a node. All that could be
 * refused is refused here, since a call that the driver refuses breaks a capture. */
#include "stream.h"

/* A launch's storage holds the driver's list `extra`, then room for a pointer to each value, and
 * then the values. */
constexpr int EXTRA_LENGTH = 5;
/* One word for the remainder of the values' size, and one that pack() may write past their end. */
constexpr int SLACK_LENGTH = 2;

size_t work_storage_length(const cupact_work *work) {
    if (work->kind != CUPACT_WORK_KERNEL)
        return 1;
    const kernel_layout *layout = work->kernel->layout;
    return EXTRA_LENGTH + layout->count + layout->bytes / sizeof(void *) + SLACK_LENGTH;
}

/* One packed buffer is the faster way to pass values, but a cooperative kernel is documented to
 * need a pointer to each. It gives the place for the values. */
static unsigned char *point_to_values(prepared_work *ready, void **storage) {
    const kernel_layout *layout = ready->launch.kernel->layout;
    unsigned char *values = (unsigned char *)(storage + EXTRA_LENGTH + layout->count);
    ready->launch.pointers = ready->launch.extra = nullptr;
    if (layout->count && ready->launch.config.cooperative) {
        ready->launch.pointers = storage + EXTRA_LENGTH;
        for (size_t i = 0; i < layout->count; i++)
            ready->launch.pointers[i] = values + layout->slots[i].offset;
    } else if (layout->count) {
        void *extra[EXTRA_LENGTH] = {CU_LAUNCH_PARAM_BUFFER_POINTER, values,
                                     CU_LAUNCH_PARAM_BUFFER_SIZE, (void *)&layout->bytes,
                                     CU_LAUNCH_PARAM_END};
        ready->launch.extra = memcpy(storage, extra, sizeof extra);
    }
    return values;
}

static void fill_in_ones(unsigned size[3], int from_axis) {
    for (int axis = from_axis; axis < 3; axis++)
        size[axis] += size[axis] == 0;
}

/* The kernel may reach it in any layout, and on another device if it has access. */
SLOW_PATH static cupact_status check_kept(const cupact_array *array) {
    TRY_NOT_NULL(array);
    cupact_array any_layout = *array;
    any_layout.has_gaps = false;
    return array_check(&any_layout, array->device, ARRAY_ON_DEVICE);
}

static cupact_status prepare_launch(prepared_work *ready, const cupact_work *work, void **storage) {
    TRY_NOT_NULL(work->config);
    cupact_config *config = &ready->launch.config;
    *config = *work->config;
    fill_in_ones(config->grid, 1);
    fill_in_ones(config->block, 1);
    if (config->cluster[0] | config->cluster[1] | config->cluster[2])
        fill_in_ones(config->cluster, 0);
    ready->launch.kernel = work->kernel;
    size_t count = work->count;
    if (count)
        TRY_NOT_NULL(work->args);
    for (; count && work->args[count - 1].kind == CUPACT_ARG_KEPT; count--) {
        const cupact_array *array = work->args[count - 1].as.array;
        TRY_DOING(check_kept(array), "an array that is only kept");
        ready->kept_count += array_is_kept(array);
    }
    TRY(pack(work->kernel->layout, work->args, count, ready->gpu->index,
             point_to_values(ready, storage), &ready->kept_count));
    return kernel_prepare(work->kernel, config, ready->gpu, &ready->launch.function);
}

static cupact_status prepare_copy(prepared_work *ready, const cupact_array *to,
                                  const cupact_array *from) {
    TRY_DOING(array_check(to, 0, ARRAY_WRITTEN), "the copy's target");
    TRY_DOING(array_check(from, 0, 0), "the copy's source");
    if (to->type != from->type && to->type != CUPACT_UNTYPED && from->type != CUPACT_UNTYPED)
        return FAIL(CUPACT_ERROR_TYPE,
                    "the copy's target holds %s, but its source %s; a copy converts nothing",
                    cupact_type_name(to->type), cupact_type_name(from->type));
    if (to->bytes != from->bytes)
        return FAIL(CUPACT_ERROR_INVALID, "the copy's target has %zu bytes, but its source %zu",
                    to->bytes, from->bytes);
    ready->memory.to = (CUdeviceptr)to->address;
    ready->memory.from = (CUdeviceptr)from->address;
    ready->memory.bytes = to->bytes;
    ready->memory.pageable =
        to->memory == CUPACT_MEMORY_PAGEABLE || from->memory == CUPACT_MEMORY_PAGEABLE;
    return CUPACT_OK;
}

static cupact_status prepare_fill(prepared_work *ready, const cupact_array *to, uint32_t value,
                                  size_t size) {
    TRY_DOING(array_check(to, ready->gpu->index, ARRAY_WRITTEN | ARRAY_ON_DEVICE),
              "the fill's target");
    if (size != 1 && size != 2 && size != 4)
        return FAIL(CUPACT_ERROR_INVALID, "a fill's value has 1, 2 or 4 bytes, not %zu", size);
    if ((uint64_t)value >> 8 * size)
        return FAIL(CUPACT_ERROR_RANGE, "the fill's value %u does not fit in %zu bits", value,
                    8 * size);
    if (to->bytes % size || (uintptr_t)to->address % size)
        return FAIL(CUPACT_ERROR_INVALID,
                    "the size and the address of the fill's target must be multiples of %zu", size);
    ready->memory.to = (CUdeviceptr)to->address;
    ready->memory.bytes = to->bytes;
    ready->memory.value = value;
    ready->memory.value_bytes = (unsigned)size;
    return CUPACT_OK;
}

cupact_status work_prepare(prepared_work *ready, const cupact_work *work, device *gpu,
                           void **storage) {
    ready->kind = work->kind;
    ready->kept_count = work->kind == CUPACT_WORK_KERNEL ? 0 : keepalive_count_arrays(work);
    ready->gpu = gpu;
    switch (work->kind) {
    case CUPACT_WORK_KERNEL:
        TRY_DOING(prepare_launch(ready, work, storage), "kernel %.200s",
                  work->kernel->layout->kernel_name);
        return CUPACT_OK;
    case CUPACT_WORK_COPY:
        return prepare_copy(ready, work->to, work->from);
    case CUPACT_WORK_FILL:
        return prepare_fill(ready, work->to, work->value, work->value_bytes);
    case CUPACT_WORK_HOST:
        return work->function ? CUPACT_OK : FAIL(CUPACT_ERROR_INVALID, "the function is NULL");
    case CUPACT_WORK_CHILD:
        return CUPACT_OK;
    default:
        return FAIL(CUPACT_ERROR_INVALID, "%d is no kind of work", (int)work->kind);
    }
}

bool prepared_is_empty(const prepared_work *ready) {
    if (ready->kind == CUPACT_WORK_KERNEL)
        return ready->launch.config.grid[0] == 0;
    return (ready->kind == CUPACT_WORK_COPY || ready->kind == CUPACT_WORK_FILL) &&
           ready->memory.bytes == 0;
}

unsigned prepared_attributes(const prepared_work *ready, CUlaunchAttribute *attributes) {
    const cupact_config *config = &ready->launch.config;
    const unsigned *cluster = config->cluster;
    unsigned count = 0;
    if (cluster[0])
        attributes[count++] =
            (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                .value.clusterDim = {cluster[0], cluster[1], cluster[2]}};
    if (config->cooperative)
        attributes[count++] =
            (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
    if (config->priority)
        attributes[count++] = (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_PRIORITY,
                                                  .value.priority = config->priority};
    if (config->dependent)
        attributes[count++] =
            (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                .value.programmaticStreamSerializationAllowed = 1};
    return count;
}

/* LAUNCH-3: one driver call, on the caller's thread. LAUNCH-7: its settings are on this stack. */
static cupact_status issue_launch(const prepared_work *ready, CUstream stream) {
    const cupact_config *config = &ready->launch.config;
    CUlaunchAttribute attributes[MAX_LAUNCH_ATTRIBUTES];
    CUlaunchConfig launch = {config->grid[0],      config->grid[1],
                             config->grid[2],      config->block[0],
                             config->block[1],     config->block[2],
                             config->shared_bytes, stream,
                             attributes,           prepared_attributes(ready, attributes)};
    TRY_DOING(DRIVER(cuLaunchKernelEx, &launch, ready->launch.function, ready->launch.pointers,
                     ready->launch.extra),
              "kernel %.200s", ready->launch.kernel->layout->kernel_name);
    return CUPACT_OK;
}

static cupact_status issue_fill(const prepared_work *ready, CUstream stream) {
    CUdeviceptr to = ready->memory.to;
    size_t count = ready->memory.bytes / ready->memory.value_bytes;
    if (ready->memory.value_bytes == 1)
        return DRIVER(cuMemsetD8Async, to, ready->memory.value, count, stream);
    if (ready->memory.value_bytes == 2)
        return DRIVER(cuMemsetD16Async, to, ready->memory.value, count, stream);
    return DRIVER(cuMemsetD32Async, to, ready->memory.value, count, stream);
}

cupact_status prepared_issue(const prepared_work *ready, CUstream stream) {
    assert(ready->kind != CUPACT_WORK_CHILD);
    if (prepared_is_empty(ready))
        return CUPACT_OK;
    if (ready->kind == CUPACT_WORK_KERNEL)
        return issue_launch(ready, stream);
    if (ready->kind == CUPACT_WORK_HOST)
        return DRIVER(cuLaunchHostFunc, stream, ready->host.fn, ready->host.userData);
    if (ready->kind == CUPACT_WORK_FILL)
        return issue_fill(ready, stream);
    return DRIVER(cuMemcpyAsync, ready->memory.to, ready->memory.from, ready->memory.bytes, stream);
}

cupact_config prepared_node_config(const prepared_work *ready) {
    if (!prepared_is_empty(ready))
        return ready->launch.config;
    cupact_config least = {.block = {1, 1, 1}};
    memcpy(least.cluster, ready->launch.config.cluster, sizeof least.cluster);
    memcpy(least.grid, least.cluster, sizeof least.grid);
    fill_in_ones(least.grid, 0);
    return least;
}

cupact_status prepared_as_node(const prepared_work *ready, CUgraphNodeParams *node) {
    /* A dependent kernel must wait for the one before it by itself, which a stand-in would not. */
    if (prepared_is_empty(ready) &&
        (ready->kind != CUPACT_WORK_KERNEL || ready->launch.config.dependent))
        return FAIL(CUPACT_ERROR_INVALID,
                    "a node cannot copy or fill 0 bytes, or be a dependent launch of 0 blocks");
    /* The driver wants every unused byte to be zero, those of the union's other members too. */
    memset(node, 0, sizeof *node);
    if (ready->kind == CUPACT_WORK_KERNEL) {
        cupact_config config = prepared_node_config(ready);
        node->type = CU_GRAPH_NODE_TYPE_KERNEL;
        node->kernel.func = ready->launch.function;
        node->kernel.gridDimX = config.grid[0];
        node->kernel.gridDimY = config.grid[1];
        node->kernel.gridDimZ = config.grid[2];
        node->kernel.blockDimX = config.block[0];
        node->kernel.blockDimY = config.block[1];
        node->kernel.blockDimZ = config.block[2];
        node->kernel.sharedMemBytes = config.shared_bytes;
        node->kernel.kernelParams = ready->launch.pointers;
        node->kernel.extra = ready->launch.extra;
    } else if (ready->kind == CUPACT_WORK_COPY) {
        node->type = CU_GRAPH_NODE_TYPE_MEMCPY;
        node->memcpy.copyCtx = ready->gpu->context;
        CUDA_MEMCPY3D *copy = &node->memcpy.copyParams;
        copy->srcMemoryType = copy->dstMemoryType = CU_MEMORYTYPE_UNIFIED;
        copy->srcDevice = ready->memory.from;
        copy->dstDevice = ready->memory.to;
        copy->WidthInBytes = ready->memory.bytes;
        copy->Height = copy->Depth = 1;
    } else if (ready->kind == CUPACT_WORK_FILL) {
        node->type = CU_GRAPH_NODE_TYPE_MEMSET;
        node->memset.ctx = ready->gpu->context;
        node->memset.dst = ready->memory.to;
        node->memset.value = ready->memory.value;
        node->memset.elementSize = ready->memory.value_bytes;
        node->memset.width = ready->memory.bytes / ready->memory.value_bytes;
        node->memset.height = 1;
    } else if (ready->kind == CUPACT_WORK_HOST) {
        node->type = CU_GRAPH_NODE_TYPE_HOST;
        node->host = ready->host;
    } else {
        node->type = CU_GRAPH_NODE_TYPE_GRAPH;
        node->graph.graph = ready->child;
    }
    return CUPACT_OK;
}
