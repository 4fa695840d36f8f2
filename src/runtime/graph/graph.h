/* Graphs, captures and executables, and the parameters of their nodes. */
#pragma once

#include "stream/stream.h"

/* ---- graph_lock.c: locks for state that objects share and that the driver does not lock ---- */

/* The driver's graph or executable. It has references and no uses.
 *
 * Graphs that are copies of one another form a family with their executables, and share one lock.
 * The driver links each copy to its source, and crashes if one is destroyed during a call on the
 * source or on a sibling. A family is a tree through `base.parent`, and its root stands for it. */
typedef struct driver_graph {
    object base;
    device *gpu;
    CUgraph graph;
    CUgraphExec executable;
    size_t roots_joined;
} driver_graph;
/* Makes one with no handle yet, in the family of `relative`, or in its own for NULL. */
cupact_status driver_graph_create(device *gpu, driver_graph *relative, driver_graph **created);

/* One thread's request for the lock of a family or of a capture (OBJ-1).
 *
 * The lock is held across driver calls, and those can wait for a host function, which needs the
 * host lock. So a thread takes it only in a driver scope, and runs no user code under it. No thread
 * holds two, so two threads cannot each wait for the other's. */
typedef struct graph_lock {
    driver_graph *member;
    unsigned long long capture_id; /* If there is no member. */
    struct graph_lock *earlier;
    job *delegated; /* Disposals of relatives, whose handles this thread destroys. */
} graph_lock;

/* If `joining` is not NULL, its family first becomes one with the member's, for good. */
void graph_lock_acquire(graph_lock *request, driver_graph *joining);
void graph_lock_release(graph_lock *request);

/* Each holds the lock until the end of the block. */
#define LOCK_CAPTURE(id)                                                                           \
    ON_EXIT(graph_lock_release) graph_lock held = {.capture_id = (id)};                            \
    graph_lock_acquire(&held, nullptr)
#define LOCK_FAMILIES(first, second)                                                               \
    ON_EXIT(graph_lock_release) graph_lock held = {.member = (first)};                             \
    graph_lock_acquire(&held, second)
#define LOCK_FAMILY(only) LOCK_FAMILIES(only, nullptr)

/* ---- node_params.c: a node's work, with all that it needs ---- */

typedef struct node_params {
    object base;
    prepared_work work;
    cupact_host_fn function;
    void *data;
    atomic_bool was_charged; /* A launch has entered its memory in the ledger. */
    keepalive keeps;
    kept items[];
} node_params;

/* `edited` is what this replaces, or NULL. It needs a scope that is bound to `gpu`. For a child, it
 * makes room for `work->count` items, which the caller adds. */
cupact_status node_params_create(const cupact_work *work, const node_params *edited, device *gpu,
                                 node_params **created);
/* Takes over the work's owners. Call it once nothing can fail any more. */
void node_params_commit(node_params *params);
/* Has `keeper` take over a use of the parameters. */
void node_params_keep(node_params *params, keepalive *keeper);
/* Counts the large allocations of parameters that were never launched, their children's too. With
 * `launch`, which has room for them, it also adds them there, once and for all. */
size_t node_params_charge(node_params *params, keepalive *launch);
/* Whether both launch the same function. */
bool node_params_have_same_code(const node_params *first, const node_params *second);
/* Writes them to a node of a graph. */
cupact_status node_params_apply(const node_params *params, CUgraphNode node);
/* Runs a host function once, on a stream that is not capturing. It commits the parameters. */
cupact_status node_params_enqueue_host(node_params *params, CUstream stream);

/* ---- node_set.c: a driver's graph, with the parameters that each of our nodes has now ---- */

typedef struct node {
    table_key key;
    CUgraphNode handle;
    node_params *params;       /* In use. */
    CUuserObject attachment;   /* While its capture is open. */
    const node_params *staged; /* In an executable: what the edits being prepared have given it. */
    uint64_t launches_before;  /* In an executable: its count of launches when `params` came. */
} node;

typedef struct node_set {
    driver_graph *source;
    table table;
    bool has_priorities;
} node_set;

#define EMPTY_NODE_SET ((node_set){.table.row_bytes = sizeof(node)})
#define SCOPED_NODES(name) ON_EXIT(nodes_release) node_set name = EMPTY_NODE_SET

cupact_status nodes_find(const node_set *set, cupact_node id, node **found);
/* The table must have room. */
node *nodes_append(node_set *set, CUgraphNode handle, node_params *params);
/* Each fills the empty set `copy` with the same parameters. That needs its release also after a
 * failure. The first shares the driver's graph. The second clones it, under its family's lock. */
cupact_status nodes_share(const node_set *set, node_set *copy);
cupact_status nodes_clone(const node_set *set, node_set *copy);
void nodes_swap(node_set *first, node_set *second);
cupact_status nodes_traverse(const node_set *set, const traversal *walk);
/* Leaves the set empty. It makes no driver call. */
void nodes_release(node_set *set);

/* ---- capture.c: stream capture, ours or another library's ---- */

struct cupact_graph {
    object base;
    device *gpu;
    node_set nodes;
    /* These are set while its capture is open. The capture's lock then guards `nodes`. */
    cupact_stream *origin;
    unsigned long long capture_id;
    cupact_graph *next_open;
};

/* These two need a scope that is bound to the stream's device. If the first fails with `origin`
 * set, the capture still needs its end. */
cupact_status capture_begin(cupact_graph *graph, cupact_stream *stream);
/* Has the stream's capture keep the parameters. Unless their work `was_issued`, it issues that. */
cupact_status capture_add(cupact_stream *stream, node_params *params, bool was_issued);
/* It leaves the capture open only if the driver does. */
cupact_status capture_end(cupact_graph *graph);

/* ---- graph.c ---- */

cupact_status graph_check_finished(const cupact_graph *graph);
#define TRY_USE_GRAPH(graph)                                                                       \
    TRY_USE_EXCLUSIVELY(graph);                                                                    \
    TRY(graph_check_finished(graph))
