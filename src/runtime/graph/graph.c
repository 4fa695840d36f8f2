/* Building and editing graphs.
 *
 * A graph is being captured (it has an `origin`), finished, or closed. A finished graph's source is
 * its own until an executable is updated from it, and shared from then until stop_sharing().
 *
 * GRAPH-7: each change takes its steps in an order that lets a failure undo them, and takes the
 * owners last. */
#include "graph.h"

static void abandon_capture(void *self) {
    cupact_graph *graph = self;
    if (graph->origin)
        IGNORE_ERROR(capture_end(graph));
}

static cupact_status dispose(void *self) {
    cupact_graph *graph = self;
    abandon_capture(graph);
    if (graph->origin) { /* The list of open captures still points here. */
        object_retain_weak(graph);
        return CUPACT_ERROR_CAPTURE;
    }
    nodes_release(&graph->nodes);
    return CUPACT_OK;
}

/* CLEAN-10: the nodes go at once, so that the next collection finds no use of them. */
static void schedule(job *disposal) {
    bool is_captured = CONTAINER_OF(disposal, cupact_graph, base.job)->origin;
    (is_captured ? cleanup_defer : dispose_at_once)(disposal);
}

static cupact_status traverse(void *self, const traversal *walk) {
    cupact_graph *graph = self;
    TRY_USE_GRAPH(graph);
    return nodes_traverse(&graph->nodes, walk);
}

static const object_kind graph_kind = {.name = "graph",
                                       .exclusive = true,
                                       .on_close = abandon_capture,
                                       .schedule = schedule,
                                       .dispose = dispose,
                                       .traverse = traverse};

static cupact_status graph_create_empty(device *gpu, cupact_graph **created) {
    cleanup_keep_pace();
    TRY(object_create(&graph_kind, sizeof **created, created));
    (*created)->gpu = gpu;
    (*created)->nodes = EMPTY_NODE_SET;
    return CUPACT_OK;
}

cupact_status graph_check_finished(const cupact_graph *graph) {
    if (graph->origin)
        return FAIL(CUPACT_ERROR_CAPTURE, "the graph is still being captured");
    return graph->nodes.source->graph ? CUPACT_OK
                                      : FAIL(CUPACT_ERROR_CLOSED, "the graph is closed");
}

cupact_status cupact_graph_create(int device_index, cupact_graph **created) {
    TRY_NOT_NULL(created);
    TRY_SCOPE(scope_open_on_number, device_index);
    SCOPED(cupact_graph, graph);
    TRY(graph_create_empty(scope.gpu, &graph));
    TRY(driver_graph_create(scope.gpu, nullptr, &graph->nodes.source));
    TRY(DRIVER(cuGraphCreate, &graph->nodes.source->graph, 0));
    HAND_OVER(graph, created);
    return CUPACT_OK;
}

cupact_status cupact_capture_begin(cupact_stream *stream, cupact_graph **begun) {
    TRY_NOT_NULL(begun);
    TRY_SCOPE(scope_open_for, &stream);
    if (stream->handle == CU_STREAM_LEGACY || stream->handle == CU_STREAM_PER_THREAD)
        return FAIL(CUPACT_ERROR_CAPTURE, "a default stream cannot be captured; create a stream");
    TRY(stream_refuse_capture(stream, "begin another capture"));
    SCOPED(cupact_graph, graph); /* After a failure, its release abandons the capture. */
    TRY(graph_create_empty(stream->gpu, &graph));
    TRY(driver_graph_create(stream->gpu, nullptr, &graph->nodes.source));
    TRY(capture_begin(graph, stream));
    HAND_OVER(graph, begun);
    return CUPACT_OK;
}

cupact_status cupact_capture_end(cupact_graph *graph) {
    TRY_USE_EXCLUSIVELY(graph);
    if (!graph->origin)
        return FAIL(CUPACT_ERROR_CAPTURE, "the graph is not being captured");
    cupact_status status = capture_end(graph);
    if (status != CUPACT_OK && !graph->origin) /* GRAPH-7 */
        object_close(graph);
    return status;
}

cupact_status cupact_graph_clone(cupact_graph *graph, cupact_graph **cloned) {
    TRY_NOT_NULL(cloned);
    TRY_USE_GRAPH(graph);
    TRY_SCOPE(scope_open_on, graph->gpu);
    SCOPED(cupact_graph, clone);
    TRY(graph_create_empty(graph->gpu, &clone));
    LOCK_FAMILY(graph->nodes.source);
    TRY(nodes_clone(&graph->nodes, &clone->nodes));
    HAND_OVER(clone, cloned);
    return CUPACT_OK;
}

