/* Buffers. Their memory comes from stream-ordered pools on a private stream, since cuMemFree and
 * cuMemFreeHost stall every thread's launches until the GPU is idle (CLEAN-7). */
#include "buffer.h"

#include "cleanup.h"
#include "door.h"
#include "object.h"
#include "reclaim.h"
#include "report.h"

#define CACHED_BYTES_PER_POOL (256 << 20)

typedef struct pool {
    CUmemoryPool handle;
    CUstream stream; /* It waits for nothing, so waiting for it is brief. */
    once started;
    device *gpu;
    job shrink;
    bool will_shrink; /* The cleanup thread's alone. */
} pool;

struct cupact_buffer {
    object base;
    cupact_array array;
    allocation whole;
    pool *source;
    object *holder;
};

static pool pools[MAX_DEVICES][CUPACT_MEMORY_PINNED + 1];

static pool *pool_of(const cupact_array *array) {
    return &pools[array->device][array->memory];
}

static cupact_status equip_pool(pool *source, bool pinned) {
    cuuint64_t cached = CACHED_BYTES_PER_POOL;
    TRY(DRIVER(cuMemPoolSetAttribute, source->handle, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &cached));
    for (int index = 0; pinned && index < driver.device_count; index++) {
        CUmemAccessDesc access = {.location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = index},
                                  .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
        TRY(DRIVER(cuMemPoolSetAccess, source->handle, &access, 1));
    }
    return DRIVER(cuStreamCreateWithPriority, &source->stream, CU_STREAM_NON_BLOCKING, 0);
}

static cupact_status start_pool(void *data) {
    const cupact_array *array = data;
    pool *source = pool_of(array);
    bool pinned = array->memory == CUPACT_MEMORY_PINNED;
    CUmemPoolProps properties = {
        .allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
        .location = {.type = pinned ? CU_MEM_LOCATION_TYPE_HOST_NUMA : CU_MEM_LOCATION_TYPE_DEVICE,
                     .id = pinned ? 0 : array->device}};
    source->gpu = device_if_started(array->device);
    TRY(DRIVER(cuMemPoolCreate, &source->handle, &properties));
    cupact_status status = equip_pool(source, pinned);
    if (status != CUPACT_OK)
        IGNORE_ERROR(driver.cuMemPoolDestroy(source->handle));
    return status;
}

static cupact_status allocate(void *data) {
    cupact_buffer *buffer = data;
    pool *source = pool_of(&buffer->array);
    TRY(once_run(&source->started, start_pool, &buffer->array));
    CUdeviceptr address = 0;
    TRY(DRIVER(cuMemAllocFromPoolAsync, &address, buffer->array.bytes, source->handle,
               source->stream));
    buffer->array.address = (void *)address;
    buffer->whole.identity = buffer;
    buffer->source = source;
    return CUPACT_OK;
}

static cupact_status synchronize(const pool *source) {
    OPEN_ON(entry, source->gpu);
    return DRIVER(cuStreamSynchronize, source->stream);
}

/* A pool gives back what it has too much of only at a synchronization. One serves many frees. */
static void shrink(job *item) {
    pool *source = CONTAINER_OF(item, pool, shrink);
    source->will_shrink = false;
    report_cleanup(synchronize(source), "buffer");
}

static cupact_status dispose(void *self) {
    cupact_buffer *buffer = self;
    object_end_use(buffer->holder);
    pool *source = buffer->source;
    if (!source)
        return CUPACT_OK;
    if (!source->will_shrink) {
        source->will_shrink = true;
        source->shrink.run = shrink;
        cleanup_defer(&source->shrink);
    }
    OPEN_ON(entry, source->gpu);
    return DRIVER(cuMemFreeAsync, (CUdeviceptr)buffer->array.address, source->stream);
}

static cupact_status traverse(void *self, const traversal *walk) {
    const cupact_buffer *buffer = self;
    walk->visit(walk->data, 0, buffer->holder, buffer->base.owner);
    return CUPACT_OK;
}

static const object_kind buffer_kind = {.name = "buffer", .dispose = dispose, .traverse = traverse};

allocation allocation_of(const cupact_array *array) {
    if (array->buffer)
        return array->buffer->whole;
    return array->owned_bytes ? (allocation){array->owner.data, array->owned_bytes}
                              : (allocation){array->address, array->bytes};
}

cupact_status buffer_wrap(const cupact_array *array, void *holder, cupact_buffer **wrapped) {
    cupact_buffer *buffer = NULL;
    TRY(object_create(&buffer_kind, sizeof *buffer, &buffer));
    buffer->array = *array;
    buffer->whole = allocation_of(array);
    buffer->array.buffer = buffer;
    buffer->array.owner = (cupact_owner){0};
    buffer->base.owner = array->owner;
    buffer->holder = holder ? object_use_again(holder) : NULL;
    *wrapped = buffer;
    return CUPACT_OK;
}

static cupact_status fill_with_memory(cupact_buffer *buffer, const device *gpu) {
    size_t total =
        buffer->array.memory == CUPACT_MEMORY_PINNED ? gpu->host_bytes : gpu->total_bytes;
    if (buffer->array.bytes > total)
        return FAIL(CUPACT_ERROR_NO_MEMORY, "out of memory: there are only %zu in all", total);
    TRY(reclaim_until(allocate, buffer));
    return DRIVER(cuStreamSynchronize, buffer->source->stream);
}

cupact_status cupact_buffer_create(int device_index, cupact_memory memory, size_t bytes,
                                   cupact_buffer **created) {
    REQUIRE(created);
    if (memory != CUPACT_MEMORY_DEVICE && memory != CUPACT_MEMORY_PINNED)
        return FAIL(CUPACT_ERROR_INVALID, "a new buffer is in device or pinned memory");
    OPEN_ON_INDEX(entry, device_index, gpu);
    cleanup_keep_pace();
    SCOPED(cupact_buffer, buffer);
    TRY(buffer_wrap(&(cupact_array){.bytes = bytes, .memory = memory, .device = gpu->index}, NULL,
                    &buffer));
    TRY_DOING(bytes ? fill_with_memory(buffer, gpu) : CUPACT_OK, "allocating %zu bytes", bytes);
    HAND_OVER(buffer, created);
    return CUPACT_OK;
}

cupact_status cupact_buffer_adopt(const cupact_array *array, cupact_buffer **adopted) {
    REQUIRE(array);
    REQUIRE(adopted);
    cupact_buffer *holder = array->buffer;
    if (!holder)
        return buffer_wrap(array, NULL, adopted);
    USE(holder);
    return buffer_wrap(array, holder, adopted);
}

const cupact_array *cupact_buffer_array(const cupact_buffer *buffer) {
    return buffer ? &buffer->array : NULL;
}

cupact_status buffer_trim_pools(device *gpu) {
    OPEN_ON(entry, gpu);
    for (int memory = CUPACT_MEMORY_DEVICE; memory <= CUPACT_MEMORY_PINNED; memory++)
        if (once_is_done(&pools[gpu->index][memory].started))
            TRY(DRIVER(cuMemPoolTrimTo, pools[gpu->index][memory].handle, 0));
    return CUPACT_OK;
}
