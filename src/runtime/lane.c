/* LAUNCH-5. A launch takes a spare fence, fills its bundle, queues the work, records the fence's
 * event and adds the fence to its lane. A fence is then in one of three states.
 *
 *   RECORDED       It has passed once its event has, or a later event on its stream.
 *   WITHOUT_EVENT  It has passed once the fences before it have.
 *   UNPROVEN       Its event is of no use, as when a capture swallowed it. It has passed once a
 *                  later event on its stream has, or after a wait for the whole device.
 *
 * A lane with fences is on the list of busy lanes. The cleanup thread polls that list, and so does
 * a caller that has just waited. Polling asks only about events, and touches no user's stream. */
#include "lane.h"

#include "buffer.h"
#include "cleanup.h"
#include "process.h"
#include "report.h"
#include "stream.h"
#include "wait.h"

/* A launch polls this often, so that a stuck cleanup thread does not let fences pile up. */
#define FENCES_BETWEEN_POLLS 4096
/* How long a finalizer may stand still before a caller goes on without it. It may be waiting for a
 * lock of that caller's. */
#define LAUNCH_PATIENCE_SECONDS 0.02
#define WAIT_PATIENCE_SECONDS 0.5

/* Held while lanes are off `busy_lanes`, across event queries and a visit to the host. A caller
 * that may hold the host lock only ever tries it, since waiting would deadlock with that visit. */
static pthread_mutex_t polling = PTHREAD_MUTEX_INITIALIZER;
static job_queue busy_lanes;
/* Fences whose passing leads to a finalizer, until those finalizers have been queued or run. */
static atomic_size_t finalizing_fences;

void lane_init(lane *queue, object *parent, device *gpu) {
    *queue = (lane){.parent = parent, .gpu = gpu};
    pthread_mutex_init(&queue->lock, NULL);
}

static void recycle(fence *first, fence *last) {
    lane *queue = first->lane;
    pthread_mutex_lock(&queue->lock);
    last->next = queue->spare;
    queue->spare = first;
    pthread_mutex_unlock(&queue->lock);
}

static fence *take_spare(lane *queue) {
    pthread_mutex_lock(&queue->lock);
    fence *mark = queue->spare;
    if (mark)
        queue->spare = mark->next;
    pthread_mutex_unlock(&queue->lock);
    return mark;
}

cupact_status lane_destroy(lane *queue) {
    cupact_status status = CUPACT_OK;
    for (fence *mark; (mark = take_spare(queue));) {
        if (mark->event && DRIVER(cuEventDestroy, mark->event) != CUPACT_OK)
            status = CUPACT_ERROR_DRIVER;
        free(mark->bundle.items);
        free(mark);
    }
    pthread_mutex_destroy(&queue->lock);
    return status;
}

/* ---- Polling ---- */

typedef struct sweep {
    job *finalizers;
    bool progressed;
    CUresult failure;
} sweep;

static void give_up_proof(fence *mark) {
    mark->state = FENCE_UNPROVEN;
    mark->device_waits = mark->lane->gpu->waits_begun;
}

static bool event_has_passed(fence *mark, sweep *round) {
    CUresult result = driver.cuEventQuery(mark->event);
    if (result == CUDA_SUCCESS || driver_is_fault(result)) /* CALL-7 */
        return true;
    if (result == CUDA_ERROR_CAPTURED_EVENT || result == CUDA_ERROR_INVALID_VALUE)
        give_up_proof(mark); /* A whole capture came and went around its recording. */
    if (result != CUDA_ERROR_NOT_READY && !mark->query_failed) {
        mark->query_failed = true;
        round->failure = result;
    }
    return false;
}

static bool proves(const fence *later, const fence *earlier) {
    return later->state == FENCE_RECORDED && later->covers >= earlier->number &&
           later->stream_id == earlier->stream_id;
}

static bool has_passed(fence *mark, const fence *last, sweep *round) {
    if (mark->state != FENCE_UNPROVEN)
        return mark->state == FENCE_WITHOUT_EVENT || event_has_passed(mark, round);
    for (fence *later = mark; later != last;)
        if (proves(later = later->next, mark))
            return event_has_passed(later, round);
    return mark->lane->gpu->latest_wait_done > mark->device_waits;
}

