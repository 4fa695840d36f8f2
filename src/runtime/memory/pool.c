/* cuMemFree and cuMemFreeHost stall every thread's launches until the GPU is idle, so cleanup calls
 * neither (CLEAN-7). Each device has a pool of its own memory and one of pinned memory.
 *
 * Where it can be, a pool is one of the driver's, used in the order of a private stream. Elsewhere
 * it is a cache of plain allocations: a dropped block waits there for a request of its size. Only
 * callers empty that cache: when they trim, and when it has outgrown its limit and they synchronize
 * the device or need more memory. */
#include "memory.h"

constexpr int CACHED_BYTES_PER_POOL = 256 << 20;
constexpr size_t SMALLEST_BLOCK = 512;
constexpr size_t LARGEST_PADDING = (size_t)2 << 20;
constexpr int BINS = 251;
/* Host pools are older than their attribute. Before it, only making one tells. */
constexpr int HOST_NUMA_POOLS_SUPPORTED = 142;
constexpr int FIRST_DRIVER_TO_TELL = 12090;

typedef struct pool {
    once started;
    device *gpu;
    bool is_pinned;

    CUmemoryPool handle; /* NULL for a cache of plain allocations. */
    CUstream stream;     /* It waits for nothing, so waiting for it is brief. */
    job shrink;
    bool will_shrink; /* The cleanup thread's alone. */

    pool_block *bins[BINS];
    atomic_size_t cached_bytes;
} pool;

cupact_status (*retry_with_more_memory)(cupact_status (*attempt)(void *data), void *data);

static pool pools[MAX_DEVICES][CUPACT_MEMORY_PINNED + 1];
/* It guards all bins. Nothing is called under it: a cuMemFree there would make cleanup wait for the
 * GPU, and so for any host function that is waiting for cleanup. */
static pthread_mutex_t bins_lock = PTHREAD_MUTEX_INITIALIZER;

/* Drivers have many ways to say that a machine lacks something. Only these are failures. */
static cupact_status check_support(const char *call, CUresult result, bool *supported) {
    *supported = result == CUDA_SUCCESS;
    bool is_failure = result == CUDA_ERROR_OUT_OF_MEMORY || result == CUDA_ERROR_UNKNOWN ||
                      driver_is_fault(result);
    return is_failure ? driver_check(call, result) : CUPACT_OK;
}
#define PROBE(supported, name, ...)                                                                \
    check_support(#name, EXPECTING_ERROR(driver.name(__VA_ARGS__)), supported)

static cupact_status ask_for_support(int index, bool is_pinned, bool *supported) {
    int attribute = is_pinned && driver.version >= FIRST_DRIVER_TO_TELL
                        ? HOST_NUMA_POOLS_SUPPORTED
                        : CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED;
    CUdevice handle = 0;
    int answer = 0;
    TRY(DRIVER(cuDeviceGet, &handle, index));
    TRY(DRIVER(cuDeviceGetAttribute, &answer, attribute, handle));
    *supported = answer;
    return CUPACT_OK;
}

/* Any device may use pinned memory. If one cannot reach the pool, plain allocations serve all. */
static cupact_status equip(pool *source, CUmemoryPool handle, bool *usable) {
    for (int index = 0; source->is_pinned && *usable && index < driver.device_count; index++) {
        CUmemAccessDesc access = {.location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = index},
                                  .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
        TRY(ask_for_support(index, true, usable));
        if (*usable)
            TRY(PROBE(usable, cuMemPoolSetAccess, handle, &access, 1));
    }
    if (!*usable)
        return CUPACT_OK;
    cuuint64_t cached = CACHED_BYTES_PER_POOL;
    TRY(DRIVER(cuMemPoolSetAttribute, handle, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &cached));
    return DRIVER(cuStreamCreateWithPriority, &source->stream, CU_STREAM_NON_BLOCKING, 0);
}

static cupact_status start(void *data) {
    pool *source = data;
    int index = (int)(((char *)source - (char *)pools) / sizeof *pools);
    source->gpu = device_if_started(index);
    source->is_pinned = source == &pools[index][CUPACT_MEMORY_PINNED];
    CUmemLocation place = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = index};
    if (source->is_pinned) {
        TRY(DRIVER(cuDeviceGetAttribute, &place.id, CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID,
                   source->gpu->handle));
        /* A machine without NUMA answers -1. */
        place = (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_HOST_NUMA, .id = MAX(place.id, 0)};
    }
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = place};
    CUmemoryPool handle = nullptr;
    bool usable = false;
    TRY(ask_for_support(index, source->is_pinned, &usable));
    if (usable)
        TRY(PROBE(&usable, cuMemPoolCreate, &handle, &properties));
    if (!usable)
        return CUPACT_OK;
    cupact_status status = equip(source, handle, &usable);
    if (status == CUPACT_OK && usable)
        source->handle = handle;
    else
        IGNORE_ERROR(driver.cuMemPoolDestroy(handle));
    return status;
}

