/* Older or narrower forms of calls that the model has. Other libraries use them. */
#include <algorithm>

#include "call.h"

#define DEFINE_VARIANT(name, version, ...)                                                         \
    static const Symbol symbol_##name(#name, version, Needs::INIT,                                 \
                                      reinterpret_cast<void *>(name));                             \
    CUresult name(__VA_ARGS__)
/* As API(), but the body runs without the lock, and returns the result of another call. */
#define VARIANT(name, version, ...) DEFINE_VARIANT(name, version, __VA_ARGS__)

VARIANT(cuModuleLoadDataEx, 2010, CUmodule *out, const void *code, unsigned count,
        CUjit_option *options, void **values) {
    for (unsigned i = 0; i < count; i++)
        if (options[i] == CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES ||
            options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
            values[i] = nullptr; /* The logs are empty. */
    return cuModuleLoadData(out, code);
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
VARIANT(cuDeviceComputeCapability, 2000, int *major, int *minor, CUdevice device) {
    if (auto error =
            cuDeviceGetAttribute(major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device))
        return error;
    return cuDeviceGetAttribute(minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
}

/* Only cuLaunchGrid, which the model lacks, would use the shape. */
VARIANT(cuFuncSetBlockShape, 2000, CUfunction function, int x, int y, int z) {
    /* Unlike a launch, it needs a current context (H100, driver 580). */
    CUdevice device = 0;
    if (CUresult missing = cuCtxGetDevice(&device))
        return missing;
    int most = 0;
    CUresult result = cuFuncGetAttribute(&most, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function);
    bool fits = std::min({x, y, z}) > 0 && std::max({x, y, z}) <= most && x * y * z <= most;
    return result || fits ? result : CUDA_ERROR_INVALID_VALUE;
}
#pragma GCC diagnostic pop

VARIANT(cuGraphAddKernelNode, 12000, CUgraphNode *out, CUgraph graph, const CUgraphNode *after,
        size_t count, const CUDA_KERNEL_NODE_PARAMS *kernel) {
    if (!kernel)
        return CUDA_ERROR_INVALID_VALUE;
    const auto &[function, x, y, z, width, height, depth, shared, pointers, extra, code, context] =
        *kernel;
    CUgraphNodeParams parameters{.type = CU_GRAPH_NODE_TYPE_KERNEL};
    parameters.kernel = {function, x,      y,        z,     width, height,
                         depth,    shared, pointers, extra, code,  context};
    return cuGraphAddNode(out, graph, after, nullptr, count, &parameters);
}

VARIANT(cuGraphAddMemcpyNode, 10000, CUgraphNode *out, CUgraph graph, const CUgraphNode *after,
        size_t count, const CUDA_MEMCPY3D *copy, CUcontext context) {
    if (!copy)
        return CUDA_ERROR_INVALID_VALUE;
    CUgraphNodeParams parameters{.type = CU_GRAPH_NODE_TYPE_MEMCPY};
    parameters.memcpy = {.copyCtx = context, .copyParams = *copy};
    return cuGraphAddNode(out, graph, after, nullptr, count, &parameters);
}

VARIANT(cuGraphAddMemsetNode, 10000, CUgraphNode *out, CUgraph graph, const CUgraphNode *after,
        size_t count, const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext context) {
    if (!fill)
        return CUDA_ERROR_INVALID_VALUE;
    CUgraphNodeParams parameters{.type = CU_GRAPH_NODE_TYPE_MEMSET};
    parameters.memset = {fill->dst,   fill->pitch,  fill->value, fill->elementSize,
                         fill->width, fill->height, context};
    return cuGraphAddNode(out, graph, after, nullptr, count, &parameters);
}

VARIANT(cuGraphInstantiateWithParams, 12000, CUgraphExec *out, CUgraph graph,
        CUDA_GRAPH_INSTANTIATE_PARAMS *parameters) {
    if (!parameters)
        return CUDA_ERROR_INVALID_VALUE;
    CUresult result = cuGraphInstantiateWithFlags(out, graph, parameters->flags);
    parameters->hErrNode_out = nullptr;
    parameters->result_out = result ? CUDA_GRAPH_INSTANTIATE_ERROR : CUDA_GRAPH_INSTANTIATE_SUCCESS;
    return result;
}

VARIANT(cuDeviceGetMemPool, 11020, CUmemoryPool *out, CUdevice device) {
    return cuDeviceGetDefaultMemPool(out, device); /* The model lacks cuDeviceSetMemPool. */
}
