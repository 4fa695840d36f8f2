/* A driver graph, with the version that each of our nodes has now. The table keeps the versions, so
 * the driver's graph needs no user objects for them. */
#pragma once

#include "claim.h"
#include "table.h"
#include "version.h"

typedef struct node {
    entry entry;
    CUgraphNode handle;
    version *work;            /* In use. */
    CUuserObject attachment;  /* While its capture is open. */
    const version *staged;    /* In an executable: what the batch being prepared has given it. */
    uint64_t launches_before; /* In an executable: its count of launches when `work` came. */
} node;

typedef struct node_set {
    driver_graph *source;
    table table;
    bool has_priorities;
} node_set;

#define EMPTY_NODE_SET ((node_set){.table.entry_bytes = sizeof(node)})

cupact_status nodes_find(const node_set *set, cupact_node id, node **found);
/* The table must have room. */
node *nodes_append(node_set *set, CUgraphNode handle, version *work);
/* Each fills the empty set `copy` with the same versions, and that needs its release also after a
 * failure. The first shares the driver's graph. The second clones it, and needs the claim. */
cupact_status nodes_share(const node_set *set, node_set *copy);
cupact_status nodes_clone(const node_set *set, node_set *copy);
void nodes_swap(node_set *first, node_set *second);
cupact_status nodes_traverse(const node_set *set, const traversal *walk);
/* Leaves the set empty. It makes no driver call. */
void nodes_release(node_set *set);

#define SCOPED_NODES(name) ON_EXIT(nodes_release) node_set name = EMPTY_NODE_SET
