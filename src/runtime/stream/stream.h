/* Streams and events, work that is ready for them, and what that work keeps while in flight. */
#pragma once

#include "code/code.h"

/* ---- keepalive.c: what one piece of work keeps alive ---- */

/* Any of the three may be missing. */
typedef struct kept {
    object *used;
    cupact_owner owner;
    allocation memory;
} kept;

/* Whoever adds to it has made room in `items`. */
typedef struct keepalive {
    kept *items;
    size_t count;
    bool leads_to_finalizers; /* It has owners, or uses something that has. */
    bool has_large_memory;    /* Some of it counts in the ledger. */
} keepalive;

/* Takes over a use of `item.used`. */
void keepalive_add(keepalive *all, kept item);
/* How many items keepalive_add_arrays() needs for the work. */
size_t keepalive_count_arrays(const cupact_work *work);
/* After a failure, the uses begun so far still need their end. */
cupact_status keepalive_add_arrays(keepalive *all, const cupact_work *work);
void keepalive_end_uses(keepalive *all);
/* A finalizer. Run it only if the call that brought the owners succeeded. */
void keepalive_release_owners(void *all);

/* ---- ledger.c: how much memory unfinished work keeps after the caller has dropped it ---- */

/* Counts the large allocations, until ledger_remove() is given the same keepalive. */
void ledger_add(const device *gpu, keepalive *all);
void ledger_remove(const device *gpu, keepalive *all);
/* Whether `all` brings new memory, while more than CUPACT_MAX_KEPT_BYTES is kept for nobody but
 * unfinished work. */
bool ledger_has_no_room(const device *gpu, const keepalive *all);

/* ---- fence_queue.c: holds keepalives until the GPU has passed their work ---- */

typedef enum fence_state {
    FENCE_RECORDED,
    FENCE_WITHOUT_EVENT,
    FENCE_UNPROVEN
} fence_state;

typedef struct gpu_fence {
    struct gpu_fence *next;
    struct fence_queue *queue;
    CUevent event;
    fence_state state;
    bool query_failed;
    unsigned long long stream_id;
    uint64_t number;       /* Its place in the queue, from 1. */
    uint64_t covers;       /* The fences up to this number were recorded before it. */
    uint64_t device_waits; /* If it is unproven: how many waits for the device had begun by then. */
    size_t capacity;       /* Of `keeps.items`. */
    keepalive keeps;
} gpu_fence;

/* Each stream has one, and so has each executable. */
typedef struct fence_queue {
    job link;       /* In the list of busy queues. */
    object *parent; /* In use while a fence is pending. */
    device *gpu;
    bool runs_graphs;
    _Atomic uint64_t added;
    /* It guards the fields below. Held across a driver call, it would make one thread's launch wait
     * for another's (LAUNCH-4), which may be waiting for the first thread's kernel. */
    pthread_mutex_t lock;
    gpu_fence *oldest, *newest, *spare;
} fence_queue;

/* Counts what will need a finalizer once the GPU has finished, until that finalizer is queued. */
extern atomic_size_t finalizers_expected;
/* Ends a call that has waited for the GPU, once its scope is closed. If the wait succeeded, this
 * releases what finished work has kept. It gives the same status back. */
cupact_status fences_release_after(cupact_status waited);

/* The rest need a scope that is bound to the queue's device. */
void fence_queue_init(fence_queue *queue, object *parent, device *gpu);
cupact_status fence_queue_destroy(fence_queue *queue);
/* Gives a fence that keeps nothing yet, and has room for `count` items. */
cupact_status fence_take(fence_queue *queue, size_t count, gpu_fence **taken);
/* Waits for earlier work on the device, while the ledger has no room for what the fence keeps. */
cupact_status fence_make_room(const gpu_fence *fence);
/* Undoes fence_take(). It ends the uses, and leaves the owners to the caller. */
void fence_cancel(gpu_fence *fence);
/* Ties the fence to the work now on a stream. `stream_id` is 0 if it is not known. */
void fence_record(gpu_fence *fence, CUstream stream, unsigned long long stream_id);
/* Adds the fence to its queue. If it was not recorded, it passes with the fences before it. */
void fence_commit(gpu_fence *fence);
/* Makes a stream wait for the unfinished work that keeps a buffer's memory. */
cupact_status fences_wait_for(const cupact_buffer *buffer, CUstream stream);

