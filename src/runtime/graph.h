#pragma once

#include "nodes.h"

struct cupact_graph {
    object base;
    device *gpu;
    family *family; /* Claimed for every driver call on `nodes`. */
    node_set nodes;
    /* While its capture is open. `nodes` is then guarded by the capture's claim. */
    cupact_stream *origin;
    unsigned long long capture_id;
    cupact_graph *next_open;
};

/* Makes one in `relatives`, or else in a family of its own and with a source that has no driver
 * graph yet. */
cupact_status graph_create_empty(device *gpu, family *relatives, cupact_graph **created);
cupact_status graph_check_finished(const cupact_graph *graph);

#define USE_GRAPH(graph)                                                                           \
    USE_EXCLUSIVELY(graph);                                                                        \
    TRY(graph_check_finished(graph))
