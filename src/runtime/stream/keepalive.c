/* Work in flight and the nodes of graphs keep their arrays in the same way: by a use of each
 * buffer, and by holding each owner back until they are done. */
#include "stream.h"

/* Work has a place for each argument of a kernel, or for a target and a source. */
static size_t count_places(const cupact_work *work) {
    if (work->kind == CUPACT_WORK_KERNEL)
        return work->args ? work->count : 0;
    return work->kind == CUPACT_WORK_COPY ? 2 : work->kind == CUPACT_WORK_FILL;
}

/* NULL unless that place has an array to keep. */
static const cupact_array *kept_at(const cupact_work *work, size_t place) {
    const cupact_array *array = nullptr;
    if (work->kind != CUPACT_WORK_KERNEL)
        array = place ? work->from : work->to;
    else if (work->args[place].kind == CUPACT_ARG_ARRAY ||
             work->args[place].kind == CUPACT_ARG_KEPT)
        array = work->args[place].as.array;
    return array && array_is_kept(array) ? array : nullptr;
}

size_t keepalive_count_arrays(const cupact_work *work) {
    size_t count = 0;
    for (size_t place = count_places(work); place-- > 0;)
        count += kept_at(work, place) != nullptr;
    return count;
}

void keepalive_add(keepalive *all, kept item) {
    all->items[all->count++] = item;
    all->leads_to_finalizers |= item.owner.release != nullptr;
    all->has_large_memory |= item.memory.bytes != 0;
}

cupact_status keepalive_add_arrays(keepalive *all, const cupact_work *work) {
    for (size_t place = 0, count = count_places(work); place < count; place++) {
        const cupact_array *array = kept_at(work, place);
        if (!array)
            continue;
        cupact_buffer *buffer = array->buffer;
        if (buffer) {
            TRY(object_use(buffer));
            all->leads_to_finalizers |= buffer->has_owner;
        }
        keepalive_add(all, (kept){(object *)buffer, array->owner,
                                  buffer ? buffer_allocation(buffer) : owner_allocation(array)});
    }
    return CUPACT_OK;
}

void keepalive_end_uses(keepalive *all) {
    for (size_t i = 0; i < all->count; i++)
        object_end_use(all->items[i].used);
}

void keepalive_release_owners(void *all) {
    const keepalive *owners = all;
    for (size_t i = 0; i < owners->count; i++)
        owner_release(owners->items[i].owner);
}
