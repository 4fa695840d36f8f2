/* One valid call of each public operation, for tests that put them all through the same trial. */
#pragma once

#include "test.h"

/* All that an operation may use or make. */
extern struct world {
    cupact_library *library;
    cupact_kernel *kernel, *unlaunched;
    cupact_stream *stream, *side;
    cupact_event *event;
    cupact_buffer *buffer, *result;
    cupact_graph *graph, *child, *joined, *capture;
    cupact_executable *executable, *updated;
    void *made;
    cupact_stream *foreign; /* Only its handle is used. */
} the;
extern cupact_listener listener;
extern cupact_node nodes[2];
/* A launch of the graph or of either executable adds 3 to this. */
extern cupact_array result;
/* Of the owners that the operations pass. */
extern atomic_int releases;

typedef struct operation {
    const char *name;
    int owners;
    cupact_status (*call)(void);
} operation;

/* The first kind needs nothing; the second, set_up(). */
extern const operation first_uses[], later_uses[];
extern const size_t first_use_count, later_use_count;
void set_up(void);
int hear_nothing(void *unused, const cupact_notice *notice);
