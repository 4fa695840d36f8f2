/* Building and editing graphs.
 *
 * A graph is being captured (it has an `origin`), finished, or closed. A finished graph's source is
 * its own until an executable is updated from it, and shared from then until stop_sharing().
 *
 * GRAPH-7: each change takes its steps in an order that lets a failure undo them, and takes the
 * owners last. */
#include "graph.h"

#include "cleanup.h"
#include "door.h"

static void abandon_capture(void *self) {
    cupact_graph *graph = self;
    if (graph->origin)
        IGNORE_ERROR(graph->end_capture(graph));
}

static cupact_status dispose(void *self) {
    cupact_graph *graph = self;
    abandon_capture(graph);
    if (graph->origin) { /* The list of open captures still points here. */
        object_pin(graph);
        return CUPACT_ERROR_CAPTURE;
    }
    nodes_release(&graph->nodes);
    return CUPACT_OK;
}

/* CLEAN-10: the nodes go at once, so that the next collection finds no use of them. */
static void hand_off(job *disposal) {
    bool is_captured = CONTAINER_OF(disposal, cupact_graph, base.job)->origin;
    (is_captured ? cleanup_defer : dispose_at_once)(disposal);
}

static cupact_status traverse(void *self, const traversal *walk) {
    cupact_graph *graph = self;
    USE_GRAPH(graph);
    return nodes_traverse(&graph->nodes, walk);
}

static const object_kind graph_kind = {.name = "graph",
                                       .exclusive = true,
                                       .on_close = abandon_capture,
                                       .hand_off = hand_off,
                                       .dispose = dispose,
                                       .traverse = traverse};

cupact_status graph_create_empty(device *gpu, cupact_graph **created) {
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
    REQUIRE(created);
    OPEN_ON_INDEX(entry, device_index, gpu);
    SCOPED(cupact_graph, graph);
    TRY(graph_create_empty(gpu, &graph));
    TRY(driver_graph_create(gpu, NULL, &graph->nodes.source));
    TRY(DRIVER(cuGraphCreate, &graph->nodes.source->graph, 0));
    HAND_OVER(graph, created);
    return CUPACT_OK;
}

cupact_status cupact_graph_clone(cupact_graph *graph, cupact_graph **cloned) {
    REQUIRE(cloned);
    USE_GRAPH(graph);
    OPEN_ON(entry, graph->gpu);
    SCOPED(cupact_graph, clone);
    TRY(graph_create_empty(graph->gpu, &clone));
    CLAIM_FAMILY(graph->nodes.source);
    TRY(nodes_clone(&graph->nodes, &clone->nodes));
    HAND_OVER(clone, cloned);
    return CUPACT_OK;
}

int cupact_graph_device(const cupact_graph *graph) {
    return graph->gpu->index;
}

cupact_status cupact_graph_nodes(cupact_graph *graph, cupact_node *nodes, size_t capacity,
                                 size_t *count) {
    REQUIRE(count);
    if (capacity)
        REQUIRE(nodes);
    USE_GRAPH(graph);
    *count = table_count(&graph->nodes.table);
    for (const node *item = NULL; capacity-- && (item = table_next(&graph->nodes.table, item));)
        *nodes++ = item->entry.id;
    return CUPACT_OK;
}