/* Each query competes with launches for the driver's lock, so this gallops ahead and bisects. */
static cupact_status find_newest_passed(fence *first, const fence *last, sweep *round,
                                        fence **passed) {
    OPEN_ON(entry, first->lane->gpu);
    bool overshot = false;
    for (size_t stride = 1; stride > 0 && *passed != last;) {
        fence *probe = *passed ? (*passed)->next : first;
        size_t walked = 1;
        for (; walked < stride && probe != last && proves(probe->next, probe); walked++)
            probe = probe->next;
        if (has_passed(probe, last, round)) {
            *passed = probe;
            stride = overshot ? stride : walked * 16;
        } else {
            overshot = true;
            stride = walked / 2;
        }
    }
    return CUPACT_OK;
}

/* The owners of fences that have passed. They wait here for their finalizer, so that a slow one
 * holds on to no event. */
typedef struct finished {
    job finalizer;
    size_t fences, count;
    cupact_owner owners[];
} finished;

static void finalize(job *finalizer) {
    finished *batch = CONTAINER_OF(finalizer, finished, finalizer);
    for (size_t i = 0; i < batch->count; i++)
        owner_release(batch->owners[i]);
    finalizing_fences -= batch->fences;
    free(batch);
}

/* Without memory for the batch, the fences stay where they are until the next poll. */
static bool gather_owners(const fence *first, const fence *last, sweep *round) {
    size_t fences = 0, items = 0;
    for (const fence *mark = first; mark; mark = mark == last ? NULL : mark->next) {
        fences += mark->bundle.leads_to_finalizers;
        items += mark->bundle.count;
    }
    finished *batch = fences ? malloc(sizeof *batch + items * sizeof *batch->owners) : NULL;
    if (!batch)
        return fences == 0;
    *batch = (finished){{.next = round->finalizers, .run = finalize}, .fences = fences};
    round->finalizers = &batch->finalizer;
    for (const fence *mark = first; mark; mark = mark == last ? NULL : mark->next)
        for (size_t i = 0; i < mark->bundle.count; i++)
            if (mark->bundle.items[i].owner.release)
                batch->owners[batch->count++] = mark->bundle.items[i].owner;
    return true;
}

/* CALL-5: it never waits for a fence, so a stalled stream delays no other. */
static void poll_lane(lane *queue, sweep *round) {
    pthread_mutex_lock(&queue->lock);
    fence *first = queue->oldest;
    const fence *last = queue->newest;
    pthread_mutex_unlock(&queue->lock);
    fence *passed = NULL;
    IGNORE_ERROR(find_newest_passed(first, last, round, &passed));
    if (!passed || !gather_owners(first, passed, round)) {
        job_push(&busy_lanes, &queue->link);
        return;
    }
    round->progressed = true;
    pthread_mutex_lock(&queue->lock);
    bool any_left = (queue->oldest = passed->next) != NULL;
    pthread_mutex_unlock(&queue->lock);
    passed->next = NULL;
    for (fence *mark = first; mark; mark = mark->next) {
        if (mark->bundle.has_large_memory)
            ledger_remove(queue->gpu, &mark->bundle);
        bundle_end_uses(&mark->bundle);
    }
    recycle(first, passed);
    if (any_left)
        job_push(&busy_lanes, &queue->link);
    else
        object_end_use(queue->parent);
}

/* CLEAN-11. Dropping one of several references runs no user code, so any thread may do it. That
 * spares a caller's wait the round trip through the finalizer thread. */
static bool release_shared(finished *batch) {
    size_t left = 0;
    for (size_t i = 0; i < batch->count; i++)
        if (!owner_release_if_shared(batch->owners[i]))
            batch->owners[left++] = batch->owners[i];
    batch->count = left;
    return left == 0;
}

