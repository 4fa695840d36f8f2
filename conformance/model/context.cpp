#include "context.h"

#include <cstdio>

#include "allocation.h"
#include "call.h"
#include "capture.h"
#include "engine.h"

namespace {
/* Never freed: a thread may still have a destroyed one current. The primaries come first. */
auto &contexts = immortal<std::vector<Context *>>();
auto &posed_attributes = immortal<std::map<std::pair<int, CUdevice_attribute>, int>>();

Context &add_context(int device) {
    contexts.push_back(new Context);
    contexts.back()->device = device;
    return *contexts.back();
}

Context *top_context() {
    return this_thread.depth ? this_thread.contexts[this_thread.depth - 1] : nullptr;
}

Context &alive(Context *context) {
    if (!context)
        fail(CUDA_ERROR_INVALID_CONTEXT, "the thread has no current context");
    if (!context->retains)
        fail(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context is destroyed");
    return *context;
}

void push_context(Context &context) {
    require(this_thread.depth < std::size(this_thread.contexts), "too many contexts are pushed");
    this_thread.contexts[this_thread.depth++] = &context;
}

void destroy_contents(Context &context) {
    stall_until_idle(context);
    std::vector<Ref<Object>> contents;
    for (const auto &[id, object] : all_objects())
        if (object->context == &context && object->self)
            contents.push_back(object->self);
    for (const Ref<Object> &object : contents)
        object->retire();
    free_memory_of(context);
}

int usual_attribute(CUdevice_attribute attribute) {
    static constexpr std::pair<CUdevice_attribute, int> NONZERO[] = {
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9},
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, BLOCK_THREADS},
        {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, BLOCK_THREADS},
        {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, BLOCK_THREADS},
        {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, 64},
        {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, INT32_MAX},
        {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, UINT16_MAX},
        {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, UINT16_MAX},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, DEFAULT_SHARED_BYTES},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, MOST_SHARED_BYTES},
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2 * BLOCK_THREADS},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, MULTIPROCESSORS},
        {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32},
        {CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, 1},
        {CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, 1},
        {CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS, 1},
        {CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, 1},
        {CU_DEVICE_ATTRIBUTE_HOST_NUMA_MEMORY_POOLS_SUPPORTED, 1},
        {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 1},
        {CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED, 1},
        {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1},
    };
    require(attribute > 0 && attribute < CU_DEVICE_ATTRIBUTE_MAX, "no such attribute");
    for (auto [known, value] : NONZERO)
        if (known == attribute)
            return value;
    return 0;
}
} // namespace

int checked_device(CUdevice device) {
    if (device < 0 || device >= DEVICES)
        fail(CUDA_ERROR_INVALID_DEVICE, "there is no device " + std::to_string(device));
    return device;
}

int device_attribute(CUdevice device, CUdevice_attribute attribute) {
    auto posed = posed_attributes.find({checked_device(device), attribute});
    return posed == posed_attributes.end() ? usual_attribute(attribute) : posed->second;
}

void set_device_attribute(int device, CUdevice_attribute attribute, int value) {
    posed_attributes[{device, attribute}] = value;
}

Context &primary_context(CUdevice device) {
    while (contexts.size() < DEVICES)
        add_context(static_cast<int>(contexts.size()));
    return *contexts[checked_device(device)];
}

Context &usable(Context &context) {
    if (CUresult fault = alive(&context).fault)
        fail(fault, "a kernel has faulted");
    return context;
}

Context &current_context() {
    return usable(alive(top_context()));
}

Context &context_of(CUcontext handle) {
    return handle ? usable(find<Context>(handle)) : current_context();
}

std::vector<Context *> live_contexts() {
    std::vector<Context *> live = contexts;
    std::erase_if(live, [](Context *context) { return !context->retains; });
    return live;
}

API(cuDeviceGetCount, 2000, int *count) {
    needed(count) = DEVICES;
}

API(cuDeviceGet, 2000, CUdevice *device, int ordinal) {
    needed(device) = checked_device(ordinal);
}

