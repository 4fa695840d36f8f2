/* Executable graphs. The driver keeps whatever an executable was made from until its very end, so
 * an executable holds its nodes' parameters itself, and fences tell when they are no longer needed.
 *
 * The driver names an executable's nodes by those of the graph that it was instantiated from. So
 * how an edit is made depends on the state:
 *
 *   instantiated  `nodes` is a private clone of the graph. An edit sets the executable's node.
 *   updated       `nodes` shares the source of the update's graph, so an update clones nothing.
 *                 The first edit takes a clone.
 *   edited since  The driver knows no name for the nodes, so an edit changes the private clone, and
 *                 updates from that.
 *
 * An update leads to the second state from any other. A graph that holds another library's
 * allocations or conditions cannot be cloned, so its executable allows only updates. */
#include "graph.h"

struct cupact_executable {
    object base;
    device *gpu;
    driver_graph *instance;
    node_set nodes;
    bool has_clone, was_updated;
    bool has_priorities; /* The driver heeds them only if told so when instantiating. */
    bool has_new_work;   /* Since its latest launch. */
    uint64_t launches;
    fence_queue fences;
};

/* CLEAN-11: from now on, the end of its launches may lead to finalizers. */
static void on_close(void *) {
    finalizers_expected++;
}

/* CLEAN-10: the nodes go at once, like a graph's. No launch is in flight any more. */
static void schedule(job *disposal) {
    cupact_executable *executable = CONTAINER_OF(disposal, cupact_executable, base.job);
    cupact_release(executable->instance);
    nodes_release(&executable->nodes);
    cleanup_defer(disposal);
}

static cupact_status dispose(void *self) {
    cupact_executable *executable = self;
    finalizers_expected--; /* Its nodes were disposed of first. */
    TRY_SCOPE(scope_open_on, executable->gpu);
    return fence_queue_destroy(&executable->fences);
}

static cupact_status traverse(void *self, const traversal *walk) {
    cupact_executable *executable = self;
    TRY_USE_EXCLUSIVELY(executable);
    return nodes_traverse(&executable->nodes, walk);
}

static const object_kind executable_kind = {.name = "executable graph",
                                            .exclusive = true,
                                            .on_close = on_close,
                                            .schedule = schedule,
                                            .dispose = dispose,
                                            .traverse = traverse};

static cupact_status share_nodes(const cupact_graph *graph, node_set *copy, uint64_t launches) {
    if (table_count(&graph->nodes.table))
        TRY(nodes_share(&graph->nodes, copy));
    FOR_EACH(node, item, &copy->table)
        item->launches_before = launches;
    return CUPACT_OK;
}

static cupact_status take_clone(cupact_executable *executable) {
    if (!executable->nodes.source)
        return CUPACT_ERROR_UNSUPPORTED;
    SCOPED_NODES(other);
    TRY(nodes_clone(&executable->nodes, &other));
    /* Since the update, the graph may have given its kernels other arguments. */
    FOR_EACH(node, item, &other.table)
        if (executable->was_updated && item->params->work.kind == CUPACT_WORK_KERNEL)
            TRY(node_params_apply(item->params, item->handle));
    nodes_swap(&executable->nodes, &other);
    executable->has_clone = true;
    return CUPACT_OK;
}

cupact_status cupact_graph_instantiate(cupact_graph *graph, cupact_executable **created) {
    TRY_NOT_NULL(created);
    TRY_USE_GRAPH(graph);
    TRY_SCOPE(scope_open_on, graph->gpu);
    cleanup_keep_pace();
    SCOPED(cupact_executable, executable);
    TRY(object_create(&executable_kind, sizeof *executable, &executable));
    executable->gpu = graph->gpu;
    executable->nodes = EMPTY_NODE_SET;
    executable->has_priorities = graph->nodes.has_priorities;
    fence_queue_init(&executable->fences, &executable->base, graph->gpu);
    executable->fences.runs_graphs = executable->has_new_work = true;
    TRY(driver_graph_create(graph->gpu, graph->nodes.source, &executable->instance));
    TRY(share_nodes(graph, &executable->nodes, 0));
    LOCK_FAMILY(executable->instance);
    cupact_status cloned = take_clone(executable);
    TRY(cloned == CUPACT_ERROR_UNSUPPORTED ? CUPACT_OK : cloned);
    const node_set *nodes = executable->has_clone ? &executable->nodes : &graph->nodes;
    TRY_DOING(
        DRIVER(cuGraphInstantiateWithFlags, &executable->instance->executable, nodes->source->graph,
               executable->has_priorities ? CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY : 0),
        "instantiating the graph, which must have no cycle");
    HAND_OVER(executable, created);
    return CUPACT_OK;
}

