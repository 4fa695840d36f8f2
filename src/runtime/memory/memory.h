/* Arrays, their owners, and buffers. */
#pragma once

#include "driver/driver.h"

/* ---- array.c: descriptions of memory ---- */

constexpr int ARRAY_WRITTEN = 1;
constexpr int ARRAY_ON_DEVICE = 2;
constexpr int ARRAY_MAY_BE_STRIDED = 4;

static inline bool array_is_kept(const cupact_array *array) {
    return array->buffer || array->owner.release;
}

/* Checks what `needs` says. With ARRAY_ON_DEVICE, `device` must be able to reach the array. */
cupact_status array_check(const cupact_array *array, int device, unsigned needs);

/* ---- owner.c: what the runtime can learn of an owner, and of the memory that it keeps ---- */

/* All the memory that keeping an array keeps: a view holds on to more than its own bytes. */
typedef struct allocation {
    const void *identity;
    size_t bytes; /* 0 if it is too small to count. */
    /* Given `identity` and the runtime's references to it. NULL if nobody can tell. */
    bool (*is_held)(const void *identity, size_t references);
    bool was_launched; /* It is known to be no new memory. */
} allocation;

static inline bool allocation_is_held(const allocation *memory, size_t references) {
    return memory->is_held && memory->is_held(memory->identity, references);
}

extern _Atomic(const cupact_owner_hooks *) owner_hooks;
/* For an array that has no buffer. */
allocation owner_allocation(const cupact_array *array);
/* It runs inside the host. */
void owner_release(cupact_owner owner);

/* ---- pool.c: where the memory of buffers comes from ---- */

typedef struct pool_block {
    void *address;
    size_t bytes; /* At least as many as were asked for. */
    struct pool *source;
    struct pool_block *next;
} pool_block;

/* It needs a relaxed scope that is bound to `gpu`. Any stream may use the memory at once. */
cupact_status pool_allocate(device *gpu, cupact_memory memory, size_t bytes, pool_block **made);
/* For the cleanup thread, once no work uses the block. It never waits for the GPU. */
cupact_status pool_free(pool_block *block);
/* These two may wait for the device. One returns all that its pools have cached, and the other
 * any cache that has outgrown its limit. */
cupact_status pool_trim(device *gpu);
cupact_status pool_trim_excess(device *gpu);

/* Runs `attempt`, and again after freeing what can be freed if it ran out of memory. Freeing needs
 * the folders above, so trim.c sets this as the library loads. */
extern cupact_status (*retry_with_more_memory)(cupact_status (*attempt)(void *data), void *data);

/* ---- buffer.c ---- */

struct cupact_buffer {
    object base;
    cupact_array array;
    pool_block *block; /* NULL unless the memory is its own. */
    object *holder;    /* In use. It keeps the memory. */
    cupact_buffer *root;
    bool has_owner; /* It has one, or a buffer that it holds has. */
    /* The rest counts only in a root. */
    allocation owned; /* What its owner keeps. */
    size_t whole_bytes;
    atomic_size_t open_buffers; /* Itself and its views. */
    atomic_bool was_launched, is_in_graphs, is_shared;
};

/* Makes a buffer of memory that `holder` keeps: an object in use, or NULL. */
cupact_status buffer_wrap(const cupact_array *array, void *holder, cupact_buffer **wrapped);
/* For work that will keep the buffer, which is in use. */
allocation buffer_allocation(const cupact_buffer *buffer);
/* NULL unless the object, which is NULL or in use, is a buffer. */
cupact_buffer *buffer_root(const object *used);
