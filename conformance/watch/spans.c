#include "spans.h"

#include <search.h>

static int compare(const void *left, const void *right) {
    const span *a = left, *b = right;
    return a->end <= b->start ? -1 : b->end <= a->start;
}

void *spans_overlap(const span_set *set, span range) {
    void **found = (void **)tfind(&range, &set->root, compare);
    return found ? *found : nullptr;
}

void spans_add(span_set *set, void *item) {
    tsearch(item, &set->root, compare);
}

void spans_remove(span_set *set, void *item) {
    tdelete(item, &set->root, compare);
}

void *spans_take(span_set *set, span range) {
    void *item = spans_overlap(set, range);
    if (item)
        spans_remove(set, item);
    return item;
}
