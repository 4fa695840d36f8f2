/* Keeps bundles until the GPU has passed them. A stream has a lane, and so has an executable. */
#pragma once

#include <pthread.h>

#include "ledger.h"

typedef struct lane lane;

typedef enum fence_state {
    FENCE_RECORDED,
    FENCE_WITHOUT_EVENT,
    FENCE_UNPROVEN
} fence_state;

typedef struct fence {
    struct fence *next;
    lane *lane;
    CUevent event;
    fence_state state;
    bool query_failed;
    unsigned long long stream_id;
    uint64_t number;       /* Its place in the lane, from 1. */
    uint64_t covers;       /* The fences up to this number were recorded before it. */
    uint64_t device_waits; /* If unproven: how many waits for the device had begun by then. */
    size_t capacity;
    bundle bundle;
} fence;

struct lane {
    job link;       /* In the list of busy lanes. */
    object *parent; /* In use while a fence is pending. */
    device *gpu;
    bool runs_graphs;
    _Atomic uint64_t added;
    /* A leaf, for the fields below. Held across a driver call, it would make one thread's launch
     * wait for another's (LAUNCH-4). */
    pthread_mutex_t lock;
    fence *oldest, *newest, *spare;
};

void lane_init(lane *queue, object *parent, device *gpu);
/* Ends a call that has waited for the GPU, once its door is closed. If the wait succeeded, this
 * releases what finished work has kept. It gives the same status back. */
cupact_status lanes_release_after(cupact_status waited);

/* The rest need a door bound to the lane's device. */
cupact_status lane_destroy(lane *queue);
/* Gives a fence with an empty bundle that has room for `count`. */
cupact_status fence_take(lane *queue, size_t count, fence **taken);
/* Waits for earlier work on the device, while the ledger has no room for the bundle. */
cupact_status fence_make_room(const fence *mark);
/* Undoes fence_take(): it ends the bundle's uses, and leaves its owners to the caller. */
void fence_cancel(fence *mark);
/* Marks the work now on the stream. */
void fence_record(fence *mark, const cupact_stream *stream);
/* Keeps the bundle until the marked work has ended; with none, until earlier fences are passed. */
void fence_commit(fence *mark);
/* Makes a stream wait for the unfinished work that keeps a buffer's memory. */
cupact_status lanes_wait_for(const cupact_buffer *buffer, const cupact_stream *stream);
