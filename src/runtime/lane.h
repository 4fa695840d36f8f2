/* Keeps bundles until the GPU has passed them. A stream has a lane, and so has an executable. The
 * launching thread records a fence; the cleanup thread polls it, and touches no user's stream. */
#pragma once

#include <pthread.h>

#include "device.h"
#include "ledger.h"

typedef struct lane lane;

typedef enum fence_state {
    FENCE_RECORDING,
    FENCE_RECORDED,
    FENCE_WITHOUT_EVENT
} fence_state;

typedef struct fence {
    job finalizer;
    struct fence *next;
    lane *lane;
    CUevent event;
    _Atomic fence_state state;
    bool query_failed;
    unsigned long long stream_id;
    size_t charge; /* Its part of the ledger's bytes. */
    size_t capacity;
    bundle bundle;
} fence;

struct lane {
    job poll;
    object *parent; /* In use while a fence is pending. */
    device *gpu;
    _Atomic(fence *) at_hand; /* A spare that is taken without the lock, and put there under it. */
    /* A leaf, for the fields below. Held across a driver call, it would make one thread's launch
     * wait for another's (LAUNCH-4). */
    pthread_mutex_t lock;
    fence *oldest, *newest, *spare;
    ledger ledger;
};

void lane_init(lane *queue, object *parent, device *gpu);

/* The rest need a door bound to the lane's device. */
cupact_status lane_destroy(lane *queue);
/* Waits for earlier work, if this would add to more than CUPACT_MAX_KEPT_BYTES. */
void lane_make_room(lane *queue, const cupact_work *work);
/* Gives a fence with an empty bundle that has room for `count`. */
cupact_status fence_take(lane *queue, size_t count, fence **taken);
/* Undoes fence_take(): it ends the bundle's uses, and leaves its owners to the caller. */
void fence_cancel(fence *mark);
/* Keeps the bundle until the work now on `stream` has ended; with NULL, until the lane's earlier
 * fences are passed. The arrays of `work`, unless NULL, count as kept until then. */
void fence_commit(fence *mark, const cupact_stream *stream, const cupact_work *work);
