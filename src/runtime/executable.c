/* Executable graphs. The driver keeps whatever an executable was made from until its very end, so
 * an executable holds our nodes' versions itself, and fences tell when one is no longer needed.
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
#include "cleanup.h"
#include "graph.h"
#include "stream.h"

struct cupact_executable {
    object base;
    device *gpu;
    driver_graph *instance;
    node_set nodes;
    bool has_clone, was_updated;
    bool has_priorities; /* The driver heeds them only if told so when instantiating. */
    bool has_new_work;   /* Since its latest launch. */
    uint64_t launches;
    lane lane;
};

/* CLEAN-10: the nodes go at once, like a graph's. No launch is in flight any more. */
static void hand_off(job *disposal) {
    cupact_executable *executable = CONTAINER_OF(disposal, cupact_executable, base.job);
    cupact_release(executable->instance);
    nodes_release(&executable->nodes);
    cleanup_defer(disposal);
}

static cupact_status dispose(void *self) {
    cupact_executable *executable = self;
    OPEN_ON(entry, executable->gpu);
    return lane_destroy(&executable->lane);
}

static cupact_status traverse(void *self, const traversal *walk) {
    cupact_executable *executable = self;
    USE_EXCLUSIVELY(executable);
    return nodes_traverse(&executable->nodes, walk);
}

static const object_kind executable_kind = {.name = "executable graph",
                                            .exclusive = true,
                                            .hand_off = hand_off,
                                            .dispose = dispose,
                                            .traverse = traverse};

static cupact_status share_nodes(const cupact_graph *graph, node_set *copy, uint64_t launches) {
    if (table_count(&graph->nodes.table))
        TRY(nodes_share(&graph->nodes, copy));
    FOR_EACH(node, item, &copy->table) {
        item->launches_before = launches;
    }
    return CUPACT_OK;
}

static cupact_status take_clone(cupact_executable *executable) {
    if (!executable->nodes.source)
        return CUPACT_ERROR_UNSUPPORTED;
    SCOPED_NODES(other);
    TRY(nodes_clone(&executable->nodes, &other));
    /* Since the update, the graph may have given its kernels other arguments. */
    FOR_EACH(node, item, &other.table) {
        if (executable->was_updated && item->work->task.kind == CUPACT_WORK_KERNEL)
            TRY(version_apply(item->work, item->handle));
    }
    nodes_swap(&executable->nodes, &other);
    executable->has_clone = true;
    return CUPACT_OK;
}