/* ---- stream.c ---- */

struct cupact_stream {
    object base;
    CUstream handle;
    device *gpu;
    bool is_ours;
    unsigned long long id; /* 0 if it is adopted. */
    int priority;
    atomic_bool is_preserved;
    fence_queue fences;
};

/* Opens a scope that is bound to the stream's device, uses the stream and is not relaxed. It
 * replaces NULL with the legacy stream of the current device. */
cupact_status scope_open_for(driver_scope *scope, cupact_stream **stream);
/* These two need that scope. A capture that is already broken is an error. The second is for calls
 * that would break a capture, and `what` completes "a capturing stream cannot". */
cupact_status stream_is_capturing(const cupact_stream *stream, bool *capturing);
cupact_status stream_refuse_capture(const cupact_stream *stream, const char *what);

/* LAUNCH-8. Any use of the legacy stream breaks the capture of a blocking stream, and bindings
 * query that stream and keep arrays on it from their finalizers. Those two calls share this lock,
 * and the start of such a capture takes it alone. It is held across driver calls, so a thread that
 * took it outside a driver scope could deadlock with a host function that needs the host lock. */
extern pthread_rwlock_t legacy_lock;
/* Takes a share if `stream` is the legacy stream, and says whether it did. */
bool legacy_lock_share(const cupact_stream *stream);
void legacy_unlock(const bool *is_held);

/* ---- prepared_work.c: work that is checked and ready for the driver. It owns nothing. ---- */

constexpr int MAX_LAUNCH_ATTRIBUTES = 4;

typedef struct prepared_work {
    cupact_work_kind kind;
    size_t kept_count; /* Of its arrays. */
    device *gpu;
    union {
        struct {
            cupact_kernel *kernel;
            CUfunction function;
            cupact_config config;
            void **pointers, **extra; /* The driver's two ways to take values. */
        } launch;
        struct {
            CUdeviceptr to, from;
            size_t bytes;
            unsigned value, value_bytes;
            bool pageable;
        } memory;
        CUDA_HOST_NODE_PARAMS_v2 host;
        CUgraph child;
    };
} prepared_work;

/* How long `storage` must be, below. A kernel must be in use. */
size_t work_storage_length(const cupact_work *work);
/* It needs a scope that is bound to `gpu`. The caller fills in `host` or `child`. */
cupact_status work_prepare(prepared_work *ready, const cupact_work *work, device *gpu,
                           void **storage);
/* A launch of no blocks, or a copy or fill of no bytes. */
bool prepared_is_empty(const prepared_work *ready);
unsigned prepared_attributes(const prepared_work *ready, CUlaunchAttribute *attributes);
cupact_status prepared_issue(const prepared_work *ready, CUstream stream);
/* A node must launch something. So for an empty grid this gives one cluster of single threads. */
cupact_config prepared_node_config(const prepared_work *ready);
cupact_status prepared_as_node(const prepared_work *ready, CUgraphNodeParams *node);

/* ---- fill.c: fills with a value of any type ---- */

/* What the work of the fill kernel points to. */
typedef struct wide_fill {
    cupact_array words;
    cupact_config config;
    cupact_arg args[4];
} wide_fill;

/* If `work` is a fill with its value in `args`, turns it into a plain fill or a launch. A node
 * cannot change its kind, so `as_kernel` makes a launch of any pattern of over 4 bytes. */
cupact_status fill_resolve(cupact_work *work, bool as_kernel, wide_fill *storage);
/* Gives an empty launch a function that does nothing, for a node. It needs a scope. */
cupact_status fill_stand_in(prepared_work *empty);
