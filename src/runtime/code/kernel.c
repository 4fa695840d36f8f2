/* A kernel is looked up once, with its layout, and loaded on each device at its first launch. */
#include "code.h"

constexpr int PORTABLE_CLUSTER_BLOCKS = 8;

static cupact_status dispose(void *self) {
    object_end_use(((cupact_kernel *)self)->library);
    return CUPACT_OK;
}

static const object_kind kernel_kind = {
    .name = "kernel", .schedule = dispose_at_once, .dispose = dispose};

/* A layout needs a context. Any will do, so prefer one that exists to making one on device 0. */
static cupact_status find_any_device(device **gpu) {
    CUcontext current = nullptr;
    TRY(DRIVER(cuCtxGetCurrent, &current));
    for (int index = 0; !current && index < driver.device_count; index++)
        if ((*gpu = device_if_started(index)))
            return CUPACT_OK;
    return device_get(CUPACT_CURRENT_DEVICE, gpu);
}

static cupact_status create(cupact_library *library, const layout_source *source, int device_index,
                            cupact_kernel **created) {
    TRY_SCOPE(scope_open_relaxed);
    device *gpu = nullptr;
    TRY(source->function ? device_get(device_index, &gpu) : find_any_device(&gpu));
    TRY(scope_bind(&scope, gpu));
    SCOPED(cupact_kernel, kernel);
    TRY(object_create(&kernel_kind, sizeof *kernel + driver.device_count * sizeof(loaded_kernel),
                      &kernel));
    kernel_layout *made = nullptr;
    TRY_OR(layout_create(source, &made), free(made));
    kernel->layout = kernel->base.storage = made;
    kernel->library = object_use_again(library);
    kernel->handle = source->kernel;
    kernel->adopted_function = source->function;
    kernel->adopted_device = gpu->index;
    HAND_OVER(kernel, created);
    return CUPACT_OK;
}

cupact_status cupact_library_kernel(cupact_library *library, const char *name,
                                    const char *signature, cupact_kernel **kernel) {
    TRY_NOT_NULL(name);
    TRY_NOT_NULL(kernel);
    TRY_USE(library);
    TRY_SCOPE(scope_open_relaxed);
    layout_source source = {.signature = signature};
    TRY(library_find_kernel(library, name, &source));
    return create(library, &source, CUPACT_CURRENT_DEVICE, kernel);
}

static cupact_status adopt(layout_source source, int device_index, cupact_owner owner,
                           cupact_kernel **kernel) {
    TRY_NOT_NULL(kernel);
    if (owner.release)
        TRY(cleanup_start());
    SCOPED(cupact_library, library);
    TRY(library_create_empty(&library));
    TRY(create(library, &source, device_index, kernel));
    library->base.owner = owner;
    return CUPACT_OK;
}

cupact_status cupact_kernel_adopt(void *handle, const char *signature, cupact_owner owner,
                                  cupact_kernel **kernel) {
    TRY_NOT_NULL(handle);
    return adopt((layout_source){.kernel = handle, .signature = signature}, CUPACT_CURRENT_DEVICE,
                 owner, kernel);
}

cupact_status cupact_kernel_adopt_function(void *handle, int device_index, const char *signature,
                                           cupact_owner owner, cupact_kernel **kernel) {
    TRY_NOT_NULL(handle);
    return adopt((layout_source){.function = handle, .signature = signature}, device_index, owner,
                 kernel);
}

const char *cupact_kernel_name(const cupact_kernel *kernel) {
    return kernel->layout->kernel_name;
}

const cupact_parameter *cupact_kernel_parameters(const cupact_kernel *kernel, size_t *count) {
    *count = kernel->layout->count;
    return kernel->layout->parameters;
}

/* INIT-7: threads that race here store the same values, and the function last. Loading can wait
 * for the GPU, so it is not done under a capture's lock. */
