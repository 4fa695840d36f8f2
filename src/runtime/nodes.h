/* A driver graph, with the version that each of our nodes has now. */
#pragma once

#include "table.h"
#include "version.h"

typedef struct node {
    entry entry;
    CUgraphNode handle;
    version *work; /* In use. */
    CUuserObject attachment;
    uint64_t launches_before; /* In an executable: its count of launches when `work` came. */
} node;

typedef struct node_set {
    CUgraph handle;
    table table;
    bool has_priorities;
} node_set;

#define EMPTY_NODE_SET ((node_set){.table.entry_bytes = sizeof(node)})

cupact_status nodes_find(const node_set *set, cupact_node id, node **found);
/* The table must have room. */
node *nodes_append(node_set *set, CUgraphNode handle, version *work, CUuserObject attachment);

/* These need a door. `copy` starts empty, and needs destroying also after a failure. */
cupact_status nodes_clone(const node_set *set, node_set *copy);
/* Leaves the set empty, and this thread's message alone. */
CUresult nodes_destroy(node_set *set);
