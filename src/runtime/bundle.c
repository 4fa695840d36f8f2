#include "bundle.h"

#include "cleanup.h"
#include "process.h"

size_t work_kept_count(const cupact_work *work) {
    size_t count = 0;
    for (size_t cursor = 0; work_next_kept(work, &cursor);)
        count++;
    return count;
}

cupact_status bundle_add_arrays(bundle *all, const cupact_work *work) {
    const cupact_array *array = NULL;
    for (size_t cursor = 0; (array = work_next_kept(work, &cursor));) {
        if (array->buffer)
            TRY(object_use(array->buffer));
        bundle_add(all, array->buffer, array->owner);
    }
    return CUPACT_OK;
}

void bundle_end_uses(bundle *all) {
    for (size_t i = 0; i < all->count; i++)
        object_end_use(all->items[i].used);
}

void bundle_release_owners(void *all) {
    const bundle *owners = all;
    for (size_t i = 0; i < owners->count && gate_is_open(); i++) {
        if (owners->items[i].owner.release)
            owners->items[i].owner.release(owners->items[i].owner.data);
        cleanup_note_step();
    }
}
