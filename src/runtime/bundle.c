#include "bundle.h"

#include "process.h"

static size_t place_count(const cupact_work *work) {
    switch (work->kind) {
    case CUPACT_WORK_KERNEL:
        return work->args ? work->count : 0;
    case CUPACT_WORK_COPY:
        return 2;
    case CUPACT_WORK_FILL:
        return 1;
    default:
        return 0;
    }
}

static const cupact_array *array_at(const cupact_work *work, size_t place) {
    if (work->kind != CUPACT_WORK_KERNEL)
        return place == 0 ? work->to : work->from;
    return work->args[place].kind == CUPACT_ARG_ARRAY ? work->args[place].as.array : NULL;
}

const cupact_array *work_next_kept(const cupact_work *work, size_t *cursor) {
    for (size_t count = place_count(work); *cursor < count;) {
        const cupact_array *array = array_at(work, (*cursor)++);
        if (array && (array->buffer || array->owner.release))
            return array;
    }
    return NULL;
}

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
    for (size_t i = 0; i < owners->count && gate_is_open(); i++)
        if (owners->items[i].owner.release)
            owners->items[i].owner.release(owners->items[i].owner.data);
}
