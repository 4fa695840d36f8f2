#include "lane.h"

#include <stdlib.h>
#include <time.h>

#include "buffer.h"
#include "cleanup.h"
#include "door.h"
#include "process.h"
#include "report.h"

/* Smaller arrays are bounded well enough by the length of the driver's queue. */
#define LARGE_ARRAY_BYTES (64 << 10)
/* A finalizer may be waiting for a lock of the launching thread's. */
#define STUCK_CLEANUP_SECONDS 0.25
#define CACHE_LINE_BYTES 64

static void poll_lane(job *poll);

void lane_init(lane *queue, object *parent, device *gpu) {
    *queue = (lane){.poll.run = poll_lane, .parent = parent, .gpu = gpu};
    pthread_mutex_init(&queue->lock, NULL);
}

cupact_status lane_destroy(lane *queue) {
    cupact_status status = CUPACT_OK;
    for (fence *mark; (mark = queue->spare);) {
        queue->spare = mark->next;
        if (mark->event && DRIVER(cuEventDestroy, mark->event) != CUPACT_OK)
            status = CUPACT_ERROR_DRIVER;
        free(mark->bundle.items);
        free(mark);
    }
    pthread_mutex_destroy(&queue->lock);
    return status;
}

static void recycle(fence *mark) {
    lane *queue = mark->lane;
    mark->bundle = (bundle){.items = mark->bundle.items};
    mark->charge = 0;
    mark->query_failed = false;
    pthread_mutex_lock(&queue->lock);
    mark->next = queue->spare;
    queue->spare = mark;
    pthread_mutex_unlock(&queue->lock);
}

static cupact_status equip(fence *mark, size_t count) {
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
    pthread_mutex_lock(&queue->lock);
    fence *mark = queue->spare;
    if (mark)
        queue->spare = mark->next;
    /* The cleanup thread wrote it last. The launch leaves time to fetch it for the next one. */
    for (size_t offset = 0; queue->spare && offset < sizeof *mark; offset += CACHE_LINE_BYTES)
        __builtin_prefetch((char *)queue->spare + offset, 1);
    pthread_mutex_unlock(&queue->lock);
    if (!mark && !(mark = calloc(1, sizeof *mark)))
        return OUT_OF_HOST_MEMORY();
    mark->lane = queue;
    cupact_status status = equip(mark, count);
    if (status == CUPACT_OK)
        *taken = mark;
    else
        recycle(mark);
    return status;
}

/* Memory that is launched again and again counts once. */
static bool is_newly_kept(lane *queue, const void *identity) {
    size_t stalest = 0;
    bool is_new = true;
    pthread_mutex_lock(&queue->lock);
    for (size_t i = 0; i < LARGE_ARRAYS_REMEMBERED && is_new; i++) {
        is_new =
            queue->large[i].identity != identity || queue->large[i].fence_number <= queue->retired;
        if (queue->large[i].fence_number < queue->large[stalest].fence_number)
            stalest = i;
    }
    if (is_new) {
        queue->large[stalest].identity = identity;
        queue->large[stalest].fence_number = queue->committed + 1;
    }
    pthread_mutex_unlock(&queue->lock);
    return is_new;
}

/* One launch may always stay ahead, so that the GPU does not run dry. */
static bool is_full(lane *queue) {
    pthread_mutex_lock(&queue->lock);
    bool full = queue->kept_bytes > CUPACT_MAX_KEPT_BYTES && queue->charged_fences > 1;
    pthread_mutex_unlock(&queue->lock);
    return full;
}

void fence_charge(fence *mark, const cupact_work *work) {
    const cupact_array *array = NULL;
    for (size_t cursor = 0; (array = work_next_kept(work, &cursor));) {
        allocation whole = allocation_of(array);
        if (whole.bytes >= LARGE_ARRAY_BYTES && is_newly_kept(mark->lane, whole.identity))
            mark->charge += whole.bytes;
    }
    if (!mark->charge || this_thread.role == ROLE_FINALIZER)
        return;
    for (struct timespec nap = {0}; is_full(mark->lane);) {
        if (nap.tv_nsec)
            nanosleep(&nap, NULL);
        if (nap.tv_nsec < 1000000)
            nap.tv_nsec += 20000;
        if (cleanup_await_pass(STUCK_CLEANUP_SECONDS) != CUPACT_OK || !gate_is_open())
            return;
    }
}

void fence_cancel(fence *mark) {
    bundle_end_uses(&mark->bundle);
    recycle(mark);
}