/* It ends the caller's hold on `polling`. */
static poll_result poll_and_unlock(bool releases_shared) {
    sweep round = {0};
    for (job *list = job_take_all(&busy_lanes), *link; (link = job_pop(&list));)
        poll_lane(CONTAINER_OF(link, lane, link), &round);
    host_visit visit;
    bool visits = releases_shared && round.finalizers && owners_can_be_shared() &&
                  host_enter(&visit, ROLE_FINALIZER);
    for (job *item; (item = job_pop(&round.finalizers));)
        if (visits && release_shared(CONTAINER_OF(item, finished, finalizer)) && cleanup_is_idle())
            finalize(item);
        else
            cleanup_finalize(item);
    if (visits)
        host_leave(&visit);
    poll_result result = round.progressed ? POLL_PROGRESSED : busy_lanes ? POLL_WAITING : POLL_IDLE;
    pthread_mutex_unlock(&polling);
    report_cleanup(driver_check("cuEventQuery", round.failure), "launch");
    return result;
}

static poll_result poll_in_background(void) {
    pthread_mutex_lock(&polling);
    return poll_and_unlock(false);
}

/* False if another thread is at it. */
SLOW_PATH static bool poll_here(bool releases_shared) {
    if (!gate_is_open() || pthread_mutex_trylock(&polling) != 0)
        return false;
    poll_and_unlock(releases_shared);
    return true;
}

/* CLEAN-11 */
cupact_status lanes_release_after(cupact_status waited) {
    if (waited == CUPACT_OK && (finalizing_fences || cleanup_has_finalizers()) &&
        !(poll_here(true) && cleanup_is_idle()))
        IGNORE_ERROR(cleanup_catch_up(WAIT_PATIENCE_SECONDS));
    return waited;
}

cupact_status cupact_release_finished(void) {
    TRY(process_check());
    if (this_thread.role == ROLE_HOST_FUNCTION)
        return FAIL(CUPACT_ERROR_HOST_FUNCTION, "a host function may not ask the driver");
    return lanes_release_after(CUPACT_OK);
}

/* ---- Adding fences ---- */

SLOW_PATH static cupact_status equip(fence *mark, size_t count) {
    if (count > mark->capacity) {
        kept *items = reallocarray(mark->bundle.items, count, sizeof *items);
        if (!items)
            return OUT_OF_HOST_MEMORY();
        mark->bundle.items = items;
        mark->capacity = count;
    }
    if (mark->event)
        return CUPACT_OK;
    TRY(cleanup_start());
    return DRIVER(cuEventCreate, &mark->event, CU_EVENT_DISABLE_TIMING);
}

cupact_status fence_take(lane *queue, size_t count, fence **taken) {
    fence *mark = take_spare(queue);
    if (!mark && !(mark = calloc(1, sizeof *mark)))
        return OUT_OF_HOST_MEMORY();
    mark->next = NULL;
    mark->lane = queue;
    mark->state = FENCE_WITHOUT_EVENT;
    mark->query_failed = false;
    mark->bundle = (bundle){.items = mark->bundle.items};
    cupact_status status = mark->event && count <= mark->capacity ? CUPACT_OK : equip(mark, count);
    if (status == CUPACT_OK)
        *taken = mark;
    else
        recycle(mark, mark);
    return status;
}

SLOW_PATH static cupact_status wait_for_room(const fence *mark) {
    for (backoff pace = backoff_begin();;) {
        poll_here(false);
        if (!gate_is_open() || !ledger_has_no_room(mark->lane->gpu, &mark->bundle))
            break;
        TRY(backoff_sleep(&pace));
    }
    IGNORE_ERROR(cleanup_catch_up(LAUNCH_PATIENCE_SECONDS));
    return CUPACT_OK;
}

cupact_status fence_make_room(const fence *mark) {
    bool waits = mark->bundle.has_large_memory && this_thread.role != ROLE_FINALIZER &&
                 ledger_has_no_room(mark->lane->gpu, &mark->bundle);
    return waits ? wait_for_room(mark) : CUPACT_OK;
}

__attribute__((noinline)) void fence_cancel(fence *mark) {
    bundle_end_uses(&mark->bundle);
    recycle(mark, mark);
}

