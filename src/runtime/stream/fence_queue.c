/* LAUNCH-5. A fence holds what one launch keeps, until the GPU has passed that launch.
 *
 * A launch takes a spare fence, fills its keepalive, queues the work, records the fence's event and
 * commits the fence to its queue. The fence is then in one of three states:
 *
 *   RECORDED       It has passed once its event has, or a later event on its stream.
 *   WITHOUT_EVENT  It has passed once the fences before it have.
 *   UNPROVEN       Its event is of no use, as when a capture swallowed it. It has passed once a
 *                  later event on its stream has, or after a wait for the whole device.
 *
 * A queue with fences is on the list of busy queues. The cleanup thread polls that list, and so
 * does a caller that has just waited. A fence that has passed ends its uses, gives its owners to a
 * finalizer, and is spare again. Polling asks only about events, and touches no user's stream. */
#include "stream.h"

/* A launch polls this often, so that a stuck cleanup thread does not let fences pile up. */
constexpr int FENCES_BETWEEN_POLLS = 4096;
/* How long a finalizer may stand still before a caller goes on without it. It may be waiting for a
 * lock of that caller's. */
constexpr double LAUNCH_PATIENCE_SECONDS = 0.02;
constexpr double WAIT_PATIENCE_SECONDS = 0.5;

/* The owners of fences that have passed. They wait here for their finalizer, so that a slow one
 * holds on to no event. */
typedef struct owner_batch {
    job finalizer;
    size_t fences, count;
    cupact_owner owners[];
} owner_batch;

atomic_size_t finalizers_expected;
static job_queue busy_queues;

/* It guards the three variables below, and is held while queues are off the busy list. Its holder
 * may wait for the host lock. So a thread that may hold the host lock only ever tries this one:
 * if it waited, each of the two would wait for the other. */
static pthread_mutex_t polling = PTHREAD_MUTEX_INITIALIZER;
static job *batches;
static bool progressed;
static CUresult failure; /* The cleanup thread has yet to tell the error hook. */

void fence_queue_init(fence_queue *queue, object *parent, device *gpu) {
    *queue = (fence_queue){.parent = parent, .gpu = gpu, .lock = PTHREAD_MUTEX_INITIALIZER};
}

static void recycle(fence_queue *queue, gpu_fence *first, gpu_fence *last) {
    pthread_mutex_lock(&queue->lock);
    last->next = queue->spare;
    queue->spare = first;
    pthread_mutex_unlock(&queue->lock);
}

static gpu_fence *take_spare(fence_queue *queue) {
    pthread_mutex_lock(&queue->lock);
    gpu_fence *fence = queue->spare;
    if (fence)
        queue->spare = fence->next;
    pthread_mutex_unlock(&queue->lock);
    return fence;
}

/* Launches may add more meanwhile, so a walk along a busy queue stops at this one. */
static gpu_fence *newest_of(fence_queue *queue) {
    pthread_mutex_lock(&queue->lock);
    gpu_fence *newest = queue->newest;
    pthread_mutex_unlock(&queue->lock);
    return newest;
}

static gpu_fence *next_up_to(const gpu_fence *fence, const gpu_fence *last) {
    return fence == last ? nullptr : fence->next;
}

cupact_status fence_queue_destroy(fence_queue *queue) {
    assert(!queue->oldest);
    cupact_status status = CUPACT_OK;
    for (gpu_fence *fence; (fence = take_spare(queue)); free(fence)) {
        if (fence->event && DRIVER(cuEventDestroy, fence->event) != CUPACT_OK)
            status = CUPACT_ERROR_DRIVER;
        free(fence->keeps.items);
    }
    pthread_mutex_destroy(&queue->lock);
    return status;
}

/* ---- Polling ---- */

static void give_up_proof(gpu_fence *fence) {
    fence->state = FENCE_UNPROVEN;
    fence->device_waits = fence->queue->gpu->waits_begun;
}

static bool event_has_passed(gpu_fence *fence) {
    CUresult result = driver.cuEventQuery(fence->event);
    if (result == CUDA_SUCCESS || driver_is_fault(result)) /* CALL-7 */
        return true;
    if (result == CUDA_ERROR_CAPTURED_EVENT || result == CUDA_ERROR_INVALID_VALUE) {
        give_up_proof(fence); /* A whole capture came and went around its recording. */
        ledger_remove(fence->queue->gpu, &fence->keeps);
    }
    if (result != CUDA_ERROR_NOT_READY && !fence->query_failed) {
        fence->query_failed = true;
        failure = result;
    }
    return false;
}