/* The work is already queued, so a failure here cannot fail the call. */
static fence_state record(fence *mark, CUstream stream) {
    /* An adopted handle may name another stream than last time. */
    if ((mark->stream_id || driver.cuStreamGetId(stream, &mark->stream_id) == CUDA_SUCCESS) &&
        driver.cuEventRecord(mark->event, stream) == CUDA_SUCCESS)
        return FENCE_RECORDED;
    CUstreamCaptureMode mode;
    bool relaxed = driver_relax(&mode) == CUDA_SUCCESS;
    CUresult result = driver.cuStreamSynchronize(stream);
    if (relaxed)
        UNDO(cuThreadExchangeStreamCaptureMode, &mode);
    /* With no proof that the work has ended, a leak is the only safe course. */
    if (result != CUDA_SUCCESS && !driver_is_fault(result)) {
        mark->bundle.count = 0;
        report_cleanup(driver_check("cuStreamSynchronize", result), "launch");
    }
    return FENCE_WITHOUT_EVENT;
}

/* LAUNCH-5. A fence joins the lane after its work was queued and before its event is recorded, so
 * with any number of threads, an event also proves the fences before it on its stream. */
void fence_commit(fence *mark, CUstream stream, unsigned long long stream_id) {
    lane *queue = mark->lane;
    mark->next = NULL;
    mark->stream_id = stream_id;
    atomic_store_explicit(&mark->state, FENCE_RECORDING, memory_order_relaxed);

    pthread_mutex_lock(&queue->lock);
    bool was_empty = !queue->oldest;
    *(was_empty ? &queue->oldest : &queue->newest->next) = mark;
    queue->newest = mark;
    queue->committed++;
    queue->kept_bytes += mark->charge;
    queue->charged_fences += mark->charge > 0;
    if (queue->spare)
        __builtin_prefetch(queue->spare->bundle.items, 1);
    pthread_mutex_unlock(&queue->lock);
    if (was_empty) {
        object_use_again(queue->parent);
        cleanup_defer(&queue->poll);
    }
    atomic_store_explicit(&mark->state, stream ? record(mark, stream) : FENCE_WITHOUT_EVENT,
                          memory_order_release);
}

static bool is_passed(fence *mark) {
    fence_state state = mark->state;
    if (state != FENCE_RECORDED)
        return state == FENCE_WITHOUT_EVENT;
    CUresult result = driver.cuEventQuery(mark->event);
    if (result == CUDA_SUCCESS || driver_is_fault(result)) /* CALL-7 */
        return true;
    if (result != CUDA_ERROR_NOT_READY && !mark->query_failed) {
        mark->query_failed = true;
        report_cleanup(driver_check("cuEventQuery", result), "launch");
    }
    return false;
}

static bool proves(const fence *later, const fence *earlier) {
    return later->state == FENCE_RECORDED && earlier->state == FENCE_RECORDED &&
           later->stream_id == earlier->stream_id;
}

/* A query costs almost half a launch, so this gallops ahead and then bisects. */
static cupact_status find_newest_passed(lane *queue, fence **passed) {
    OPEN_ON(entry, queue->gpu);
    pthread_mutex_lock(&queue->lock);
    fence *first = queue->oldest;
    const fence *last = queue->newest;
    pthread_mutex_unlock(&queue->lock);

    bool overshot = false;
    for (size_t stride = 1; stride > 0 && *passed != last;) {
        fence *probe = *passed ? (*passed)->next : first;
        size_t walked = 1;
        for (; walked < stride && probe != last && proves(probe->next, probe); walked++)
            probe = probe->next;
        if (is_passed(probe)) {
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
    fence *mark = CONTAINER_OF(finalizer, fence, finalizer);
    object *parent = mark->lane->parent;
    bundle_release_owners(&mark->bundle);
    recycle(mark);
    object_end_use(parent);
}

static void retire(fence *mark) {
    bundle_end_uses(&mark->bundle);
    if (mark->bundle.has_owners) {
        object_use_again(mark->lane->parent);
        mark->finalizer.run = finalize;
        cleanup_finalize(&mark->finalizer);
    } else {
        recycle(mark);
    }
}

/* CALL-5: it never waits for a fence, so a stalled stream delays no other. */
static void poll_lane(job *poll) {
    lane *queue = CONTAINER_OF(poll, lane, poll);
    fence *passed = NULL;
    IGNORE_ERROR(find_newest_passed(queue, &passed));
    if (!passed) {
        cleanup_again(poll, false);
        return;
    }
    pthread_mutex_lock(&queue->lock);
    fence *mark = queue->oldest;
    fence *rest = passed->next;
    for (const fence *done = mark; done != rest; done = done->next) {
        queue->retired++;
        queue->kept_bytes -= done->charge;
        queue->charged_fences -= done->charge > 0;
    }
    queue->oldest = rest;
    pthread_mutex_unlock(&queue->lock);

    while (mark != rest) {
        fence *next = mark->next;
        retire(mark);
        mark = next;
    }
    if (rest)
        cleanup_again(poll, true);
    else
        object_end_use(queue->parent);
}
