/* A set of address ranges that do not overlap. A handle is a range of one byte. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The first member of whatever is kept in a set. */
typedef struct span {
    uintptr_t start, end;
} span;

typedef struct span_set {
    void *root;
} span_set;

static inline span point(uintptr_t handle) {
    return (span){handle, handle + 1};
}

/* Any item that overlaps `range`, or NULL. */
void *spans_overlap(const span_set *set, span range);
/* Nothing in the set may overlap the item. */
void spans_add(span_set *set, void *item);
void spans_remove(span_set *set, void *item);
/* Removes and returns any item that overlaps `range`. */
void *spans_take(span_set *set, span range);

static inline void *spans_find(const span_set *set, uintptr_t address) {
    return spans_overlap(set, point(address));
}

/* Folds a value into a hash, which is never so large that point() wraps. */
static inline uintptr_t mix(uintptr_t hash, uintptr_t value) {
    hash = (hash ^ value ^ value >> 32) * 0x9E3779B97F4A7C15;
    return (hash ^ hash >> 29) >> 1;
}

static inline uintptr_t mix_text(uintptr_t hash, const char *text) {
    for (; *text; text++)
        hash = mix(hash, (unsigned char)*text);
    return hash;
}
