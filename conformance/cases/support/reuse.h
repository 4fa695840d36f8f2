/* Shows whether a library has freed a buffer of its own. A caching pool frees with no driver call,
 * so the only sign is that a new buffer gets the memory. */
#pragma once

#include "case.h"

enum {
    TRACKED_BYTES = 1 << 16
};

typedef struct tracked {
    conform_object *buffer;
    void *address;
    conform_memory memory;
    bool needs_trim; /* The library reuses memory only after a trim. */
} tracked;

/* Makes a buffer, once a control has shown that the library reuses such a buffer's memory. This
 * and the next two may wait for the whole GPU. */
tracked tracked_new(conform_memory memory);
/* Lets cleanup catch up, allocates again, and tells whether a new buffer has the memory. */
bool tracked_is_reused(const tracked *subject);
/* The same, but tries until patience runs out. */
bool tracked_comes_back(const tracked *subject);
