/* Stream capture, ours or another library's. Several threads may launch into one capture, but the
 * driver's graph has no lock, so each claims the capture for its turn. */
#include "capture.h"

#include "graph.h"
#include "stream.h"

/* It guards the list, which a graph leaves only under its capture's claim. Holders of claims take
 * it, so a thread that waited for a claim under it would never get one. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static cupact_graph *open_graphs;

/* NULL if the capture is another library's. */
static cupact_graph *find_graph(unsigned long long capture_id) {
    pthread_mutex_lock(&lock);
    cupact_graph *graph = open_graphs;
    while (graph && graph->capture_id != capture_id)
        graph = graph->next_open;
    pthread_mutex_unlock(&lock);
    return graph;
}

typedef struct capture_state {
    cuuint64_t id;
    CUgraph graph;
    const CUgraphNode *ends;
    size_t end_count;
} capture_state;

/* Without a claim, only the number may be asked for. */
static cupact_status inspect(CUstream stream, const claim *turn, capture_state *state) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    const CUgraphEdgeData *edges = NULL;
    TRY(DRIVER(cuStreamGetCaptureInfo, stream, &status, &state->id, turn ? &state->graph : NULL,
               turn ? &state->ends : NULL, turn ? &edges : NULL, turn ? &state->end_count : NULL));
    if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE || (turn && state->id != turn->capture_id))
        return FAIL(CUPACT_ERROR_CAPTURE, "the stream's capture has ended or is broken");
    return CUPACT_OK;
}

/* GRAPH-2 */
cupact_status capture_add(cupact_stream *stream, version *work) {
    capture_state state = {0};
    TRY(inspect(stream->handle, NULL, &state));
    CLAIM_CAPTURE(state.id);
    cupact_graph *ours = find_graph(state.id);
    TRY(inspect(stream->handle, &turn, &state));
    if (ours)
        TRY(table_reserve(&ours->nodes.table, 1));
    CUuserObject attachment = NULL;
    TRY(version_attach(work, state.graph, &attachment));
    /* A failure may have broken the capture and freed its graph, so the version stays attached. It
     * is not committed, and goes with the graph. */
    TRY(task_issue(&work->task, stream->handle));
    if (ours && !task_is_empty(&work->task) &&
        inspect(stream->handle, &turn, &state) == CUPACT_OK && state.end_count == 1)
        nodes_append(&ours->nodes, state.ends[0], work)->attachment = attachment;
    return CUPACT_OK;
}

bool capture_is_open_on(const device *gpu) {
    pthread_mutex_lock(&lock);
    const cupact_graph *graph = open_graphs;
    while (graph && graph->gpu != gpu)
        graph = graph->next_open;
    pthread_mutex_unlock(&lock);
    return graph != NULL;
}

static bool is_still_capturing(CUstream stream) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUresult result = driver.cuStreamIsCapturing(stream, &status);
    return result == CUDA_SUCCESS ? status != CU_STREAM_CAPTURE_STATUS_NONE
                                  : !driver_is_fault(result);
}

/* It leaves the capture open only if the driver does. */
static cupact_status finish(cupact_graph *graph) {
    OPEN_ON(entry, graph->gpu);
    CLAIM_CAPTURE(graph->capture_id);
    CUstream stream = graph->origin->handle;
    CUgraph *handle = &graph->nodes.source->graph;
    CUresult result = driver.cuStreamEndCapture(stream, handle);
    if (result == CUDA_SUCCESS || !is_still_capturing(stream)) {
        pthread_mutex_lock(&lock);
        cupact_graph **link = &open_graphs;
        while (*link != graph)
            link = &(*link)->next_open;
        *link = graph->next_open;
        pthread_mutex_unlock(&lock);
        object_end_use(graph->origin);
        graph->origin = NULL;
    }
    TRY_DOING(driver_check("cuStreamEndCapture", result), "the capture failed");
    /* The table keeps them from now on. A copy that another library took meanwhile still does. */
    FOR_EACH(node, item, &graph->nodes.table) {
        version_detach(*handle, item->attachment);
    }
    return CUPACT_OK;
}

cupact_status cupact_capture_begin(cupact_stream *stream, cupact_graph **begun) {
    REQUIRE(begun);
    OPEN_FOR(entry, stream);
    if (stream->handle == CU_STREAM_LEGACY || stream->handle == CU_STREAM_PER_THREAD)
        return FAIL(CUPACT_ERROR_CAPTURE, "a default stream cannot be captured; create a stream");
    TRY(stream_refuse_capture(stream, "begin another capture"));
    SCOPED(cupact_graph, graph);
    TRY(graph_create_empty(stream->gpu, &graph));
    TRY(driver_graph_create(stream->gpu, NULL, &graph->nodes.source));
    TRY(DRIVER(cuStreamBeginCapture, stream->handle, CU_STREAM_CAPTURE_MODE_RELAXED));
    capture_state state = {0};
    cupact_status status = inspect(stream->handle, NULL, &state);
    graph->origin = object_use_again(stream);
    graph->end_capture = finish;
    graph->capture_id = state.id;
    pthread_mutex_lock(&lock);
    graph->next_open = open_graphs;
    open_graphs = graph;
    pthread_mutex_unlock(&lock);
    /* After a failure, the graph's release abandons the capture. */
    if (status == CUPACT_OK)
        HAND_OVER(graph, begun);
    return status;
}

cupact_status cupact_capture_end(cupact_graph *graph) {
    USE_EXCLUSIVELY(graph);
    if (!graph->origin)
        return FAIL(CUPACT_ERROR_CAPTURE, "the graph is not being captured");
    cupact_status status = finish(graph);
    if (status != CUPACT_OK && !graph->origin) /* GRAPH-7 */
        object_close(graph);
    return status;
}
