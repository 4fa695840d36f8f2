/* The memory that the driver has handed out, and the blocks that frameworks' pools cut from it. */
#pragma once

#include "launch.h"

typedef enum block_source {
    FROM_DRIVER,
    FROM_PYTORCH,
    FROM_CUPY,
} block_source;

constexpr int REMEMBERED_FIELDS = 6;

/* It outlives its memory for as long as a graph refers to it. */
typedef struct block {
    span range;
    block_source source;
    size_t references;
    bool holds_pool, made_in_capture;
    bool freed;
    bool excused; /* It lies in a pool that keeps it for graphs. */
    bool accused; /* It is known not to. */
    const stack *freed_at;
    uint64_t last_reported;             /* The replay. */
    uint32_t fields[REMEMBERED_FIELDS]; /* See work.c. */
    unsigned field_count;
    block_uses uses;
} block;

void blocks_start(void);
block *pool_block_at(uintptr_t address);
block *driver_block_at(uintptr_t address);
/* A quick test that most numbers fail. */
bool may_be_address(uintptr_t word);
block *block_retain(block *kept);
void block_release(block *kept);
/* Whether a graph that uses this freed block is sure to be wrong. It may let go of the lock. */
bool block_is_lost(block *freed);

void pool_allocated(block_source pool, span range);
void pool_freed(uintptr_t address, const void *caller);
/* pools.c: whether PyTorch keeps that address in a private pool. It takes the GIL. */
bool is_in_private_pool(uintptr_t address);
