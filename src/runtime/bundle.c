#include "bundle.h"

#include "buffer.h"

size_t work_kept_count(const cupact_work *work) {
    size_t count = 0;
    for (size_t cursor = 0; work_next_kept(work, &cursor);)
        count++;
    return count;
}

cupact_status bundle_add_arrays(bundle *all, const cupact_work *work) {
    const cupact_array *array = NULL;
    for (size_t cursor = 0; (array = work_next_kept(work, &cursor));) {
        cupact_buffer *buffer = array->buffer;
        if (buffer) {
            TRY(object_use(buffer));
            all->leads_to_finalizers |= buffer_has_owner(buffer);
        }
        bundle_add(all, (kept){(object *)buffer, array->owner,
                               buffer ? buffer_allocation(buffer) : owner_allocation(array)});
    }
    return CUPACT_OK;
}

void bundle_end_uses(bundle *all) {
    for (size_t i = 0; i < all->count; i++)
        object_end_use(all->items[i].used);
}

void bundle_release_owners(void *all) {
    const bundle *owners = all;
    for (size_t i = 0; i < owners->count; i++)
        owner_release(owners->items[i].owner);
}
