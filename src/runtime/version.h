/* One version of a node's work, with all that it needs. It never changes once it is committed, so
 * graphs, clones and executables can share it (GRAPH-4). */
#pragma once

#include "bundle.h"
#include "task.h"

typedef struct version {
    object base;
    task task;
    cupact_host_fn function;
    void *data;
    atomic_bool was_charged; /* A launch has entered its memory in the ledger. */
    bundle bundle;
    kept items[];
} version;

/* `edited` is the version that this replaces, or NULL. It needs a door bound to `gpu`. For a
 * child, it makes room for `work->count` items, which the caller adds. */
cupact_status version_create(const cupact_work *work, const version *edited, device *gpu,
                             version **created);
/* Takes over the work's owners. Call it once nothing can fail any more. */
void version_commit(version *work);
/* Counts the large allocations of a version that has never been launched, its children's too.
 * With `launch`, which has room for them, it also adds them there, once and for all. */
size_t version_charge(version *work, bundle *launch);
/* Whether two versions of one node launch the same function. */
bool version_has_same_code(const version *first, const version *second);
/* Has a capture's graph, and every copy that the driver makes of it, keep the version. */
cupact_status version_attach(version *work, CUgraph graph, CUuserObject *attachment);
void version_detach(CUgraph graph, CUuserObject attachment);
/* Writes it to a node of a graph. */
cupact_status version_apply(const version *work, CUgraphNode node);
/* Runs a host function once on a stream that is not capturing. */
cupact_status version_enqueue_host(version *work, CUstream stream);
