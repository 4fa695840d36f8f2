/* Several threads may launch into one capture, but the driver's graph has no lock. So each takes
 * the capture's lock for its turn.
 *
 * A capture's graph keeps the parameters of its nodes through the driver's user objects, which
 * follow every copy that the driver makes. That is all that another library's capture needs. Ours
 * also lists its nodes, and from its end on that list keeps them instead. */
#include "graph.h"

/* It guards the list, which a graph leaves only under its capture's lock. Holders of that lock take
 * this one, so a thread that waited for a capture's lock under this one would never get it. */
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static cupact_graph *open_graphs;

/* NULL if the capture is another library's. */
static cupact_graph *find_graph(unsigned long long capture_id) {
    pthread_mutex_lock(&list_lock);
    cupact_graph *graph = open_graphs;
    while (graph && graph->capture_id != capture_id)
        graph = graph->next_open;
    pthread_mutex_unlock(&list_lock);
    return graph;
}

typedef struct capture_state {
    cuuint64_t id;
    CUgraph graph;
    const CUgraphNode *ends;
    size_t end_count;
} capture_state;

/* Without the capture's lock, only its number may be asked for. */
static cupact_status inspect(CUstream stream, const graph_lock *held, capture_state *state) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    const CUgraphEdgeData *edges = nullptr;
    TRY(DRIVER(cuStreamGetCaptureInfo, stream, &status, &state->id, held ? &state->graph : nullptr,
               held ? &state->ends : nullptr, held ? &edges : nullptr,
               held ? &state->end_count : nullptr));
    if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE || (held && state->id != held->capture_id))
        return FAIL(CUPACT_ERROR_CAPTURE, "the stream's capture has ended or is broken");
    return CUPACT_OK;
}

static cupact_status attach(node_params *params, CUgraph graph, CUuserObject *attachment) {
    TRY(DRIVER(cuUserObjectCreate, attachment, params, object_end_use, 1,
               CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    object_use_again(params);
    /* Not a move: who owns the reference after a failed one is not documented. */
    cupact_status status = DRIVER(cuGraphRetainUserObject, graph, *attachment, 1, 0);
    UNDO(cuUserObjectRelease, *attachment, 1);
    return status;
}

/* GRAPH-2 */
cupact_status capture_add(cupact_stream *stream, node_params *params, bool was_issued) {
    capture_state state = {};
    TRY(inspect(stream->handle, nullptr, &state));
    LOCK_CAPTURE(state.id);
    cupact_graph *ours = find_graph(state.id);
    TRY(inspect(stream->handle, &held, &state));
    if (ours)
        TRY(table_reserve(&ours->nodes.table, 1));
    CUuserObject attachment = nullptr;
    TRY(attach(params, state.graph, &attachment));
    if (was_issued || prepared_is_empty(&params->work))
        return CUPACT_OK;
    /* A failure may have broken the capture and freed its graph, so the parameters stay attached.
     * They are not committed, and go with the graph. */
    TRY(prepared_issue(&params->work, stream->handle));
    if (ours && inspect(stream->handle, &held, &state) == CUPACT_OK && state.end_count == 1)
        nodes_append(&ours->nodes, state.ends[0], params)->attachment = attachment;
    return CUPACT_OK;
}

cupact_status capture_begin(cupact_graph *graph, cupact_stream *stream) {
    assert(!graph->origin);
    /* First, so that a launch that the driver captures finds the count raised afterwards. */
    graph->gpu->captures_open++;
    /* Our own streams never block, so the legacy stream is nothing to them. */
    ON_EXIT(legacy_unlock) bool is_held = !stream->is_ours && !pthread_rwlock_wrlock(&legacy_lock);
    TRY_OR(DRIVER(cuStreamBeginCapture, stream->handle, CU_STREAM_CAPTURE_MODE_RELAXED),
           graph->gpu->captures_open--);
    capture_state state = {};
    cupact_status status = inspect(stream->handle, nullptr, &state);
    graph->origin = object_use_again(stream);
    graph->capture_id = state.id;
    pthread_mutex_lock(&list_lock);
    graph->next_open = open_graphs;
    open_graphs = graph;
    pthread_mutex_unlock(&list_lock);
    return status;
}

static bool is_still_capturing(CUstream stream) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUresult result = driver.cuStreamIsCapturing(stream, &status);
    return result == CUDA_SUCCESS ? status != CU_STREAM_CAPTURE_STATUS_NONE
                                  : !driver_is_fault(result);
}

cupact_status capture_end(cupact_graph *graph) {
    assert(graph->origin);
    TRY_SCOPE(scope_open_on, graph->gpu);
    LOCK_CAPTURE(graph->capture_id);
    CUstream stream = graph->origin->handle;
    CUgraph *handle = &graph->nodes.source->graph;
    CUresult result = driver.cuStreamEndCapture(stream, handle);
    if (result == CUDA_SUCCESS || !is_still_capturing(stream)) {
        pthread_mutex_lock(&list_lock);
        cupact_graph **link = &open_graphs;
        while (*link != graph)
            link = &(*link)->next_open;
        *link = graph->next_open;
        pthread_mutex_unlock(&list_lock);
        graph->gpu->captures_open--;
        object_end_use(graph->origin);
        graph->origin = nullptr;
    }
    TRY_DOING(driver_check("cuStreamEndCapture", result), "the capture failed");
    /* A copy that another library took meanwhile still keeps them. If this fails, the parameters
     * merely live as long as the graph. */
    FOR_EACH(node, item, &graph->nodes.table)
        UNDO(cuGraphReleaseUserObject, *handle, item->attachment, 1);
    return CUPACT_OK;
}
