/* Work in flight and the nodes of graphs keep their arrays in the same way: by a use of each
 * buffer, and by holding each owner back until they are done. */
#include "stream.h"

/* Steps through the arrays that the work keeps. Begin with `*cursor` at 0, and stop at NULL. */
static const cupact_array *next_kept(const cupact_work *work, size_t *cursor) {
    bool is_kernel = work->kind == CUPACT_WORK_KERNEL && work->args;
    size_t count = is_kernel                        ? work->count
                   : work->kind == CUPACT_WORK_COPY ? 2
                                                    : work->kind == CUPACT_WORK_FILL;
    while (*cursor < count) {
        size_t place = (*cursor)++;
        if (is_kernel && work->args[place].kind != CUPACT_ARG_ARRAY &&
            work->args[place].kind != CUPACT_ARG_KEPT)
            continue;
        const cupact_array *array = is_kernel ? work->args[place].as.array
                                    : place   ? work->from
                                              : work->to;
        if (array && array_is_kept(array))
            return array;
    }
    return NULL;
}

size_t keepalive_count_arrays(const cupact_work *work) {
    size_t count = 0;
    for (size_t cursor = 0; next_kept(work, &cursor);)
        count++;
    return count;
}

void keepalive_add(keepalive *all, kept item) {
    all->items[all->count++] = item;
    all->has_owners |= item.owner.release != NULL;
    all->leads_to_finalizers |= item.owner.release != NULL;
    all->has_large_memory |= item.memory.bytes != 0;
}

cupact_status keepalive_add_arrays(keepalive *all, const cupact_work *work) {
    const cupact_array *array = NULL;
    for (size_t cursor = 0; (array = next_kept(work, &cursor));) {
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