static bool proves(const gpu_fence *later, const gpu_fence *earlier) {
    return later->state == FENCE_RECORDED && later->covers >= earlier->number &&
           later->stream_id == earlier->stream_id;
}

static bool has_passed(gpu_fence *fence, const gpu_fence *last) {
    if (fence->state != FENCE_UNPROVEN)
        return fence->state == FENCE_WITHOUT_EVENT || event_has_passed(fence);
    for (gpu_fence *later = fence; (later = next_up_to(later, last));)
        if (proves(later, fence) && event_has_passed(later))
            return true;
    return fence->queue->gpu->latest_wait_done > fence->device_waits;
}

/* Each query competes with launches for the driver's lock. So this takes ever longer strides while
 * fences have passed, and halves the stride once one has not. */
static cupact_status find_newest_passed(gpu_fence *first, gpu_fence **passed) {
    const gpu_fence *last = newest_of(first->queue);
    TRY_SCOPE(scope_open_on, first->queue->gpu);
    bool overshot = false;
    for (size_t stride = 1; stride > 0 && *passed != last;) {
        gpu_fence *probe = *passed ? (*passed)->next : first;
        size_t walked = 1;
        for (; walked < stride && probe != last && proves(probe->next, probe); walked++)
            probe = probe->next;
        if (has_passed(probe, last)) {
            *passed = probe;
            stride = overshot ? stride : walked * 16;
        } else {
            overshot = true;
            stride = walked / 2;
        }
    }
    return CUPACT_OK;
}

static void finalize(job *finalizer) {
    owner_batch *batch = CONTAINER_OF(finalizer, owner_batch, finalizer);
    for (size_t i = 0; i < batch->count; i++)
        owner_release(batch->owners[i]);
    finalizers_expected -= batch->fences;
    free(batch);
}

/* Without memory for the batch, the fences stay where they are until the next poll. */
static bool gather_owners(const gpu_fence *first, const gpu_fence *last) {
    size_t fences = 0, items = 0;
    for (const gpu_fence *fence = first; fence; fence = next_up_to(fence, last)) {
        fences += fence->keeps.leads_to_finalizers;
        items += fence->keeps.count;
    }
    owner_batch *batch = fences ? malloc(sizeof *batch + items * sizeof *batch->owners) : nullptr;
    if (!batch)
        return fences == 0;
    *batch = (owner_batch){{.next = batches, .run = finalize}, .fences = fences};
    batches = &batch->finalizer;
    for (const gpu_fence *fence = first; fence; fence = next_up_to(fence, last))
        for (size_t i = 0; i < fence->keeps.count; i++)
            if (fence->keeps.items[i].owner.release)
                batch->owners[batch->count++] = fence->keeps.items[i].owner;
    return true;
}

/* CALL-5: it never waits for a fence, so a stalled stream delays no other. */
static void poll_queue(fence_queue *queue) {
    gpu_fence *first = queue->oldest; /* While the queue is busy, only a poll changes this. */
    gpu_fence *passed = nullptr;
    IGNORE_ERROR(find_newest_passed(first, &passed));
    bool any_left = true;
    if (passed && gather_owners(first, passed)) {
        progressed = true;
        pthread_mutex_lock(&queue->lock);
        any_left = (queue->oldest = passed->next) != nullptr;
        pthread_mutex_unlock(&queue->lock);
        passed->next = nullptr;
        for (gpu_fence *fence = first; fence; fence = fence->next) {
            ledger_remove(queue->gpu, &fence->keeps);
            keepalive_end_uses(&fence->keeps);
        }
        recycle(queue, first, passed);
    }
    if (any_left)
        job_push(&busy_queues, &queue->link);
    else
        object_end_use(queue->parent);
}

/* CLEAN-11. Dropping one of several references runs no user code, so any thread may do it. That
 * spares a caller's wait the round trip through the finalizer thread. */
static void release_shared(owner_batch *batch, const cupact_owner_hooks *hooks) {
    size_t left = 0;
    for (size_t i = 0; i < batch->count; i++)
        if (!hooks->release_if_shared(batch->owners[i]))
            batch->owners[left++] = batch->owners[i];
    batch->count = left;
}

