/* Locks for state that distinct objects share and that the driver does not lock (OBJ-1).
 *
 * One is held across driver calls, and those can wait for a host function. That needs the host
 * lock, so a thread takes a graph lock only after it has given the host lock up, and runs no user
 * code under it. No thread holds two, so two threads cannot each wait for the other's. */
#pragma once

#include "device.h"
#include "object.h"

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

/* One thread's request for the lock of a family or of a capture. */
typedef struct claim {
    driver_graph *member;
    unsigned long long capture_id; /* If there is no member. */
    struct claim *earlier;
    job *delegated; /* Disposals of relatives, whose handles this thread destroys. */
} claim;

/* If `joining` is not NULL, its family first becomes one with the member's, for good. */
void claim_begin(claim *request, driver_graph *joining);
void claim_end(claim *request);

/* Each lasts until the end of its scope. */
#define CLAIM_CAPTURE(id)                                                                          \
    ON_EXIT(claim_end) claim turn = {.capture_id = (id)};                                          \
    claim_begin(&turn, NULL)
#define CLAIM_FAMILIES(first, second)                                                              \
    ON_EXIT(claim_end) claim turn = {.member = (first)};                                           \
    claim_begin(&turn, second)
#define CLAIM_FAMILY(only) CLAIM_FAMILIES(only, NULL)
