#include "capture.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "checks.h"
#include "graph.h"

typedef struct capture {
    LIST_ENTRY(capture) link;
    CUstream stream;
    pid_t thread;
    CUgraph own_graph; /* NULL if the program supplied one. */
    const stack *began;
    bool broken;
    int askers; /* It does not end while they ask about it, since its stream could go. */
} capture;

static LIST_HEAD(, capture) captures;
static typeof(cuStreamGetCaptureInfo) *get_capture_info;
static typeof(cuStreamIsCapturing) *is_capturing;
static typeof(cuGetErrorName) *get_error_name; /* It only reads a table, so the lock is kept. */

bool any_capture_is_open(void) {
    return !LIST_EMPTY(&captures);
}

bool capture_point_of(CUstream stream, capture_point *point) {
    *point = (capture_point){};
    if (!any_capture_is_open() || stream == CU_STREAM_LEGACY)
        return false;
    if (!get_capture_info)
        return true;
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    const CUgraphNode *last = nullptr;
    const CUgraphEdgeData *edges = nullptr;
    size_t count = 0;
    begin_asking_driver();
    if (get_capture_info(stream, &status, nullptr, &point->graph, &last, &edges, &count) ==
            CUDA_SUCCESS &&
        status == CU_STREAM_CAPTURE_STATUS_ACTIVE && count == 1)
        point->node = *last;
    end_asking_driver();
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

static bool is_reachable(const capture *open) {
    return open->stream != CU_STREAM_PER_THREAD || open->thread == gettid();
}

static bool has_broken(capture *open) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    open->askers++;
    begin_asking_driver();
    (void)is_capturing(open->stream, &status);
    end_asking_driver();
    open->askers--;
    return status == CU_STREAM_CAPTURE_STATUS_INVALIDATED;
}

static void report_break(capture *open, watched *culprit) {
    if (open->broken)
        return;
    open->broken = true;
    bool is_drop = is_call(culprit, "cuMemFree* cu*Unload cu*Destroy cuMemUnmap cuMemRelease");
    const char *whose = open->thread == gettid() ? "its own" : "another";
    const char *error = "an error";
    (void)get_error_name(culprit->call->result, &error);
    report(&(breach){"capture",
                     is_drop ? "CLEAN-6" : "LAUNCH-8",
                     TEXT("%s broke %s thread's capture", culprit->name, whose),
                     {{"broke", stack_of(culprit), TEXT("thread %d, %s", gettid(), error)},
                      {"began", open->began, TEXT("thread %d", open->thread)}}});
}

/* With the first of these errors, a call only suffers from what another has done. */
static bool may_be_culprit(const watched *call) {
    CUresult result = call->call->result;
    if (result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
        is_call(call, "cuStreamIsCapturing cuStreamGetCaptureInfo"))
        return false;
    return result >= CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED &&
           result <= CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
}

void capture_check_failure(watched *call) {
    if (!any_capture_is_open() || current_callback || !may_be_culprit(call))
        return;
    capture *open;
    LIST_FOREACH(open, &captures, link) {
        if (!open->broken && is_reachable(open) && has_broken(open))
            report_break(open, call);
    }
}

static void begin(watched *call) {
    capture *new = allocate(sizeof *new);
    new->stream = stream_named(call, call->arguments[0]);
    new->thread = gettid();
    new->began = stack_of(call);
    LIST_INSERT_HEAD(&captures, new, link);
    capture_point start;
    if (strcmp(call->name, "cuStreamBeginCapture") == 0 && capture_point_of(new->stream, &start))
        graph_created(new->own_graph = start.graph);
}

static void before_end(watched *call) {
    CUstream stream = stream_named(call, call->arguments[0]);
    capture *open;
    do {
        LIST_FOREACH(open, &captures, link) {
            if (open->stream == stream && is_reachable(open))
                break;
        }
        if (open && open->askers) {
            watch_unlock();
            sched_yield();
            watch_lock();
        } else if (open) {
            LIST_REMOVE(open, link);
            call->capture = open;
        }
    } while (open && !call->capture);
}

static void after_end(watched *call) {
    capture *ended = call->capture;
    if (!ended)
        return;
    bool is_end = strcmp(call->name, "cuStreamEndCapture") == 0;
    if (call->call->result != CUDA_SUCCESS || !is_end) {
        if (may_be_culprit(call))
            report_break(ended, call);
        graph_forget(ended->own_graph);
    }
    free(ended);
}

void capture_start(void) {
    get_capture_info = interposer->unwatched("cuStreamGetCaptureInfo_v3");
    get_error_name = interposer->unwatched("cuGetErrorName");
    is_capturing = interposer->unwatched("cuStreamIsCapturing");
    hook_success("cuStreamBeginCapture cuStreamBeginCaptureToGraph", begin);
    hook_before("cuStreamEndCapture cuStreamDestroy", before_end);
    hook_after("cuStreamEndCapture cuStreamDestroy", after_end);
}