SLOW_PATH static cupact_status load(cupact_kernel *kernel, device *gpu) {
    TRY_SCOPE(scope_open_on, gpu);
    CUfunction function = kernel->adopted_function;
    if (function && gpu->index != kernel->adopted_device)
        return FAIL(CUPACT_ERROR_INVALID, "it was adopted for device %d, not for device %d",
                    kernel->adopted_device, gpu->index);
    if (!function)
        TRY(DRIVER(cuKernelGetFunction, &function, kernel->handle));
    TRY(DRIVER(cuFuncLoad, function));
    TRY(layout_check(kernel->layout, function));
    int max_threads = 0;
    int shared_bytes = 0;
    TRY(DRIVER(cuFuncGetAttribute, &max_threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
               function));
    TRY(DRIVER(cuFuncGetAttribute, &shared_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function));
    kernel->library->devices |= (uint64_t)1 << gpu->index;
    loaded_kernel *loaded = &kernel->on_device[gpu->index];
    loaded->max_threads = max_threads;
    loaded->static_shared_bytes = shared_bytes;
    loaded->function = function;
    return CUPACT_OK;
}

/* The attribute is shared with every other object for this kernel. All threads only ever write its
 * greatest value, so none can undo what another's launch needs (LAUNCH-7). */
NOT_INLINED static cupact_status raise_attribute(CUfunction function,
                                                 CUfunction_attribute attribute, int needed,
                                                 int greatest, device *gpu) {
    int current = 0;
    TRY(DRIVER(cuFuncGetAttribute, &current, attribute, function));
    if (current >= needed)
        return CUPACT_OK;
    TRY_SCOPE(scope_open_on, gpu);
    return DRIVER(cuFuncSetAttribute, function, attribute, greatest);
}

static cupact_status allow_shared(const loaded_kernel *loaded, unsigned bytes, device *gpu) {
    int greatest = gpu->max_shared_bytes - loaded->static_shared_bytes;
    if (bytes > (unsigned)greatest)
        return FAIL(CUPACT_ERROR_INVALID,
                    "%u bytes of dynamic shared memory are more than the %d that it can have here",
                    bytes, greatest);
    return raise_attribute(loaded->function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                           (int)bytes, greatest, gpu);
}

static cupact_status allow_cluster(CUfunction function, const cupact_config *config, device *gpu) {
    const unsigned *size = config->cluster;
    if (gpu->major < 9)
        return FAIL(CUPACT_ERROR_UNSUPPORTED, "clusters need compute capability 9.0");
    for (int axis = 0; axis < 3; axis++)
        if (config->grid[axis] % size[axis])
            return FAIL(CUPACT_ERROR_INVALID, "a cluster of %u x %u x %u does not divide the grid",
                        size[0], size[1], size[2]);
    if ((uint64_t)size[0] * size[1] * size[2] <= PORTABLE_CLUSTER_BLOCKS)
        return CUPACT_OK;
    return raise_attribute(function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1, 1,
                           gpu);
}

/* The driver would refuse these too, but without the cause, and it would break a capture. */
static cupact_status check_sizes(const cupact_config *config, int max_threads) {
    const unsigned *grid = config->grid;
    const unsigned *block = config->block;
    if (grid[0] > INT32_MAX || (grid[1] | grid[2]) > UINT16_MAX)
        return FAIL(CUPACT_ERROR_INVALID,
                    "a grid of %u x %u x %u blocks is more than %d x 65535 x 65535", grid[0],
                    grid[1], grid[2], INT32_MAX);
    uint64_t threads = (uint64_t)block[0] * block[1] * block[2];
    /* The first two tests rule out that the product has wrapped round. */
    if ((block[0] | block[1]) > UINT16_MAX || block[2] > 64 || threads == 0 ||
        threads > (uint64_t)max_threads)
        return FAIL(CUPACT_ERROR_INVALID,
                    "a block of %u x %u x %u threads is not between 1 and %d, with z at most 64",
                    block[0], block[1], block[2], max_threads);
    return CUPACT_OK;
}

cupact_status kernel_prepare(cupact_kernel *kernel, const cupact_config *config, device *gpu,
                             CUfunction *function) {
    const loaded_kernel *loaded = &kernel->on_device[gpu->index];
    if (!loaded->function)
        TRY(load(kernel, gpu));
    *function = loaded->function;
    TRY(check_sizes(config, loaded->max_threads));
    if (config->shared_bytes)
        TRY(allow_shared(loaded, config->shared_bytes, gpu));
    return config->cluster[0] ? allow_cluster(*function, config, gpu) : CUPACT_OK;
}