/* A dependent kernel may start when the kernel before it says so. */
static CUgraphEdgeData edge_between(const task *first, const task *second) {
    if (first->kind == CUPACT_WORK_KERNEL && second->kind == CUPACT_WORK_KERNEL &&
        second->launch.config.dependent)
        return (CUgraphEdgeData){.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
                                 .type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
    return (CUgraphEdgeData){0};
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
    CUgraphNode *predecessors;
    CUgraphEdgeData *edges;
    CUgraphNode handle;
} change;

static cupact_status find_predecessors(change *what, const task *added) {
    size_t count = what->after_count;
    if (count == 0)
        return CUPACT_OK;
    REQUIRE(what->after);
    if (!(what->predecessors = calloc(count, sizeof(CUgraphNode) + sizeof *what->edges)))
        return OUT_OF_HOST_MEMORY();
    what->edges = (CUgraphEdgeData *)(what->predecessors + count);
    for (size_t i = 0; i < count; i++) {
        node *before = NULL;
        TRY(nodes_find(&what->graph->nodes, what->after[i], &before));
        what->predecessors[i] = before->handle;
        what->edges[i] = edge_between(&before->work->task, added);
    }
    return CUPACT_OK;
}

static cupact_status add_to_driver(CUgraphNodeParams *parameters, void *data) {
    change *what = data;
    return DRIVER(cuGraphAddNode, &what->handle, what->graph->nodes.source->graph,
                  what->predecessors, what->edges, what->after_count, parameters);
}

static cupact_status set_attributes(CUgraphNode handle, const task *added) {
    CUlaunchAttribute attributes[MAX_LAUNCH_ATTRIBUTES];
    unsigned count = added->kind == CUPACT_WORK_KERNEL ? task_attributes(added, attributes) : 0;
    for (unsigned i = 0; i < count; i++)
        if (attributes[i].id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
            TRY(DRIVER(cuGraphKernelNodeSetAttribute, handle, attributes[i].id,
                       &attributes[i].value));
    return CUPACT_OK;
}

static cupact_status add_node(change *what, version *work) {
    node_set *nodes = &what->graph->nodes;
    TRY(table_reserve(&nodes->table, 1));
    TRY(find_predecessors(what, &work->task));
    TRY(task_as_node(&work->task, add_to_driver, what));
    cupact_status status = set_attributes(what->handle, &work->task);
    if (status == CUPACT_OK)
        what->id = nodes_append(nodes, what->handle, work)->entry.id;
    else if (driver.cuGraphDestroyNode(what->handle) != CUDA_SUCCESS)
        object_close(what->graph); /* It now has a node whose memory nothing keeps. */
    return status;
}

static cupact_status edit_node(node *edited, version *work) {
    TRY(version_apply(work, edited->handle));
    object_end_use(edited->work);
    edited->work = object_use_again(work);
    return CUPACT_OK;
}

/* GRAPH-3: the driver copies the child, so the copy's versions are kept here. */
static void keep_child(version *made, const node_set *child) {
    made->task.child = child->source->graph;
    FOR_EACH(node, item, &child->table) {
        bundle_add(&made->bundle, (kept){.used = object_use_again(item->work)});
        made->bundle.leads_to_finalizers |= item->work->bundle.leads_to_finalizers;
    }
}

static cupact_status apply_work(change *what, const cupact_work *work, const node_set *child) {
    cupact_graph *graph = what->graph;
    node *edited = NULL;
    if (what->is_edit)
        TRY(nodes_find(&graph->nodes, what->id, &edited));
    device *gpu = edited ? edited->work->task.gpu : graph->gpu;
    OPEN_ON(entry, gpu);
    SCOPED(version, made);
    TRY(version_create(work, edited ? edited->work : NULL, gpu, &made));
    if (child)
        keep_child(made, child);
    CLAIM_FAMILIES(graph->nodes.source, child ? child->source : NULL);
    if (!edited || !version_has_same_code(made, edited->work)) {
        TRY(stop_sharing(graph));
        edited = table_find(&graph->nodes.table, what->id);
    }
    TRY(edited ? edit_node(edited, made) : add_node(what, made));
    graph->nodes.has_priorities |= child && child->has_priorities;
    version_commit(made);
    return CUPACT_OK;
}

static cupact_status apply(change *what, const cupact_work *work) {
    REQUIRE(work);
    if (work->kind != CUPACT_WORK_CHILD)
        return apply_work(what, work, NULL);
    cupact_graph *child = work->child;
    if (child == what->graph)
        return FAIL(CUPACT_ERROR_INVALID, "a graph cannot be its own child; add a clone");
    USE_GRAPH(child);
    cupact_work counted = {.kind = CUPACT_WORK_CHILD, .count = table_count(&child->nodes.table)};
    return apply_work(what, &counted, &child->nodes);
}

cupact_status cupact_graph_add(cupact_graph *graph, const cupact_work *work,
                               const cupact_node *after, size_t after_count, cupact_node *added) {
    USE_GRAPH(graph);
    change what = {.graph = graph, .after = after, .after_count = after_count};
    cupact_status status = apply(&what, work);
    free(what.predecessors);
    if (status == CUPACT_OK && added)
        *added = what.id;
    return status;
}

cupact_status cupact_graph_edit(cupact_graph *graph, cupact_node id, const cupact_work *work) {
    USE_GRAPH(graph);
    return apply(&(change){.graph = graph, .is_edit = true, .id = id}, work);
}

cupact_status cupact_graph_remove(cupact_graph *graph, cupact_node id) {
    USE_GRAPH(graph);
    OPEN_ON(entry, graph->gpu);
    CLAIM_FAMILY(graph->nodes.source);
    TRY(stop_sharing(graph));
    node *removed = NULL;
    TRY(nodes_find(&graph->nodes, id, &removed));
    TRY(DRIVER(cuGraphDestroyNode, removed->handle));
    object_end_use(removed->work);
    table_remove(&graph->nodes.table, removed);
    return CUPACT_OK;
}

static cupact_status set_edge(cupact_graph *graph, cupact_node first, cupact_node second,
                              bool present) {
    USE_GRAPH(graph);
    OPEN_ON(entry, graph->gpu);
    CLAIM_FAMILY(graph->nodes.source);
    TRY(stop_sharing(graph));
    node *from = NULL;
    node *to = NULL;
    TRY(nodes_find(&graph->nodes, first, &from));
    TRY(nodes_find(&graph->nodes, second, &to));
    CUgraph handle = graph->nodes.source->graph;
    CUgraphEdgeData edge = edge_between(&from->work->task, &to->work->task);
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