int cupact_graph_device(const cupact_graph *graph) {
    return graph ? graph->gpu->index : CUPACT_CURRENT_DEVICE;
}

cupact_status cupact_graph_nodes(cupact_graph *graph, cupact_node *nodes, size_t capacity,
                                 size_t *count) {
    TRY_NOT_NULL(count);
    if (capacity)
        TRY_NOT_NULL(nodes);
    TRY_USE_GRAPH(graph);
    *count = table_count(&graph->nodes.table);
    for (const node *item = nullptr; capacity-- && (item = table_next(&graph->nodes.table, item));)
        *nodes++ = item->key.id;
    return CUPACT_OK;
}

/* A dependent kernel may start when the kernel before it says so. */
static CUgraphEdgeData edge_between(const prepared_work *first, const prepared_work *second) {
    if (first->kind == CUPACT_WORK_KERNEL && second->kind == CUPACT_WORK_KERNEL &&
        second->launch.config.dependent)
        return (CUgraphEdgeData){.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
                                 .type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
    return (CUgraphEdgeData){};
}

/* An updated executable shares the driver's graph, and clones it only when it is first edited. So
 * the graph takes a clone before any change but a kernel's arguments, which that edit writes anew.
 * A graph that cannot be cloned may change in place, since no executable can clone it either. */
static cupact_status stop_sharing(cupact_graph *graph) {
    if (graph->nodes.source->base.references == 1)
        return CUPACT_OK;
    SCOPED_NODES(other);
    cupact_status status = nodes_clone(&graph->nodes, &other);
    if (status == CUPACT_OK)
        nodes_swap(&graph->nodes, &other);
    return status == CUPACT_ERROR_UNSUPPORTED ? CUPACT_OK : status;
}

/* What a mutation is to do: add a node after others, or edit one. */
typedef struct change {
    cupact_graph *graph;
    bool is_edit;
    cupact_node id; /* Of the node to edit, or of the one that was added. */
    const cupact_node *after;
    size_t after_count;
} change;

static cupact_status add_to_driver(const change *what, const prepared_work *added,
                                   CUgraphNode *handle) {
    const node_set *nodes = &what->graph->nodes;
    size_t count = what->after_count;
    ON_EXIT(free_at)
    CUgraphNode *before =
        count ? calloc(count, sizeof(CUgraphNode) + sizeof(CUgraphEdgeData)) : nullptr;
    if (count && !before)
        return OUT_OF_HOST_MEMORY();
    CUgraphEdgeData *edges = count ? (CUgraphEdgeData *)(before + count) : nullptr;
    for (size_t i = 0; i < count; i++) {
        node *found = nullptr;
        TRY(nodes_find(nodes, what->after[i], &found));
        before[i] = found->handle;
        edges[i] = edge_between(&found->params->work, added);
    }
    CUgraphNodeParams described;
    TRY(prepared_as_node(added, &described));
    return DRIVER(cuGraphAddNode, handle, nodes->source->graph, before, edges, count, &described);
}

static cupact_status set_attributes(CUgraphNode handle, const prepared_work *added) {
    CUlaunchAttribute attributes[MAX_LAUNCH_ATTRIBUTES];
    unsigned count = added->kind == CUPACT_WORK_KERNEL ? prepared_attributes(added, attributes) : 0;
    for (unsigned i = 0; i < count; i++)
        if (attributes[i].id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
            TRY(DRIVER(cuGraphKernelNodeSetAttribute, handle, attributes[i].id,
                       &attributes[i].value));
    return CUPACT_OK;
}

static cupact_status add_node(change *what, node_params *params) {
    node_set *nodes = &what->graph->nodes;
    TRY(table_reserve(&nodes->table, 1));
    CUgraphNode handle = nullptr;
    TRY(add_to_driver(what, &params->work, &handle));
    cupact_status status = set_attributes(handle, &params->work);
    if (status == CUPACT_OK)
        what->id = nodes_append(nodes, handle, params)->key.id;
    else if (driver.cuGraphDestroyNode(handle) != CUDA_SUCCESS)
        object_close(what->graph); /* It now has a node whose memory nothing keeps. */
    return status;
}

static cupact_status apply_work(change *what, const cupact_work *work, const node_set *child) {
    cupact_graph *graph = what->graph;
    node *edited = nullptr;
    if (what->is_edit)
        TRY(nodes_find(&graph->nodes, what->id, &edited));
    device *gpu = edited ? edited->params->work.gpu : graph->gpu;
    TRY_SCOPE(scope_open_on, gpu);
    SCOPED(node_params, made);
    TRY(node_params_create(work, edited ? edited->params : nullptr, gpu, &made));
    if (child) { /* GRAPH-3: the driver copies the child, so the copy's parameters are kept here. */
        made->work.child = child->source->graph;
        FOR_EACH(node, item, &child->table)
            node_params_keep(object_use_again(item->params), &made->keeps);
    }
    LOCK_FAMILIES(graph->nodes.source, child ? child->source : nullptr);
    if (!edited || !node_params_have_same_code(made, edited->params)) {
        TRY(stop_sharing(graph));
        edited = table_find(&graph->nodes.table, what->id);
    }
    TRY(edited ? node_params_apply(made, edited->handle) : add_node(what, made));
    if (edited) {
        object_end_use(edited->params);
        edited->params = object_use_again(made);
    }
    graph->nodes.has_priorities |= child && child->has_priorities;
    node_params_commit(made);
    return CUPACT_OK;
}

static cupact_status apply(change *what, const cupact_work *work) {
    TRY_NOT_NULL(work);
    if (work->kind != CUPACT_WORK_CHILD)
        return apply_work(what, work, nullptr);
    cupact_graph *child = work->child;
    if (child == what->graph)
        return FAIL(CUPACT_ERROR_INVALID, "a graph cannot be its own child; add a clone");
    TRY_USE_GRAPH(child);
    cupact_work counted = {.kind = CUPACT_WORK_CHILD, .count = table_count(&child->nodes.table)};
    return apply_work(what, &counted, &child->nodes);
}

cupact_status cupact_graph_add(cupact_graph *graph, const cupact_work *work,
                               const cupact_node *after, size_t after_count, cupact_node *added) {
    TRY_USE_GRAPH(graph);
    if (after_count)
        TRY_NOT_NULL(after);
    change what = {.graph = graph, .after = after, .after_count = after_count};
    TRY(apply(&what, work));
    if (added)
        *added = what.id;
    return CUPACT_OK;
}

cupact_status cupact_graph_edit(cupact_graph *graph, cupact_node id, const cupact_work *work) {
    TRY_USE_GRAPH(graph);
    return apply(&(change){.graph = graph, .is_edit = true, .id = id}, work);
}

cupact_status cupact_graph_remove(cupact_graph *graph, cupact_node id) {
    TRY_USE_GRAPH(graph);
    TRY_SCOPE(scope_open_on, graph->gpu);
    LOCK_FAMILY(graph->nodes.source);
    TRY(stop_sharing(graph));
    node *removed = nullptr;
    TRY(nodes_find(&graph->nodes, id, &removed));
    TRY(DRIVER(cuGraphDestroyNode, removed->handle));
    object_end_use(removed->params);
    table_remove(&graph->nodes.table, removed);
    return CUPACT_OK;
}

static cupact_status set_edge(cupact_graph *graph, cupact_node first, cupact_node second,
                              bool present) {
    TRY_USE_GRAPH(graph);
    TRY_SCOPE(scope_open_on, graph->gpu);
    LOCK_FAMILY(graph->nodes.source);
    TRY(stop_sharing(graph));
    node *from = nullptr;
    node *to = nullptr;
    TRY(nodes_find(&graph->nodes, first, &from));
    TRY(nodes_find(&graph->nodes, second, &to));
    CUgraph handle = graph->nodes.source->graph;
    CUgraphEdgeData edge = edge_between(&from->params->work, &to->params->work);
    if (present)
        TRY_DOING(DRIVER(cuGraphAddDependencies, handle, &from->handle, &to->handle, &edge, 1),
                  "connecting two nodes, which must be distinct and not yet connected");
    else
        TRY_DOING(DRIVER(cuGraphRemoveDependencies, handle, &from->handle, &to->handle, &edge, 1),
                  "disconnecting two nodes, which must be connected");
    return CUPACT_OK;
}

cupact_status cupact_graph_connect(cupact_graph *graph, cupact_node first, cupact_node second) {
    return set_edge(graph, first, second, true);
}

cupact_status cupact_graph_disconnect(cupact_graph *graph, cupact_node first, cupact_node second) {
    return set_edge(graph, first, second, false);
}
