/* A buffer is a root, which has memory of its own or of an owner's, or a view of a root's memory.
 * A view does not hold the view that it was made from, unless that has an owner. So no chain of
 * them builds up. */
#include "memory.h"

#include <unistd.h>

static cupact_status allocate(void *data) {
    cupact_buffer *buffer = data;
    cupact_array *array = &buffer->array;
    TRY(pool_allocate(device_if_started(array->device), array->memory, array->bytes,
                      &buffer->block));
    array->address = buffer->block->address;
    return CUPACT_OK;
}

static cupact_status dispose(void *self) {
    cupact_buffer *buffer = self;
    object_end_use(buffer->holder);
    return buffer->block ? pool_free(buffer->block) : CUPACT_OK;
}

/* CLEAN-11: an owner's finalizer is queued at once, where a wait that follows the drop finds it.
 * Views with owners may form a long chain, so the cleanup thread unwinds those. */
static void schedule(job *disposal) {
    const cupact_buffer *buffer = CONTAINER_OF(disposal, cupact_buffer, base.job);
    bool holds_view = buffer->root != buffer && buffer->holder != &buffer->root->base;
    bool defers = buffer->block || (holds_view && buffer->base.owner.release);
    (defers ? cleanup_defer : dispose_at_once)(disposal);
}

static cupact_status traverse(void *self, const traversal *walk) {
    const cupact_buffer *buffer = self;
    walk->visit(walk->data, 0, buffer->holder, buffer->base.owner);
    return CUPACT_OK;
}

static void on_close(void *self) {
    ((cupact_buffer *)self)->root->open_buffers--;
}

static const object_kind buffer_kind = {.name = "buffer",
                                        .on_close = on_close,
                                        .schedule = schedule,
                                        .dispose = dispose,
                                        .traverse = traverse};

static bool is_held(const void *identity, size_t) {
    const cupact_buffer *root = identity;
    return root->open_buffers || allocation_is_held(&root->owned, 1);
}

allocation buffer_allocation(const cupact_buffer *buffer) {
    cupact_buffer *root = buffer->root;
    if (root->whole_bytes < CUPACT_MIN_COUNTED_BYTES)
        return (allocation){};
    bool was_launched = root->was_launched || atomic_exchange(&root->was_launched, true);
    return (allocation){root, root->whole_bytes, is_held, was_launched};
}

cupact_buffer *buffer_root(const object *used) {
    return used && used->kind == &buffer_kind ? ((const cupact_buffer *)used)->root : nullptr;
}

void cupact_buffer_share(cupact_buffer *buffer) {
    if (buffer)
        buffer->root->is_shared = true;
}

bool cupact_buffer_is_shared(const cupact_buffer *buffer) {
    return buffer && buffer->root->is_shared;
}

cupact_status buffer_wrap(const cupact_array *array, void *holder, cupact_buffer **wrapped) {
    cupact_buffer *buffer = nullptr;
    TRY(cleanup_start());
    TRY(object_create(&buffer_kind, sizeof *buffer, &buffer));
    buffer->array = *array;
    buffer->array.buffer = buffer;
    buffer->array.owner = (cupact_owner){};
    buffer->base.owner = array->owner;
    buffer->has_owner = array->owner.release;
    if ((buffer->root = buffer_root(holder))) {
        const cupact_buffer *source = holder;
        buffer->has_owner |= source->has_owner;
        buffer->base.parent = object_retain_weak(buffer->root);
        if (source != buffer->root && !source->base.owner.release)
            holder = source->holder;
    } else {
        buffer->root = buffer;
        buffer->owned = array->owner.release ? owner_allocation(array) : (allocation){};
        buffer->whole_bytes = MAX(array->bytes, array->owned_bytes);
    }
    buffer->root->open_buffers++;
    buffer->holder = holder ? object_use_again(holder) : nullptr;
    *wrapped = buffer;
    return CUPACT_OK;
}

static cupact_status give_memory(cupact_buffer *buffer, const device *gpu) {
    size_t total = buffer->array.memory == CUPACT_MEMORY_PINNED
                       ? (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE)
                       : gpu->total_bytes;
    if (buffer->array.bytes > total)
        return FAIL(CUPACT_ERROR_NO_MEMORY, "out of memory: there are only %zu in all", total);
    return retry_with_more_memory(allocate, buffer);
}

cupact_status cupact_buffer_create(int device_index, cupact_memory memory, size_t bytes,
                                   cupact_buffer **created) {
    TRY_NOT_NULL(created);
    if (memory != CUPACT_MEMORY_DEVICE && memory != CUPACT_MEMORY_PINNED)
        return FAIL(CUPACT_ERROR_INVALID, "a new buffer is in device or pinned memory");
    TRY_SCOPE(scope_open_on_number, device_index);
    cleanup_keep_pace();
    SCOPED(cupact_buffer, buffer);
    cupact_array array = {.bytes = bytes, .memory = memory, .device = scope.gpu->index};
    TRY(buffer_wrap(&array, nullptr, &buffer));
    TRY_DOING(bytes ? give_memory(buffer, scope.gpu) : CUPACT_OK, "allocating %zu bytes", bytes);
    HAND_OVER(buffer, created);
    return CUPACT_OK;
}

cupact_status cupact_buffer_adopt(const cupact_array *array, cupact_buffer **adopted) {
    TRY_NOT_NULL(array);
    TRY_NOT_NULL(adopted);
    cupact_buffer *holder = array->buffer;
    if (!holder)
        return buffer_wrap(array, nullptr, adopted);
    TRY_USE(holder);
    return buffer_wrap(array, holder, adopted);
}

const cupact_array *cupact_buffer_array(const cupact_buffer *buffer) {
    return buffer ? &buffer->array : nullptr;
}
