/* Building and editing graphs. GRAPH-7: each mutation takes its steps in an order that lets a
 * failure undo them, and takes the owners last. */
#include "graph.h"

#include "capture.h"
#include "cleanup.h"
#include "door.h"

static cupact_status dispose(void *self) {
    cupact_graph *graph = self;
    capture_abandon(graph);
    if (graph->origin) { /* The list of open captures still points here. */
        object_leak(graph);
        return CUPACT_ERROR_CAPTURE;
    }
    SCOPED(family, relatives);
    relatives = graph->family;
    OPEN_ON(entry, graph->gpu);
    CLAIM_FAMILY(relatives);
    return driver_check("cuGraphDestroy", nodes_destroy(&graph->nodes));
}

static const object_kind graph_kind = {
    .name = "graph", .exclusive = true, .on_close = capture_abandon, .dispose = dispose};

cupact_status graph_create_empty(device *gpu, family *relatives, cupact_graph **created) {
    cleanup_keep_pace();
    TRY(object_create(&graph_kind, sizeof **created, created));
    (*created)->gpu = gpu;
    (*created)->nodes = EMPTY_NODE_SET;
    (*created)->family = cupact_retain(relatives);
    return relatives ? CUPACT_OK : family_create(&(*created)->family);
}

cupact_status graph_check_finished(const cupact_graph *graph) {
    if (graph->origin)
        return FAIL(CUPACT_ERROR_CAPTURE, "the graph is still being captured");
    return graph->nodes.handle ? CUPACT_OK : FAIL(CUPACT_ERROR_CLOSED, "the graph is closed");
}

cupact_status cupact_graph_create(int device_index, cupact_graph **created) {
    REQUIRE(created);
    OPEN_ON_INDEX(entry, device_index, gpu);
    SCOPED(cupact_graph, graph);
    TRY(graph_create_empty(gpu, NULL, &graph));
    TRY(DRIVER(cuGraphCreate, &graph->nodes.handle, 0));
    HAND_OVER(graph, created);
    return CUPACT_OK;
}

cupact_status cupact_graph_clone(cupact_graph *graph, cupact_graph **cloned) {
    REQUIRE(cloned);
    USE_GRAPH(graph);
    OPEN_ON(entry, graph->gpu);
    SCOPED(cupact_graph, clone);
    TRY(graph_create_empty(graph->gpu, graph->family, &clone));
    CLAIM_FAMILY(graph->family);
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

/* What a mutation is to do: add a node after others, or edit one. */
typedef struct change {
    cupact_graph *graph;
    node *edited;
    const cupact_node *after;
    size_t after_count;
    CUgraphNode *predecessors;
    CUgraphEdgeData *edges;
    CUgraphNode handle;
    cupact_node added;
} change;

static void change_free(change *what) {
    free(what->predecessors);
}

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
    return DRIVER(cuGraphAddNode, &what->handle, what->graph->nodes.handle, what->predecessors,
                  what->edges, what->after_count, parameters);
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

static cupact_status add_node(change *what, version *work, CUuserObject attachment) {
    node_set *nodes = &what->graph->nodes;
    TRY(table_reserve(&nodes->table, 1));
    TRY(find_predecessors(what, &work->task));
    TRY(task_as_node(&work->task, add_to_driver, what));
    cupact_status status = set_attributes(what->handle, &work->task);
    if (status == CUPACT_OK)
        what->added = nodes_append(nodes, what->handle, work, attachment)->entry.id;
    else if (driver.cuGraphDestroyNode(what->handle) != CUDA_SUCCESS)
        object_close(what->graph); /* It now has a node whose memory nothing keeps. */
    return status;
}

static cupact_status edit_node(const change *what, version *work, CUuserObject attachment) {
    node *edited = what->edited;
    TRY(version_apply(work, edited->handle));
    version_detach(what->graph->nodes.handle, edited->attachment);
    object_end_use(edited->work);
    edited->work = object_use_again(work);
    edited->attachment = attachment;
    return CUPACT_OK;
}

static cupact_status apply_work(change *what, const cupact_work *work, const cupact_graph *child) {
    device *gpu = what->edited ? what->edited->work->task.gpu : what->graph->gpu;
    OPEN_ON(entry, gpu);
    SCOPED(version, made);
    TRY(version_create(work, what->edited ? what->edited->work : NULL, gpu, &made));
    if (child)
        made->task.child = child->nodes.handle;
    CLAIM_FAMILIES(what->graph->family, child ? child->family : NULL);
    CUuserObject attachment = NULL;
    TRY(version_attach(made, what->graph->nodes.handle, &attachment));
    cupact_status status =
        (what->edited ? edit_node(what, made, attachment) : add_node(what, made, attachment));
    if (status == CUPACT_OK)
        version_commit(made);
    else
        version_detach(what->graph->nodes.handle, attachment);
    return status;
}

static cupact_status apply(change *what, const cupact_work *work) {
    REQUIRE(work);
    if (work->kind != CUPACT_WORK_CHILD)
        return apply_work(what, work, NULL);
    cupact_graph *child = work->child;
    if (child == what->graph)
        return FAIL(CUPACT_ERROR_INVALID, "a graph cannot be its own child; add a clone");
    USE_GRAPH(child);
    TRY(apply_work(what, work, child));
    what->graph->nodes.has_priorities |= child->nodes.has_priorities;
    return CUPACT_OK;
}

cupact_status cupact_graph_add(cupact_graph *graph, const cupact_work *work,
                               const cupact_node *after, size_t after_count, cupact_node *added) {
    USE_GRAPH(graph);
    ON_EXIT(change_free) change what = {.graph = graph, .after = after, .after_count = after_count};
    TRY(apply(&what, work));
    if (added)
        *added = what.added;
    return CUPACT_OK;
}

cupact_status cupact_graph_edit(cupact_graph *graph, cupact_node id, const cupact_work *work) {
    USE_GRAPH(graph);
    ON_EXIT(change_free) change what = {.graph = graph};
    TRY(nodes_find(&graph->nodes, id, &what.edited));
    return apply(&what, work);
}

cupact_status cupact_graph_remove(cupact_graph *graph, cupact_node id) {
    USE_GRAPH(graph);
    node *removed = NULL;
    TRY(nodes_find(&graph->nodes, id, &removed));
    OPEN_ON(entry, graph->gpu);
    CLAIM_FAMILY(graph->family);
    TRY(DRIVER(cuGraphDestroyNode, removed->handle));
    version_detach(graph->nodes.handle, removed->attachment);
    object_end_use(removed->work);
    table_remove(&graph->nodes.table, removed);
    return CUPACT_OK;
}

static cupact_status set_edge(cupact_graph *graph, cupact_node first, cupact_node second,
                              bool present) {
    USE_GRAPH(graph);
    node *from = NULL;
    node *to = NULL;
    TRY(nodes_find(&graph->nodes, first, &from));
    TRY(nodes_find(&graph->nodes, second, &to));
    OPEN_ON(entry, graph->gpu);
    CLAIM_FAMILY(graph->family);
    CUgraph handle = graph->nodes.handle;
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
