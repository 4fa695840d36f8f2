/* What one piece of work keeps alive. */
#pragma once

#include "array.h"
#include "object.h"
#include "owner.h"

typedef struct kept {
    object *used;
    cupact_owner owner;
    allocation memory;
} kept;

/* Whoever adds to it has made room in `items`. */
typedef struct bundle {
    kept *items;
    size_t count;
    bool has_owners;
    bool leads_to_finalizers; /* It has owners, or uses something that has. */
    bool has_large_memory;    /* Some of it counts in the ledger. */
} bundle;

/* Takes over a use of `used`, which may be NULL. */
static inline void bundle_add(bundle *all, kept item) {
    all->items[all->count++] = item;
    all->has_owners |= item.owner.release != NULL;
    all->leads_to_finalizers |= item.owner.release != NULL;
    all->has_large_memory |= item.memory.bytes != 0;
}

/* Keeps each array of the work. After a failure, the uses begun so far still need their end. */
cupact_status bundle_add_arrays(bundle *all, const cupact_work *work);
void bundle_end_uses(bundle *all);
/* A finalizer. Run it only if the call that brought the owners succeeded. */
void bundle_release_owners(void *all);

/* Steps through the arrays that the work keeps: begin with `*cursor` 0, and stop at NULL. */
static inline const cupact_array *work_next_kept(const cupact_work *work, size_t *cursor) {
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
size_t work_kept_count(const cupact_work *work);
