/* A sorted array. A removed row stays in place until half of all rows are removed. */
#include "core.h"

static table_key *row_at(const table *all, size_t index) {
    return (table_key *)(all->rows + index * all->row_bytes);
}

size_t table_count(const table *all) {
    return all->used - all->removed;
}

cupact_status table_reserve(table *all, size_t more) {
    if (all->used + more <= all->capacity)
        return CUPACT_OK;
    size_t capacity = all->used * 2 + more;
    char *grown = reallocarray(all->rows, capacity, all->row_bytes);
    if (!grown)
        return OUT_OF_HOST_MEMORY();
    all->rows = grown;
    all->capacity = capacity;
    return CUPACT_OK;
}

void *table_append(table *all, const void *row) {
    /* REG-4: one count for all tables, so that a stale or foreign number matches nothing. */
    static _Atomic uint64_t last_id;
    assert(all->used < all->capacity);
    table_key *added = memcpy(row_at(all, all->used++), row, all->row_bytes);
    if (!added->id)
        added->id = ++last_id;
    return added;
}

static size_t count_up_to(const table *all, uint64_t id) {
    /* Numbers that were given out in a row need no search. */
    uint64_t guess = all->used ? id - row_at(all, 0)->id : 0;
    if (guess < all->used && row_at(all, guess)->id == id)
        return guess + 1;
    size_t low = 0;
    for (size_t high = all->used; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (row_at(all, middle)->id <= id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void *first_from(const table *all, char *row) {
    for (; row != (char *)row_at(all, all->used); row += all->row_bytes)
        if (!((table_key *)row)->removed)
            return row;
    return nullptr;
}

void *table_find(const table *all, uint64_t id) {
    size_t count = count_up_to(all, id);
    table_key *last = count ? row_at(all, count - 1) : nullptr;
    return last && last->id == id && !last->removed ? last : nullptr;
}

void *table_after(const table *all, uint64_t id) {
    return all->used ? first_from(all, (char *)row_at(all, count_up_to(all, id))) : nullptr;
}

void *table_next(const table *all, const void *row) {
    return all->used ? first_from(all, row ? (char *)row + all->row_bytes : all->rows) : nullptr;
}

void table_remove(table *all, void *row) {
    ((table_key *)row)->removed = true;
    if (++all->removed <= all->used / 2)
        return;
    size_t kept = 0;
    for (size_t index = 0; index < all->used; index++)
        if (!row_at(all, index)->removed)
            memmove(row_at(all, kept++), row_at(all, index), all->row_bytes);
    all->used = kept;
    all->removed = 0;
}
