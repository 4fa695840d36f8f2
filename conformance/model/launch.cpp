#include "launch.h"

#include <algorithm>
#include <cstring>

#include "call.h"
#include "library.h"
#include "stream.h"

namespace {
/* What a kernel reads past the end of a buffer that is too short. As an address, it faults. */
constexpr unsigned char STRAY_BYTE = 0xA5;

uint64_t blocks_per_multiprocessor(uint64_t threads, uint64_t shared_bytes) {
    uint64_t warps = std::max<uint64_t>(1, (threads + 31) / 32);
    return std::min({uint64_t{32}, 64 / warps, (MOST_SHARED_BYTES + 1024) / (shared_bytes + 1024)});
}

void read_buffer(void **extra, Bytes &arguments) {
    const void *buffer = nullptr;
    const size_t *size = nullptr;
    for (; *extra != CU_LAUNCH_PARAM_END; extra += 2) {
        if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else if (*extra == CU_LAUNCH_PARAM_BUFFER_SIZE)
            size = static_cast<const size_t *>(extra[1]);
        else
            fail(CUDA_ERROR_INVALID_VALUE, "`extra` has an unknown key");
    }
    if (needed(size) > arguments.size())
        fail(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "the buffer is longer than the parameters");
    if (*size)
        memcpy(arguments.data(), &needed(static_cast<const char *>(buffer)), *size);
}

Bytes read_arguments(const Kernel &kernel, void **pointers, void **extra) {
    require(!pointers || !extra, "both `kernelParams` and `extra` are given");
    require(pointers || extra || !kernel.bytes, "the kernel takes arguments");
    Bytes arguments(kernel.bytes, STRAY_BYTE);
    if (extra)
        read_buffer(extra, arguments);
    else
        for (const Parameter &parameter : kernel.parameters)
            memcpy(&arguments[parameter.offset], *pointers++, parameter.bytes);
    return arguments;
}

void check_sizes(const Launch &launch) {
    const Shape &grid = launch.grid, &block = launch.block;
    require(grid.x && grid.x <= INT32_MAX && grid.y && grid.y <= UINT16_MAX && grid.z &&
                grid.z <= UINT16_MAX,
            "the grid is empty or too large");
    require(block.x <= BLOCK_THREADS && block.y <= BLOCK_THREADS && block.z <= 64 &&
                block.volume() && block.volume() <= BLOCK_THREADS,
            "the block is empty or too large");
    require(launch.shared_bytes <= static_cast<unsigned>(launch.function->shared_ceiling),
            "the shared memory is above the function's ceiling");
}
} // namespace

void set_attribute(Launch &launch, CUlaunchAttributeID id, const CUlaunchAttributeValue &value) {
    if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
        launch.cooperative = value.cooperative;
    else if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
        launch.cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
    else if (id == CU_LAUNCH_ATTRIBUTE_PRIORITY)
        launch.priority = std::clamp(value.priority, HIGHEST_PRIORITY, 0);
    else if (id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
        launch.dependent = value.programmaticStreamSerializationAllowed;
    else if (id != CU_LAUNCH_ATTRIBUTE_IGNORE)
        fail(CUDA_ERROR_NOT_SUPPORTED, "the model lacks this launch attribute");
}

void check_attributes(const Launch &launch) {
    const Shape &grid = launch.grid, &cluster = launch.cluster;
    if ((cluster.x || cluster.y || cluster.z) &&
        (!cluster.volume() || cluster.volume() > (launch.function->large_clusters ? 16 : 8) ||
         grid.x % cluster.x || grid.y % cluster.y || grid.z % cluster.z))
        fail(CUDA_ERROR_INVALID_CLUSTER_SIZE,
             "the cluster is too large, or does not divide the grid");
    if (launch.cooperative &&
        grid.volume() >
            MULTIPROCESSORS * blocks_per_multiprocessor(launch.block.volume(), launch.shared_bytes))
        fail(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, "the blocks cannot all be resident");
}

Work kernel_work(const CUDA_KERNEL_NODE_PARAMS &parameters, Context &context, Launch settings) {
    Work work{.type = CU_GRAPH_NODE_TYPE_KERNEL, .launch = std::move(settings)};
    Launch &launch = work.launch;
    const void *handle = parameters.func ? static_cast<void *>(parameters.func) : parameters.kern;
    launch.function = &loaded_function(handle, context, launch.library);
    launch.grid = {parameters.gridDimX, parameters.gridDimY, parameters.gridDimZ};
    launch.block = {parameters.blockDimX, parameters.blockDimY, parameters.blockDimZ};
    launch.shared_bytes = parameters.sharedMemBytes;
    check_sizes(launch);
    check_attributes(launch);
    launch.arguments =
        read_arguments(*launch.function->kernel, parameters.kernelParams, parameters.extra);
    return work;
}

void require_body(const Work &work) {
    const Function *function = work.launch.function;
    if (function && !function->kernel->body)
        fail(CUDA_ERROR_NOT_SUPPORTED, "the model has no body for " + function->kernel->name);
}

API(cuLaunchKernelEx, 11060, const CUlaunchConfig *given, CUfunction function, void **pointers,
    void **extra) {
    const CUlaunchConfig &config = needed(given);
    Ref<Stream> stream = stream_for_work(config.hStream);
    Launch settings{.priority = stream->priority};
    for (unsigned i = 0; i < config.numAttrs; i++)
        set_attribute(settings, config.attrs[i].id, config.attrs[i].value);
    Work work = kernel_work({function, config.gridDimX, config.gridDimY, config.gridDimZ,
                             config.blockDimX, config.blockDimY, config.blockDimZ,
                             config.sharedMemBytes, pointers, extra, nullptr, nullptr},
                            *stream->context, settings);
    if (!stream->capture)
        require_body(work);
    enqueue(stream, std::move(work));
}

API(cuLaunchKernel, 4000, CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
    unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream,
    void **pointers, void **extra) {
    CUlaunchConfig config{grid_x,  grid_y,       grid_z, block_x, block_y,
                          block_z, shared_bytes, stream, nullptr, 0};
    do_cuLaunchKernelEx(&config, function, pointers, extra);
}

API(cuOccupancyMaxActiveBlocksPerMultiprocessor, 6050, int *blocks, CUfunction function,
    int threads, size_t shared_bytes) {
    find_object(function);
    needed(blocks) = static_cast<int>(blocks_per_multiprocessor(threads, shared_bytes));
}
