/* Keeps bundles until the GPU has passed them. A stream has a lane, and so has an executable. The
 * launching thread records a fence; the cleanup thread polls it, and touches no user's stream. */
#pragma once

#include <pthread.h>

#include "bundle.h"
#include "device.h"

#define LARGE_ARRAYS_REMEMBERED 16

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
    unsigned long long stream_id;
    size_t charge; /* Its part of the lane's `kept_bytes`. */
    bool query_failed;
    size_t capacity;
    bundle bundle;
} fence;

struct lane {
    job poll;
    object *parent; /* In use while a fence is pending. */
    device *gpu;
    /* A leaf, for the fields below. Held across a driver call, it would make one thread's launch
     * wait for another's (LAUNCH-4). */
    pthread_mutex_t lock;
    fence *oldest, *newest, *spare;
    uint64_t committed, retired;
    size_t kept_bytes, charged_fences;
    struct {
        const void *identity;
        uint64_t fence_number;
    } large[LARGE_ARRAYS_REMEMBERED];
};

void lane_init(lane *queue, object *parent, device *gpu);

/* The rest need a door bound to the lane's device. */
cupact_status lane_destroy(lane *queue);
/* Gives a fence with an empty bundle that has room for `count`. */
cupact_status fence_take(lane *queue, size_t count, fence **taken);
/* Counts the work's arrays against CUPACT_MAX_KEPT_BYTES, and waits for room if need be. */
void fence_charge(fence *mark, const cupact_work *work);
/* Undoes fence_take(): it ends the bundle's uses, and leaves its owners to the caller. */
void fence_cancel(fence *mark);
/* Keeps the bundle until the work now on `stream` has ended; with NULL, until the lane's earlier
 * fences are passed. `stream_id` may be 0 for not known. */
void fence_commit(fence *mark, CUstream stream, unsigned long long stream_id);