cupact_status cupact_graph_instantiate(cupact_graph *graph, cupact_executable **created) {
    REQUIRE(created);
    USE_GRAPH(graph);
    OPEN_ON(entry, graph->gpu);
    cleanup_keep_pace();
    SCOPED(cupact_executable, executable);
    TRY(object_create(&executable_kind, sizeof *executable, &executable));
    executable->gpu = graph->gpu;
    executable->nodes = EMPTY_NODE_SET;
    executable->has_priorities = graph->nodes.has_priorities;
    lane_init(&executable->lane, &executable->base, graph->gpu);
    executable->lane.runs_graphs = executable->has_new_work = true;
    TRY(driver_graph_create(graph->gpu, graph->nodes.source, &executable->instance));
    TRY(share_nodes(graph, &executable->nodes, 0));
    CLAIM_FAMILY(executable->instance);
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
static size_t charge_new_work(const cupact_executable *executable, bundle *launch) {
    size_t count = 0;
    if (!executable->has_new_work)
        return 0;
    FOR_EACH(node, item, &executable->nodes.table) {
        count += version_charge(item->work, launch);
    }
    return count;
}

/* GRAPH-3: the fence keeps the executable, and with it each version. */
cupact_status cupact_executable_launch(cupact_executable *executable, cupact_stream *stream) {
    USE_EXCLUSIVELY(executable);
    OPEN_FOR(entry, stream);
    if (stream->gpu != executable->gpu)
        return FAIL(CUPACT_ERROR_INVALID, "the graph is for device %d, but the stream on device %d",
                    executable->gpu->index, stream->gpu->index);
    TRY(stream_refuse_capture(stream, "launch an executable graph; add its graph as a child"));
    fence *mark = NULL;
    size_t new_allocations = charge_new_work(executable, NULL);
    TRY(fence_take(&executable->lane, new_allocations, &mark));
    if (new_allocations)
        charge_new_work(executable, &mark->bundle);
    executable->has_new_work = false;
    cupact_status status = fence_make_room(mark);
    if (status == CUPACT_OK)
        status = DRIVER(cuGraphLaunch, executable->instance->executable, stream->handle);
    if (status != CUPACT_OK) {
        fence_cancel(mark);
        return status;
    }
    executable->launches++;
    fence_record(mark, stream);
    fence_commit(mark);
    return CUPACT_OK;
}

/* GRAPH-6. A version that was never launched goes at once, however busy the GPU is. */
static void retire(cupact_executable *executable, node *item, fence *mark) {
    if (item->launches_before == executable->launches) {
        object_end_use(item->work);
    } else {
        bundle_add(&mark->bundle, (kept){.used = &item->work->base});
        mark->bundle.leads_to_finalizers |= item->work->bundle.leads_to_finalizers;
    }
    executable->has_new_work = true;
    item->work = NULL;
    item->launches_before = executable->launches;
}

static void end_retirement(fence *mark) {
    if (mark->bundle.count)
        fence_commit(mark);
    else
        fence_cancel(mark);
}

static cupact_status update_from(cupact_executable *executable, CUgraph source) {
    CUgraphExecUpdateResultInfo info = {0};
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
    USE_EXCLUSIVELY(executable);
    USE_GRAPH(graph);
    if (graph->nodes.has_priorities && !executable->has_priorities) /* LAUNCH-7 */
        return FAIL(CUPACT_ERROR_INVALID, "an update cannot bring priorities to an executable that "
                                          "was made without any; instantiate the graph instead");
    OPEN_ON(entry, executable->gpu);
    cleanup_keep_pace();
    SCOPED_NODES(other);
    TRY(share_nodes(graph, &other, executable->launches));
    fence *mark = NULL;
    TRY(fence_take(&executable->lane, table_count(&executable->nodes.table), &mark));
    CLAIM_FAMILIES(executable->instance, graph->nodes.source);
    cupact_status status = update_from(executable, graph->nodes.source->graph);
    if (status == CUPACT_OK) {
        nodes_swap(&executable->nodes, &other);
        executable->has_clone = false;
        executable->was_updated = true;
        FOR_EACH(node, item, &other.table) {
            retire(executable, item, mark);
        }
    }
    end_retirement(mark);
    return status;
}

typedef struct edit {
    cupact_executable *executable;
    node *target;
    const version *replaced; /* The node's, or that of an earlier edit in the batch. */
    version *work;
} edit;

typedef struct batch {
    edit *edits;
    size_t count;
} batch;

static void batch_free(batch *all) {
    for (size_t i = 0; i < all->count; i++) {
        if (all->edits[i].target)
            all->edits[i].target->staged = NULL;
        cupact_release(all->edits[i].work);
    }
    free(all->edits);
}

static cupact_status allow_edits(cupact_executable *executable) {
    if (executable->has_clone)
        return CUPACT_OK;
    CLAIM_FAMILY(executable->instance);
    cupact_status status = take_clone(executable);
    if (status == CUPACT_ERROR_UNSUPPORTED)
        return FAIL(CUPACT_ERROR_NOT_FOUND,
                    "the graph had no node of cupact's, or it had allocation or conditional nodes, "
                    "which allow only an update of the whole executable");
    return status;
}

static cupact_status create_version(edit *one, const cupact_work *work) {
    device *gpu = one->replaced->task.gpu;
    if (gpu == one->executable->gpu)
        return version_create(work, one->replaced, gpu, &one->work);
    OPEN_ON(entry, gpu);
    return version_create(work, one->replaced, gpu, &one->work);
}

static cupact_status prepare_edit(edit *one, cupact_node id, const cupact_work *work) {
    TRY(nodes_find(&one->executable->nodes, id, &one->target));
    if (work->kind == CUPACT_WORK_CHILD)
        return FAIL(CUPACT_ERROR_UNSUPPORTED,
                    "to change a child, edit the graph and update the whole executable");
    one->replaced = one->target->staged ? one->target->staged : one->target->work;
    TRY(create_version(one, work));
    one->target->staged = one->work;
    return CUPACT_OK;
}

static cupact_status set_executable_node(CUgraphNodeParams *parameters, void *data) {
    const edit *one = data;
    return DRIVER(cuGraphExecNodeSetParams, one->executable->instance->executable,
                  one->target->handle, parameters);
}

static cupact_status write_node(edit *one, const version *work) {
    if (one->executable->was_updated)
        return version_apply(work, one->target->handle);
    TRY(task_as_node(&work->task, set_executable_node, one));
    /* The driver compares later edits with the clone, which must not point to what is freed. */
    return version_has_same_code(one->work, one->replaced)
               ? CUPACT_OK
               : version_apply(work, one->target->handle);
}

/* GRAPH-7. If the driver will not take the old work back, no launch would be safe. */
static void undo(const batch *all, size_t count) {
    thread_state before = this_thread;
    for (size_t i = 0; i < count; i++)
        if (write_node(&all->edits[i], all->edits[i].target->work) != CUPACT_OK)
            object_close(all->edits[i].executable);
    this_thread = before;
}

static cupact_status write_batch(cupact_executable *executable, const batch *all) {
    CLAIM_FAMILY(executable->instance);
    cupact_status status = CUPACT_OK;
    size_t tried = 0;
    for (; status == CUPACT_OK && tried < all->count; tried++)
        status = write_node(&all->edits[tried], all->edits[tried].work);
    if (status == CUPACT_OK && executable->was_updated)
        status = update_from(executable, executable->nodes.source->graph);
    if (status != CUPACT_OK)
        undo(all, tried);
    return status;
}

cupact_status cupact_executable_edit(cupact_executable *executable, const cupact_node *nodes,
                                     const cupact_work *works, size_t count) {
    USE_EXCLUSIVELY(executable);
    if (count == 0)
        return CUPACT_OK;
    REQUIRE(nodes);
    REQUIRE(works);
    OPEN_ON(entry, executable->gpu);
    TRY(allow_edits(executable));
    ON_EXIT(batch_free) batch all = {.edits = calloc(count, sizeof(edit))};
    if (!all.edits)
        return OUT_OF_HOST_MEMORY();
    while (all.count < count) {
        size_t i = all.count++;
        all.edits[i].executable = executable;
        TRY_DOING(prepare_edit(&all.edits[i], nodes[i], &works[i]), "edit %zu of %zu", i + 1,
                  count);
    }
    fence *mark = NULL;
    TRY(fence_take(&executable->lane, count, &mark));
    cupact_status status = write_batch(executable, &all);
    for (size_t i = 0; status == CUPACT_OK && i < count; i++) {
        retire(executable, all.edits[i].target, mark);
        all.edits[i].target->work = object_use_again(all.edits[i].work);
        version_commit(all.edits[i].work);
    }
    end_retirement(mark);
    return status;
}
