#pragma once

#include "nodes.h"

struct cupact_graph {
    object base;
    device *gpu;
    node_set nodes;
    /* While its capture is open. `nodes` is then guarded by the capture's claim. */
    cupact_stream *origin;
    unsigned long long capture_id;
    cupact_graph *next_open;
    cupact_status (*end_capture)(cupact_graph *self);
};

/* Makes one with no source. */
cupact_status graph_create_empty(device *gpu, cupact_graph **created);
cupact_status graph_check_finished(const cupact_graph *graph);

#define USE_GRAPH(graph)                                                                           \
    USE_EXCLUSIVELY(graph);                                                                        \
    TRY(graph_check_finished(graph))
