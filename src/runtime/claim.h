/* Turns at driver state that distinct objects share and the driver does not lock (OBJ-1). A claim
 * is held across driver calls, so it is taken only behind a door, and never inside another. */
#pragma once

#include "device.h"
#include "object.h"

/* Graphs that are copies of one another, with their executables. The driver links each copy to its
 * source, and crashes if one is destroyed during a call on the source or on a sibling. */
typedef struct family family;
cupact_status family_create(family **created);

/* The driver's graph or executable. Its creator gets a use of it, and the last use has it destroyed
 * under the family's claim. */
typedef struct relative {
    object base;
    device *gpu;
    family *family;
    CUgraph graph;
    CUgraphExec executable;
    job destruction;
    CUresult destroyed;
} relative;
cupact_status relative_create(device *gpu, family *relatives, relative **created);

typedef struct claim {
    unsigned long long capture_id; /* If there is no family. */
    family *family;
    struct claim *next;
    job *left_to_us; /* Destructions, which its holder runs before it ends the claim. */
} claim;

/* If `joining` is not NULL, it first becomes one family with the claim's, for good. */
void claim_begin(claim *turn, family *joining);
void claim_end(claim *turn);

/* Each lasts until the end of its scope. */
#define CLAIM_CAPTURE(id)                                                                          \
    ON_EXIT(claim_end) claim turn = {.capture_id = (id)};                                          \
    claim_begin(&turn, NULL)
#define CLAIM_FAMILIES(first, second)                                                              \
    ON_EXIT(claim_end) claim turn = {.family = (first)};                                           \
    claim_begin(&turn, second)
#define CLAIM_FAMILY(only) CLAIM_FAMILIES(only, NULL)