API(cuDeviceGetName, 2000, char *name, int size, CUdevice device) {
    require(name && size > 0, "there is no room for the name");
    (void)snprintf(name, size, "cupact model %d", checked_device(device));
}

API(cuDeviceGetAttribute, 2000, int *value, CUdevice_attribute attribute, CUdevice device) {
    require(attribute != CU_DEVICE_ATTRIBUTE_HOST_NUMA_MEMORY_POOLS_SUPPORTED ||
                posed_version() >= 12090,
            "the attribute is newer than the driver");
    needed(value) = device_attribute(device, attribute);
}

API(cuDevicePrimaryCtxRetain, 7000, CUcontext *out, CUdevice device) {
    Context &context = primary_context(device);
    needed(out) = context.handle<CUcontext>();
    context.retains++;
}

API(cuDevicePrimaryCtxRelease, 11000, CUdevice device) {
    Context &context = primary_context(device);
    if (!context.retains)
        fail(CUDA_ERROR_INVALID_CONTEXT, "the primary context is not retained");
    if (context.retains == 1)
        destroy_contents(context);
    context.retains--;
}

API(cuDevicePrimaryCtxGetState, 7000, CUdevice device, unsigned *flags, int *active) {
    needed(active) = primary_context(device).retains > 0;
    needed(flags) = 0;
}

API(cuCtxCreate_v2, 3020, CUcontext *out, unsigned, CUdevice device) {
    Context &context = add_context(primary_context(device).device);
    needed(out) = context.handle<CUcontext>();
    push_context(context);
    context.retains = 1;
}

API(cuCtxCreate_v3, 11040, CUcontext *out, CUexecAffinityParam *, int, unsigned flags,
    CUdevice device) {
    do_cuCtxCreate_v2(out, flags, device);
}

API(cuCtxCreate_v4, 12050, CUcontext *out, CUctxCreateParams *, unsigned flags, CUdevice device) {
    do_cuCtxCreate_v2(out, flags, device);
}

API(cuCtxDestroy, 4000, CUcontext handle) {
    Context &context = alive(&find<Context>(handle));
    if (&context == &primary_context(context.device))
        fail(CUDA_ERROR_INVALID_CONTEXT, "a primary context is released, not destroyed");
    destroy_contents(context);
    context.retains = 0;
    this_thread.depth -= top_context() == &context;
}

API(cuCtxGetCurrent, 4000, CUcontext *out) {
    needed(out) = top_context() ? top_context()->handle<CUcontext>() : nullptr;
}

API(cuCtxSetCurrent, 4000, CUcontext handle) {
    Context *context = handle ? &find<Context>(handle) : nullptr;
    this_thread.depth -= this_thread.depth > 0;
    if (context)
        push_context(*context);
}

API(cuCtxPushCurrent, 4000, CUcontext handle) {
    push_context(find<Context>(handle));
}

API(cuCtxPopCurrent, 4000, CUcontext *out) {
    if (!top_context())
        fail(CUDA_ERROR_INVALID_CONTEXT, "there is no context to pop");
    if (out)
        do_cuCtxGetCurrent(out);
    this_thread.depth--;
}

API(cuCtxGetDevice_v2, 13000, CUdevice *device, CUcontext handle) {
    needed(device) = alive(handle ? &find<Context>(handle) : top_context()).device;
}

API(cuCtxGetDevice, 2000, CUdevice *device) {
    do_cuCtxGetDevice_v2(device, nullptr);
}

API(cuCtxGetId, 12000, CUcontext handle, unsigned long long *id) {
    needed(id) = context_of(handle).id;
}

API(cuCtxGetStreamPriorityRange, 5050, int *least, int *greatest) {
    current_context();
    if (least)
        *least = 0;
    if (greatest)
        *greatest = HIGHEST_PRIORITY;
}

API(cuCtxSynchronize_v2, 13000, CUcontext handle) {
    Context &context = context_of(handle);
    refuse_captures_in(context);
    wait_for(idle_mark(context));
    usable(context);
    release_cached_memory();
}

API(cuCtxSynchronize, 2000) {
    do_cuCtxSynchronize_v2(nullptr);
}
