/* LAUNCH-5: memory is freed and used again, while another stream's work on it is not ordered
 * before. A block remembers each stream's last use. When it is freed, the unfinished uses stay at
 * its address, and pass to the next block there. Each use of that block must come after them. */
#pragma once

#include "order.h"
#include "spans.h"

constexpr int MOST_USES = 4;

typedef struct stream_use {
    moment when; /* Its tick is 0 if the entry is empty. */
    CUstream stream;
    const char *what; /* The kernel or the call. */
    int argument;
    const stack *stack, *freed;
} stream_use;

typedef struct block_uses {
    stream_use own[MOST_USES];
    stream_use earlier[MOST_USES]; /* Of the blocks that had this memory before. */
} block_uses;

void launch_note_use(block_uses *uses, stream_use use, watched *call);
/* Forgets the uses that are ordered before the slot, or with -1 those that have finished. Returns
 * whether any is left. */
bool launch_keep_unordered(block_uses *uses, int slot);
void launch_note_free(span range, const block_uses *uses, const stack *freed);
/* With NULL for `uses`, nothing takes the memory's place. */
void launch_note_allocation(span range, block_uses *uses);
