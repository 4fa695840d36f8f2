#include "lane.h"

#include <stdlib.h>
#include <sys/param.h>
#include <time.h>

#include "cleanup.h"
#include "process.h"
#include "report.h"
#include "stream.h"

#define CACHE_LINE_BYTES 64
#define MOST_ITEMS_FETCHED 16

static void poll_lane(job *poll);

void lane_init(lane *queue, object *parent, device *gpu) {
    *queue = (lane){.poll.run = poll_lane, .parent = parent, .gpu = gpu};
    pthread_mutex_init(&queue->lock, NULL);
}

/* Takes a list. */
static void recycle(fence *first) {
    lane *queue = first->lane;
    fence *last = first;
    while (last->next)
        last = last->next;
    pthread_mutex_lock(&queue->lock);
    last->next = queue->spare;
    queue->spare = first;
    pthread_mutex_unlock(&queue->lock);
}

static fence *take_spare(lane *queue) {
    fence *mark = atomic_exchange(&queue->at_hand, NULL);
    if (mark)
        return mark;
    pthread_mutex_lock(&queue->lock);
    if ((mark = queue->spare))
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

static bool has_no_room(lane *queue, const cupact_work *work) {
    pthread_mutex_lock(&queue->lock);
    bool no_room = ledger_has_no_room(&queue->ledger, work);
    pthread_mutex_unlock(&queue->lock);
    return no_room;
}

void lane_make_room(lane *queue, const cupact_work *work) {
    if (!queue->ledger.is_full || this_thread.role == ROLE_FINALIZER)
        return;
    for (struct timespec nap = {0}; has_no_room(queue, work);) {
        if (nap.tv_nsec)
            nanosleep(&nap, NULL);
        if (nap.tv_nsec < 1000000)
            nap.tv_nsec += 20000;
        if (cleanup_await_pass(STUCK_CLEANUP_SECONDS) != CUPACT_OK || !gate_is_open())
            return;
    }
}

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
    mark->query_failed = false;
    mark->bundle = (bundle){.items = mark->bundle.items};
    cupact_status status = mark->event && count <= mark->capacity ? CUPACT_OK : equip(mark, count);
    if (status == CUPACT_OK)
        *taken = mark;
    else
        recycle(mark);
    return status;
}

__attribute__((noinline)) void fence_cancel(fence *mark) {
    bundle_end_uses(&mark->bundle);
    recycle(mark);
}

static void fetch_for_writing(const void *memory, size_t bytes) {
    uintptr_t start = (uintptr_t)memory;
    for (uintptr_t line = start & -CACHE_LINE_BYTES; line < start + bytes; line += CACHE_LINE_BYTES)
#ifdef __x86_64__
        __asm__("prefetchw (%0)" : : "r"(line)); /* The builtin would fetch it only for reading. */
#else
        __builtin_prefetch((void *)line, 1);
#endif
}

/* Spares were last in the cleanup thread's cache. A launch leaves time to fetch the next ones. */
static void put_spare_at_hand(lane *queue) {
    fence *mark = queue->spare;
    if (!mark || queue->at_hand)
        return;
    if ((queue->spare = mark->next))
        fetch_for_writing(queue->spare, sizeof *mark);
    fetch_for_writing(mark->bundle.items,
                      MIN(mark->bundle.count, MOST_ITEMS_FETCHED) * sizeof(kept));
    atomic_store_explicit(&queue->at_hand, mark, memory_order_release);
}

/* The work is already queued, so a failure to record its fence cannot fail the call. */
SLOW_PATH static fence_state wait_instead(fence *mark, CUstream stream) {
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

static fence_state record(fence *mark, const cupact_stream *stream) {
    mark->stream_id = stream->id;
    /* An adopted handle may name another stream than last time. */
    if ((stream->id || driver.cuStreamGetId(stream->handle, &mark->stream_id) == CUDA_SUCCESS) &&
        driver.cuEventRecord(mark->event, stream->handle) == CUDA_SUCCESS)
        return FENCE_RECORDED;
    return wait_instead(mark, stream->handle);
}

/* LAUNCH-5. A fence joins the lane after its work was queued and before its event is recorded, so
 * with any number of threads, an event also proves the fences before it on its stream. */
void fence_commit(fence *mark, const cupact_stream *stream, const cupact_work *work) {
    lane *queue = mark->lane;
    atomic_store_explicit(&mark->state, FENCE_RECORDING, memory_order_relaxed);
    pthread_mutex_lock(&queue->lock);
    bool was_empty = !queue->oldest;
    *(was_empty ? &queue->oldest : &queue->newest->next) = mark;
    queue->newest = mark;
    mark->charge = ledger_add(&queue->ledger, work);
    put_spare_at_hand(queue);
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

/* Each query is a driver call, so this gallops ahead and then bisects. */
static cupact_status find_newest_passed(fence *first, const fence *last, fence **passed) {
    OPEN_ON(entry, first->lane->gpu);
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

/* Takes the fences up to `last` off the lane, as a list, and tells whether others are left. The
 * walk is made without the lock, for which a launch would otherwise sleep. */
static bool take_off(lane *queue, fence *first, fence *last) {
    size_t fences = 0, charged_fences = 0, bytes = 0;
    for (const fence *mark = first; mark; mark = mark == last ? NULL : mark->next) {
        fences++;
        charged_fences += mark->charge > 0;
        bytes += mark->charge;
    }
    pthread_mutex_lock(&queue->lock);
    ledger_remove(&queue->ledger, fences, charged_fences, bytes);
    bool any_left = (queue->oldest = last->next) != NULL;
    pthread_mutex_unlock(&queue->lock);
    last->next = NULL;
    return any_left;
}

static void finalize(job *finalizer) {
    fence *first = CONTAINER_OF(finalizer, fence, finalizer);
    object *parent = first->lane->parent;
    for (fence *mark = first; mark; mark = mark->next)
        bundle_release_owners(&mark->bundle);
    recycle(first);
    object_end_use(parent);
}

static void retire(fence *first) {
    bool has_owners = false;
    for (fence *mark = first; mark; mark = mark->next) {
        bundle_end_uses(&mark->bundle);
        has_owners |= mark->bundle.has_owners;
    }
    if (has_owners) {
        object_use_again(first->lane->parent);
        first->finalizer.run = finalize;
        cleanup_finalize(&first->finalizer);
    } else {
        recycle(first);
    }
}

/* CALL-5: it never waits for a fence, so a stalled stream delays no other. */
static void poll_lane(job *poll) {
    lane *queue = CONTAINER_OF(poll, lane, poll);
    pthread_mutex_lock(&queue->lock);
    fence *first = queue->oldest;
    const fence *last = queue->newest;
    pthread_mutex_unlock(&queue->lock);
    fence *passed = NULL;
    IGNORE_ERROR(find_newest_passed(first, last, &passed));
    if (!passed) {
        cleanup_again(poll, false);
        return;
    }
    bool any_left = take_off(queue, first, passed);
    retire(first);
    if (any_left)
        cleanup_again(poll, true);
    else
        object_end_use(queue->parent);
}
