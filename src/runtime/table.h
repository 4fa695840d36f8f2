/* Entries in the order of their numbers, which are never reused. Its user synchronizes it. */
#pragma once

#include "cupact.h"

/* Each entry starts with this. */
typedef struct entry {
    uint64_t id;
    bool removed;
} entry;

typedef struct table {
    size_t entry_bytes;
    char *entries;
    size_t used, removed, capacity;
} table;

/* Makes room, so that appending cannot fail. */
cupact_status table_reserve(table *all, size_t more);
/* Copies an entry in. With an `id` of 0 it gets a new number. Pointers to entries last until the
 * next reserve or remove. */
void *table_append(table *all, const void *item);
void *table_find(const table *all, uint64_t id);
void table_remove(table *all, void *item);
/* The first entry with a greater number, or NULL. */
void *table_after(const table *all, uint64_t id);
/* The next entry, or the first for NULL. */
void *table_next(const table *all, const void *item);

static inline size_t table_count(const table *all) {
    return all->used - all->removed;
}
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `item`
#define FOR_EACH(type, item, all) for (type *item = NULL; (item = table_next(all, item));)
