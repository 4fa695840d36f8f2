/* Completion callbacks (CALL-5). Shutdown first runs those that are due (EXIT-4).
 *
 * A callback is added to a stream, becomes due when the driver's thread posts it to the callback
 * thread, and is finished once it has run there. Only then is its completion done. */

#include "stream/stream.h"

/* The driver tells of finished work a little later, so shutdown gives it this long. */
constexpr double NOTICE_SECONDS = 0.25;
constexpr double STUCK_SECONDS = 1.0;
constexpr double LAST_RUNS_SECONDS = 4.0;

struct cupact_completion {
    object base;
    CUresult result;
    /* A waiter sets `awaited` and then reads `done`. The callback thread does the reverse, so one
     * of them sees the other. Setting `done` also publishes `result`. */
    atomic_bool done, awaited;
};

/* Apart from the completion, so that the data goes after its run whoever still holds that. */
typedef struct pending {
    object base;
    cupact_completion_fn function;
    void *data;
    CUresult result;
    cupact_completion *completion;
    bool delays_exit; /* Not if it came after shutdown was asked for, so that a chain ends. */
} pending;

/* Counts of the callbacks that delay exit. None is ever above the one before it. */
static atomic_size_t added, due, finished;
/* Shutdown sets it and then reads `finished`. The callback thread does the reverse, so it wakes
 * shutdown for each callback that shutdown has not seen finish. */
static atomic_bool exiting;

static const object_kind completion_kind = {.name = "completion", .schedule = dispose_at_once};
static const object_kind pending_kind = {.name = "completion callback"};

static bool has_reached(void *count) {
    return finished >= *(size_t *)count;
}

/* EXIT-1: unfinished work and a stuck callback each delay it only briefly. */
static void run_due_callbacks(void) {
    if (this_thread.role == ROLE_CALLBACK) /* It would wait for itself. */
        return;
    double deadline = seconds_now() + LAST_RUNS_SECONDS;
    exiting = true;
    IGNORE_ERROR(wait_until(has_reached, &(size_t){added}, NOTICE_SECONDS, AT_SHUTDOWN));
    for (size_t next = finished + 1; next <= due; next = finished + 1) {
        double left = MIN(deadline - seconds_now(), STUCK_SECONDS);
        if (left <= 0 || wait_until(has_reached, &next, left, AT_SHUTDOWN) != CUPACT_OK)
            return;
    }
}

static void run_callback(job *item) {
    pending *callback = CONTAINER_OF(item, pending, base.job);
    host_call call;
    bool may_run = !callback->function || host_enter(&call, ROLE_CALLBACK);
    if (callback->function && may_run) {
        cupact_status status = driver_check("the stream", callback->result);
        error_hook_callback(callback->function(callback->data, status), "completion callback");
        host_leave(&call);
    }
    finished += callback->delays_exit;
    if (!may_run)
        return;
    cupact_completion *completion = callback->completion;
    CUresult result = callback->result;
    /* First, so that a wait and then a drain finds the data released. */
    cupact_release(callback);
    if (completion) {
        completion->result = result;
        completion->done = true;
    }
    if (exiting || (completion && completion->awaited))
        wakeup_all(&progress);
    cupact_release(completion);
}

static void CUDA_CB hand_over(CUstream, CUresult result, void *data) {
    pending *callback = data;
    callback->result = result;
    callback->base.job.run = run_callback;
    due += callback->delays_exit;
    callback_thread_post(&callback->base.job);
}

cupact_status cupact_on_completion(cupact_stream *stream, cupact_completion_fn function,
                                   cupact_owner owner, cupact_completion **created) {
    TRY_SCOPE(scope_open_for, &stream);
    TRY(stream_refuse_capture(stream,
                              "take a completion callback; add it after the graph's launch"));
    TRY(callback_thread_start());
    SCOPED(cupact_completion, completion);
    if (created)
        TRY(object_create(&completion_kind, sizeof *completion, &completion));
    SCOPED(pending, callback);
    TRY(object_create(&pending_kind, sizeof *callback, &callback));
    callback->function = function;
    callback->data = owner.data;
    callback->completion = cupact_retain(completion);
    before_shutdown = run_due_callbacks;
    callback->delays_exit = !exiting;
    added += callback->delays_exit;
    cupact_status status =
        DRIVER(cuStreamAddCallback, stream->handle, hand_over, cupact_retain(callback), 0);
    if (status != CUPACT_OK) {
        added -= callback->delays_exit;
        cupact_release(completion);
        cupact_release(callback);
        return status;
    }
    callback->base.owner = owner;
    if (created)
        HAND_OVER(completion, created);
    return CUPACT_OK;
}

static bool is_done(void *completion) {
    return ((cupact_completion *)completion)->done;
}

cupact_status cupact_completion_wait(cupact_completion *completion, double seconds) {
    TRY_USE(completion);
    TRY(process_check());
    if (!is_done(completion) && this_thread.role != ROLE_CALLER && seconds != 0)
        return FAIL(CUPACT_ERROR_DEADLOCK,
                    "waiting for a completion in a callback or a finalizer could deadlock, since "
                    "callbacks run one at a time");
    completion->awaited = true;
    TRY(wait_until(is_done, completion, seconds >= 0 ? seconds : FOREVER, AT_INTERRUPT));
    cupact_status status = driver_check("the stream", completion->result);
    return this_thread.role == ROLE_CALLER ? fences_release_after(status) : status;
}