/* The caller holds `polling`. */
static void poll_all(bool releases_shared) {
    for (job *list = job_take_all(&busy_queues), *link; (link = job_pop(&list));)
        poll_queue(CONTAINER_OF(link, fence_queue, link));
    host_call call;
    const cupact_owner_hooks *hooks = releases_shared && batches ? owner_hooks : nullptr;
    bool in_host = hooks && hooks->release_if_shared && host_enter(&call, ROLE_FINALIZER);
    for (job *item; (item = job_pop(&batches));) {
        owner_batch *batch = CONTAINER_OF(item, owner_batch, finalizer);
        if (in_host)
            release_shared(batch, hooks);
        /* Even an empty batch stands for the owners of the objects whose uses have just ended. */
        (batch->count == 0 && cleanup_is_idle() ? finalize : cleanup_finalize)(item);
    }
    if (in_host)
        host_leave(&call);
}

static poll_result poll_in_background(void) {
    pthread_mutex_lock(&polling);
    poll_all(false);
    poll_result result = progressed ? POLL_PROGRESSED : busy_queues ? POLL_WAITING : POLL_IDLE;
    CUresult failed = failure;
    progressed = false;
    failure = CUDA_SUCCESS;
    pthread_mutex_unlock(&polling);
    error_hook_cleanup(driver_check("cuEventQuery", failed), "launch");
    return result;
}

/* False if another thread is at it. */
SLOW_PATH static bool poll_here(bool releases_shared) {
    if (!gate_is_open() || pthread_mutex_trylock(&polling) != 0)
        return false;
    poll_all(releases_shared);
    pthread_mutex_unlock(&polling);
    return true;
}

/* CLEAN-11. The two counts are read in the order in which work moves, so none slips between. */
cupact_status fences_release_after(cupact_status waited) {
    if (waited == CUPACT_OK && (finalizers_expected || cleanup_has_finalizers()) &&
        !(poll_here(true) && cleanup_is_idle()))
        IGNORE_ERROR(cleanup_catch_up(WAIT_PATIENCE_SECONDS));
    return waited;
}

cupact_status cupact_release_finished(void) {
    TRY(process_check());
    if (this_thread.role == ROLE_HOST_FUNCTION)
        return FAIL(CUPACT_ERROR_HOST_FUNCTION, "a host function may not ask the driver");
    return fences_release_after(CUPACT_OK);
}

/* ---- Adding fences ---- */

SLOW_PATH static cupact_status equip(gpu_fence *fence, size_t count) {
    if (count > fence->capacity) {
        kept *items = reallocarray(fence->keeps.items, count, sizeof *items);
        if (!items)
            return OUT_OF_HOST_MEMORY();
        fence->keeps.items = items;
        fence->capacity = count;
    }
    TRY(cleanup_start());
    return fence->event ? CUPACT_OK : DRIVER(cuEventCreate, &fence->event, CU_EVENT_DISABLE_TIMING);
}

cupact_status fence_take(fence_queue *queue, size_t count, gpu_fence **taken) {
    gpu_fence *fence = take_spare(queue);
    if (!fence && !(fence = calloc(1, sizeof *fence)))
        return OUT_OF_HOST_MEMORY();
    fence->next = nullptr;
    fence->queue = queue;
    fence->state = FENCE_WITHOUT_EVENT;
    fence->query_failed = false;
    fence->keeps = (keepalive){.items = fence->keeps.items};
    if (!fence->event || count > fence->capacity)
        TRY_OR(equip(fence, count), recycle(queue, fence, fence));
    *taken = fence;
    return CUPACT_OK;
}

SLOW_PATH static cupact_status wait_for_room(const gpu_fence *fence) {
    for (backoff pace = {seconds_now(), seconds_now()};;) {
        poll_here(false);
        if (!gate_is_open() || !ledger_has_no_room(fence->queue->gpu, &fence->keeps))
            break;
        TRY(backoff_sleep(&pace));
    }
    IGNORE_ERROR(cleanup_catch_up(LAUNCH_PATIENCE_SECONDS));
    return CUPACT_OK;
}

/* A finalizer never waits for room, since it would hold up the finalizers that make room. */
cupact_status fence_make_room(const gpu_fence *fence) {
    bool waits = fence->keeps.has_large_memory && this_thread.role != ROLE_FINALIZER &&
                 ledger_has_no_room(fence->queue->gpu, &fence->keeps);
    return waits ? wait_for_room(fence) : CUPACT_OK;
}