int cupact_executable_device(const cupact_executable *executable) {
    return executable ? executable->gpu->index : CUPACT_CURRENT_DEVICE;
}

/* CLEAN-11: new memory counts from its first launch, so that edits cannot run ahead for good. */
static size_t charge_new_work(const cupact_executable *executable, keepalive *launch) {
    size_t count = 0;
    if (!executable->has_new_work)
        return 0;
    FOR_EACH(node, item, &executable->nodes.table)
        count += node_params_charge(item->params, launch);
    return count;
}

/* GRAPH-3: the fence keeps the executable, and with it the parameters of each node. */
cupact_status cupact_executable_launch(cupact_executable *executable, cupact_stream *stream) {
    TRY_USE_EXCLUSIVELY(executable);
    TRY_SCOPE(scope_open_for, &stream);
    if (stream->gpu != executable->gpu)
        return FAIL(CUPACT_ERROR_INVALID, "the graph is for device %d, but the stream on device %d",
                    executable->gpu->index, stream->gpu->index);
    TRY(stream_refuse_capture(stream, "launch an executable graph; add its graph as a child"));
    gpu_fence *fence = nullptr;
    size_t new_allocations = charge_new_work(executable, nullptr);
    TRY(fence_take(&executable->fences, new_allocations, &fence));
    if (new_allocations)
        charge_new_work(executable, &fence->keeps);
    executable->has_new_work = false;
    TRY_OR(fence_make_room(fence), fence_cancel(fence));
    TRY_OR(DRIVER(cuGraphLaunch, executable->instance->executable, stream->handle),
           fence_cancel(fence));
    executable->launches++;
    fence_record(fence, stream->handle, stream->id);
    fence_commit(fence);
    return CUPACT_OK;
}

/* GRAPH-6. Parameters that were never launched go at once, however busy the GPU is. */
static void retire(cupact_executable *executable, node *item, gpu_fence *fence) {
    if (item->launches_before == executable->launches)
        object_end_use(item->params);
    else
        node_params_keep(item->params, &fence->keeps);
    executable->has_new_work = true;
    item->params = nullptr;
    item->launches_before = executable->launches;
}

/* Before the first launch nothing can be in flight, so no fence is needed. */
static cupact_status begin_retirement(cupact_executable *executable, size_t count,
                                      gpu_fence **fence) {
    return executable->launches ? fence_take(&executable->fences, count, fence) : CUPACT_OK;
}

static void end_retirement(gpu_fence **fence) {
    if (*fence)
        ((*fence)->keeps.count ? fence_commit : fence_cancel)(*fence);
}

static cupact_status update_from(cupact_executable *executable, CUgraph source) {
    CUgraphExecUpdateResultInfo info = {};
    cupact_status status =
        DRIVER(cuGraphExecUpdate, executable->instance->executable, source, &info);
    if (status == CUPACT_OK || this_thread.driver_code != CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE)
        return status;
    bool reshaped = info.result == CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED ||
                    info.result == CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
    error_prefix("%s", reshaped ? "the graph's topology differs from the executable's"
                                : "the graph changes a node in a way that an update cannot");
    return CUPACT_ERROR_INVALID;
}

cupact_status cupact_executable_update(cupact_executable *executable, cupact_graph *graph) {
    TRY_USE_EXCLUSIVELY(executable);
    TRY_USE_GRAPH(graph);
    if (graph->nodes.has_priorities && !executable->has_priorities) /* LAUNCH-7 */
        return FAIL(CUPACT_ERROR_INVALID, "an update cannot bring priorities to an executable that "
                                          "was made without any; instantiate the graph instead");
    TRY_SCOPE(scope_open_on, executable->gpu);
    cleanup_keep_pace();
    SCOPED_NODES(other);
    TRY(share_nodes(graph, &other, executable->launches));
    ON_EXIT(end_retirement) gpu_fence *fence = nullptr;
    TRY(begin_retirement(executable, table_count(&executable->nodes.table), &fence));
    LOCK_FAMILIES(executable->instance, graph->nodes.source);
    TRY(update_from(executable, graph->nodes.source->graph));
    nodes_swap(&executable->nodes, &other);
    executable->has_clone = false;
    executable->was_updated = true;
    FOR_EACH(node, item, &other.table)
        retire(executable, item, fence);
    return CUPACT_OK;
}

typedef struct edit {
    node *target;
    const node_params *replaced; /* The node's, or that of an earlier edit in the batch. */
    node_params *params;
} edit;

