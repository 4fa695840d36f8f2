/* Where the memory of buffers comes from. */
#pragma once

#include "device.h"

typedef struct pool_block {
    void *address;
    size_t bytes; /* At least as many as were asked for. */
    struct pool *source;
    struct pool_block *next;
} pool_block;

/* Call it behind a relaxed door that is bound to `gpu`. Any stream may use the memory at once. */
cupact_status pool_allocate(device *gpu, cupact_memory memory, size_t bytes, pool_block **made);
/* For the cleanup thread, once no work uses the block. It never waits for the GPU. */
cupact_status pool_free(pool_block *block);
/* These two may wait for the device. One returns all that its pools have cached, and the other
 * any cache that has outgrown its limit. */
cupact_status pool_trim(device *gpu);
cupact_status pool_trim_excess(device *gpu);