/* The work is already queued, so a failure to record its fence cannot fail the call. */
SLOW_PATH static void wait_instead(fence *mark, CUstream stream) {
    CUstreamCaptureMode mode;
    bool relaxed = driver_relax(&mode) == CUDA_SUCCESS;
    CUresult result = driver.cuStreamSynchronize(stream);
    if (relaxed)
        UNDO(cuThreadExchangeStreamCaptureMode, &mode);
    if (result != CUDA_SUCCESS && !driver_is_fault(result))
        give_up_proof(mark);
}

void fence_record(fence *mark, const cupact_stream *stream) {
    /* Acquires what fence_commit() released: those fences' work was queued before this event. */
    mark->covers = atomic_load_explicit(&mark->lane->added, memory_order_acquire);
    mark->stream_id = stream->id;
    /* An adopted handle may name another stream than last time. */
    bool recorded =
        (stream->id || driver.cuStreamGetId(stream->handle, &mark->stream_id) == CUDA_SUCCESS) &&
        driver.cuEventRecord(mark->event, stream->handle) == CUDA_SUCCESS;
    /* Asking about a captured event would break the capture. */
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    if (stream->handle != CU_STREAM_LEGACY)
        IGNORE_ERROR(driver.cuStreamIsCapturing(stream->handle, &capture));
    if (capture != CU_STREAM_CAPTURE_STATUS_NONE)
        give_up_proof(mark);
    else if (recorded)
        mark->state = FENCE_RECORDED;
    else
        wait_instead(mark, stream->handle);
}

void fence_commit(fence *mark) {
    lane *queue = mark->lane;
    /* A launch that waited for room behind an unproven fence might wait for good. */
    mark->bundle.has_large_memory &= mark->state != FENCE_UNPROVEN;
    if (mark->bundle.has_large_memory)
        ledger_add(queue->gpu, &mark->bundle);
    if (mark->bundle.leads_to_finalizers)
        finalizing_fences++;
    pthread_mutex_lock(&queue->lock);
    uint64_t number = mark->number = atomic_load_explicit(&queue->added, memory_order_relaxed) + 1;
    atomic_store_explicit(&queue->added, number, memory_order_release);
    bool was_empty = !queue->oldest;
    *(was_empty ? &queue->oldest : &queue->newest->next) = mark;
    queue->newest = mark;
    /* Under the lock, so that no later fence joins a lane that a drain cannot find (CLEAN-8). */
    if (was_empty) {
        object_use_again(queue->parent);
        job_push(&busy_lanes, &queue->link);
        cleanup_poll_with(poll_in_background);
    }
    pthread_mutex_unlock(&queue->lock);
    if (number % FENCES_BETWEEN_POLLS == 0 && cleanup_is_stuck(LAUNCH_PATIENCE_SECONDS))
        poll_here(false);
}

/* ---- Order ---- */

static bool keeps(const fence *mark, const cupact_buffer *buffer) {
    for (size_t i = 0; i < mark->bundle.count; i++)
        if (buffer_shares_memory(buffer, mark->bundle.items[i].used))
            return true;
    return mark->lane->runs_graphs && buffer_is_in_graphs(buffer);
}

cupact_status lanes_wait_for(const cupact_buffer *buffer, const cupact_stream *stream) {
    cupact_status status = CUPACT_OK;
    pthread_mutex_lock(&polling); /* The caller's door has given up the host lock. */
    for (job *link = busy_lanes; link; link = link->next) {
        lane *queue = CONTAINER_OF(link, lane, link);
        pthread_mutex_lock(&queue->lock);
        const fence *last = queue->newest;
        pthread_mutex_unlock(&queue->lock);
        for (const fence *mark = queue->oldest; mark; mark = mark == last ? NULL : mark->next) {
            bool next_does = mark != last && proves(mark->next, mark) && keeps(mark->next, buffer);
            if (status == CUPACT_OK && mark->state == FENCE_RECORDED && !next_does &&
                keeps(mark, buffer))
                status = DRIVER(cuStreamWaitEvent, stream->handle, mark->event, 0);
        }
    }
    pthread_mutex_unlock(&polling);
    return status;
}