typedef struct batch {
    edit *edits;
    size_t count;
} batch;

static void batch_free(batch *all) {
    for (size_t i = 0; i < all->count; i++) {
        if (all->edits[i].target)
            all->edits[i].target->staged = nullptr;
        cupact_release(all->edits[i].params);
    }
    free(all->edits);
}

static cupact_status allow_edits(cupact_executable *executable) {
    if (executable->has_clone)
        return CUPACT_OK;
    LOCK_FAMILY(executable->instance);
    cupact_status status = take_clone(executable);
    if (status == CUPACT_ERROR_UNSUPPORTED)
        return FAIL(CUPACT_ERROR_NOT_FOUND,
                    "the graph had no node of cupact's, or it had allocation or conditional nodes, "
                    "which allow only an update of the whole executable");
    return status;
}

/* A capture may have joined streams of several devices. */
static cupact_status create_elsewhere(edit *one, const cupact_work *work) {
    TRY_SCOPE(scope_open_on, one->replaced->work.gpu);
    return node_params_create(work, one->replaced, scope.gpu, &one->params);
}

static cupact_status prepare_edit(cupact_executable *executable, edit *one, cupact_node id,
                                  const cupact_work *work) {
    TRY(nodes_find(&executable->nodes, id, &one->target));
    if (work->kind == CUPACT_WORK_CHILD)
        return FAIL(CUPACT_ERROR_UNSUPPORTED,
                    "to change a child, edit the graph and update the whole executable");
    one->replaced = one->target->staged ? one->target->staged : one->target->params;
    TRY(one->replaced->work.gpu == executable->gpu
            ? node_params_create(work, one->replaced, executable->gpu, &one->params)
            : create_elsewhere(one, work));
    one->target->staged = one->params;
    return CUPACT_OK;
}

static cupact_status write_node(cupact_executable *executable, const edit *one,
                                const node_params *params) {
    CUgraphNode handle = one->target->handle;
    if (executable->was_updated)
        return node_params_apply(params, handle);
    CUgraphNodeParams described;
    TRY(prepared_as_node(&params->work, &described));
    TRY(DRIVER(cuGraphExecNodeSetParams, executable->instance->executable, handle, &described));
    /* The driver compares later edits with the clone, which must not point to what is freed. */
    bool is_same = node_params_have_same_code(one->params, one->replaced);
    return is_same ? CUPACT_OK : node_params_apply(params, handle);
}

/* GRAPH-7. If the driver will not take the old work back, no launch would be safe. */
static void undo(cupact_executable *executable, const edit *edits, size_t count) {
    thread_state before = this_thread; /* The first failure is the one to tell of. */
    for (size_t i = 0; i < count; i++)
        if (write_node(executable, &edits[i], edits[i].target->params) != CUPACT_OK)
            object_close(executable);
    this_thread = before;
}

static cupact_status write_batch(cupact_executable *executable, const batch *all) {
    LOCK_FAMILY(executable->instance);
    for (size_t i = 0; i < all->count; i++)
        TRY_OR(write_node(executable, &all->edits[i], all->edits[i].params),
               undo(executable, all->edits, i + 1));
    if (executable->was_updated)
        TRY_OR(update_from(executable, executable->nodes.source->graph),
               undo(executable, all->edits, all->count));
    return CUPACT_OK;
}

cupact_status cupact_executable_edit(cupact_executable *executable, const cupact_node *nodes,
                                     const cupact_work *works, size_t count) {
    TRY_USE_EXCLUSIVELY(executable);
    if (count == 0)
        return CUPACT_OK;
    TRY_NOT_NULL(nodes);
    TRY_NOT_NULL(works);
    TRY_SCOPE(scope_open_on, executable->gpu);
    TRY(allow_edits(executable));
    ON_EXIT(batch_free) batch all = {.edits = calloc(count, sizeof(edit))};
    if (!all.edits)
        return OUT_OF_HOST_MEMORY();
    while (all.count < count) {
        size_t i = all.count++;
        TRY_DOING(prepare_edit(executable, &all.edits[i], nodes[i], &works[i]), "edit %zu of %zu",
                  i + 1, count);
    }
    ON_EXIT(end_retirement) gpu_fence *fence = nullptr;
    TRY(begin_retirement(executable, count, &fence));
    TRY(write_batch(executable, &all));
    for (size_t i = 0; i < count; i++) {
        retire(executable, all.edits[i].target, fence);
        all.edits[i].target->params = object_use_again(all.edits[i].params);
        node_params_commit(all.edits[i].params);
    }
    return CUPACT_OK;
}