NOT_INLINED void fence_cancel(gpu_fence *fence) {
    keepalive_end_uses(&fence->keeps);
    recycle(fence->queue, fence, fence);
}

/* The work is already queued, so a failure to record its fence cannot fail the call. */
SLOW_PATH static cupact_status wait_instead(CUstream stream) {
    TRY_SCOPE(scope_open_relaxed);
    CUresult result = driver.cuStreamSynchronize(stream);
    return driver_is_fault(result) ? CUPACT_OK : driver_check("cuStreamSynchronize", result);
}

void fence_record(gpu_fence *fence, CUstream stream, unsigned long long stream_id) {
    assert(fence->event && fence->state == FENCE_WITHOUT_EVENT);
    /* It pairs with the store in fence_commit(): those fences' work was queued before this event.
     */
    fence->covers = atomic_load_explicit(&fence->queue->added, memory_order_acquire);
    fence->stream_id = stream_id;
    /* An adopted handle may name another stream than last time. */
    bool recorded =
        (stream_id || driver.cuStreamGetId(stream, &fence->stream_id) == CUDA_SUCCESS) &&
        driver.cuEventRecord(fence->event, stream) == CUDA_SUCCESS;
    /* Another thread may have begun a capture since the caller looked. The event would then be in
     * that capture, and asking about it would break the capture. */
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    if (stream != CU_STREAM_LEGACY)
        IGNORE_ERROR(driver.cuStreamIsCapturing(stream, &capture));
    if (capture != CU_STREAM_CAPTURE_STATUS_NONE || (!recorded && wait_instead(stream)))
        give_up_proof(fence);
    else if (recorded)
        fence->state = FENCE_RECORDED;
}

void fence_commit(gpu_fence *fence) {
    fence_queue *queue = fence->queue;
    assert(fence->keeps.count <= fence->capacity);
    /* A launch that waited for room behind an unproven fence might wait for good. */
    fence->keeps.has_large_memory &= fence->state != FENCE_UNPROVEN;
    if (fence->keeps.has_large_memory)
        ledger_add(queue->gpu, &fence->keeps);
    if (fence->keeps.leads_to_finalizers)
        finalizers_expected++;
    pthread_mutex_lock(&queue->lock);
    /* The lock orders the writers. The store pairs with the load in fence_record(). */
    uint64_t number = fence->number = atomic_load_explicit(&queue->added, memory_order_relaxed) + 1;
    atomic_store_explicit(&queue->added, number, memory_order_release);
    bool was_empty = !queue->oldest;
    *(was_empty ? &queue->oldest : &queue->newest->next) = fence;
    queue->newest = fence;
    /* Under the lock, so that no later fence joins a queue that a drain cannot find (CLEAN-8). */
    if (was_empty) {
        object_use_again(queue->parent);
        job_push(&busy_queues, &queue->link);
        cleanup_poll_with(poll_in_background);
    }
    pthread_mutex_unlock(&queue->lock);
    if (number % FENCES_BETWEEN_POLLS == 0 && cleanup_is_stuck(LAUNCH_PATIENCE_SECONDS))
        poll_here(false);
}

/* ---- Waiting for a buffer ---- */

static bool keeps(const gpu_fence *fence, const cupact_buffer *buffer) {
    for (size_t i = 0; i < fence->keeps.count; i++)
        if (buffer_root(fence->keeps.items[i].used) == buffer->root)
            return true;
    return fence->queue->runs_graphs && buffer->root->is_in_graphs;
}

cupact_status fences_wait_for(const cupact_buffer *buffer, CUstream stream) {
    cupact_status status = CUPACT_OK;
    pthread_mutex_lock(&polling); /* The caller's scope has given up the host lock. */
    for (job *link = busy_queues; link; link = link->next) {
        fence_queue *queue = CONTAINER_OF(link, fence_queue, link);
        const gpu_fence *last = newest_of(queue);
        for (const gpu_fence *fence = queue->oldest; fence; fence = next_up_to(fence, last)) {
            bool next_does =
                fence != last && proves(fence->next, fence) && keeps(fence->next, buffer);
            if (status == CUPACT_OK && fence->state == FENCE_RECORDED && !next_does &&
                keeps(fence, buffer))
                status = DRIVER(cuStreamWaitEvent, stream, fence->event, 0);
        }
    }
    pthread_mutex_unlock(&polling);
    return status;
}