static pool_block **bin_of(pool *source, size_t bytes) {
    return &source->bins[bytes / SMALLEST_BLOCK % BINS];
}

/* Takes a block of that size out of a bin, or any block if `bytes` is 0. */
static pool_block *take_cached(pool *source, pool_block **link, size_t bytes) {
    pthread_mutex_lock(&bins_lock);
    while (*link && bytes && (*link)->bytes != bytes)
        link = &(*link)->next;
    pool_block *block = *link;
    if (block) {
        *link = block->next;
        source->cached_bytes -= block->bytes;
    }
    pthread_mutex_unlock(&bins_lock);
    return block;
}

static void cache(pool_block *block) {
    pool_block **bin = bin_of(block->source, block->bytes);
    pthread_mutex_lock(&bins_lock);
    block->next = *bin;
    *bin = block;
    block->source->cached_bytes += block->bytes;
    pthread_mutex_unlock(&bins_lock);
}

static cupact_status empty_cache(pool *source) {
    TRY_SCOPE(scope_open_on, source->gpu);
    for (size_t bin = 0; bin < BINS; bin++) {
        for (pool_block *block; (block = take_cached(source, &source->bins[bin], 0)); free(block)) {
            TRY_OR(source->is_pinned ? DRIVER(cuMemFreeHost, block->address)
                                     : DRIVER(cuMemFree, (CUdeviceptr)block->address),
                   cache(block));
        }
    }
    return CUPACT_OK;
}

static cupact_status empty_large_cache(pool *source) {
    return source->cached_bytes > CACHED_BYTES_PER_POOL ? empty_cache(source) : CUPACT_OK;
}

/* Eight sizes for each power of two, so that requests of about one size share their blocks. */
static size_t padded(size_t bytes) {
    size_t step = SMALLEST_BLOCK;
    while (step < LARGEST_PADDING && step * 16 < bytes)
        step *= 2;
    return roundup(bytes, step);
}

static cupact_status allocate(pool *source, size_t bytes, void **address) {
    CUdeviceptr on_device = 0;
    TRY(empty_large_cache(source));
    if (source->handle) {
        TRY(DRIVER(cuMemAllocFromPoolAsync, &on_device, bytes, source->handle, source->stream));
        TRY_OR(DRIVER(cuStreamSynchronize, source->stream),
               UNDO(cuMemFreeAsync, on_device, source->stream));
    } else if (source->is_pinned) {
        return DRIVER(cuMemHostAlloc, address, bytes,
                      CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
    } else {
        TRY(DRIVER(cuMemAlloc, &on_device, bytes));
    }
    *address = (void *)on_device;
    return CUPACT_OK;
}

cupact_status pool_allocate(device *gpu, cupact_memory memory, size_t bytes, pool_block **made) {
    pool *source = &pools[gpu->index][memory];
    TRY(once_run(&source->started, start, source));
    if (!source->handle) {
        bytes = padded(bytes);
        if ((*made = take_cached(source, bin_of(source, bytes), bytes)))
            return CUPACT_OK;
    }
    pool_block *block = malloc(sizeof *block);
    if (!block)
        return OUT_OF_HOST_MEMORY();
    *block = (pool_block){.bytes = bytes, .source = source};
    TRY_OR(allocate(source, bytes, &block->address), free(block));
    *made = block;
    return CUPACT_OK;
}

static cupact_status synchronize(const pool *source) {
    TRY_SCOPE(scope_open_on, source->gpu);
    return DRIVER(cuStreamSynchronize, source->stream);
}

/* The driver's pool gives back its excess only at a synchronization. One serves many frees. */
static void shrink(job *item) {
    pool *source = CONTAINER_OF(item, pool, shrink);
    source->will_shrink = false;
    error_hook_cleanup(synchronize(source), "buffer");
}

cupact_status pool_free(pool_block *block) {
    assert(this_thread.is_worker);
    pool *source = block->source;
    if (!source->handle) {
        cache(block);
        return CUPACT_OK;
    }
    CUdeviceptr address = (CUdeviceptr)block->address;
    free(block);
    if (!source->will_shrink) {
        source->will_shrink = true;
        source->shrink.run = shrink;
        cleanup_defer(&source->shrink);
    }
    TRY_SCOPE(scope_open_on, source->gpu);
    return DRIVER(cuMemFreeAsync, address, source->stream);
}

cupact_status pool_trim(device *gpu) {
    TRY_SCOPE(scope_open_on, gpu);
    for (int memory = CUPACT_MEMORY_DEVICE; memory <= CUPACT_MEMORY_PINNED; memory++) {
        pool *source = &pools[gpu->index][memory];
        if (once_is_done(&source->started))
            TRY(source->handle ? DRIVER(cuMemPoolTrimTo, source->handle, 0) : empty_cache(source));
    }
    return CUPACT_OK;
}

cupact_status pool_trim_excess(device *gpu) {
    TRY(empty_large_cache(&pools[gpu->index][CUPACT_MEMORY_DEVICE]));
    return empty_large_cache(&pools[gpu->index][CUPACT_MEMORY_PINNED]);
}
