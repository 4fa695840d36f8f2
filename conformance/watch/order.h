/* Which work is ordered before which, by vector clocks. Where the watch cannot tell, it takes work
 * as ordered: that can hide a finding, but never makes one. */
#pragma once

#include "watch.h"

/* A place in a stream. Streams are known by slots, which they share when there are many. */
typedef struct moment {
    int slot;
    uint64_t tick;
} moment;

void order_start(void);
/* Whether the program has any stream but the legacy one. */
bool order_matters(void);
int order_slot(CUstream stream);
moment order_enqueue(int slot);
/* The host has seen the end of the slot's work, or with -1 of all work. */
void order_host_waited(int slot);
bool has_finished(moment work);
/* Whether work that is enqueued on the slot now runs after it. */
bool is_before(moment work, int slot);
