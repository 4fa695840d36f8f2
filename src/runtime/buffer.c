#include "buffer.h"

#include "cleanup.h"
#include "door.h"
#include "object.h"
#include "pool.h"
#include "reclaim.h"

struct cupact_buffer {
    object base;
    cupact_array array;
    allocation whole;
    pool_block *block; /* NULL unless the memory is its own. */
    object *holder;
};

static cupact_status allocate(void *data) {
    cupact_buffer *buffer = data;
    cupact_array *array = &buffer->array;
    TRY(pool_allocate(device_if_started(array->device), array->memory, array->bytes,
                      &buffer->block));
    array->address = buffer->block->address;
    buffer->whole.identity = buffer;
    return CUPACT_OK;
}

static cupact_status dispose(void *self) {
    cupact_buffer *buffer = self;
    object_end_use(buffer->holder);
    return buffer->block ? pool_free(buffer->block) : CUPACT_OK;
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
    return reclaim_until(allocate, buffer);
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
