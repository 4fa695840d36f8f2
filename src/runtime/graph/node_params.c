/* Node parameters are made, committed, and never change after that. An edit makes new ones, so
 * graphs, clones and executables can share them (GRAPH-4). Until they are committed, their owners
 * are still the caller's. */
#include "graph.h"

static cupact_status dispose(void *self) {
    keepalive_end_uses(&((node_params *)self)->keeps);
    return CUPACT_OK;
}

/* The cleanup thread gathers finalizers, so that many share one turn at the host lock. */
static void schedule(job *disposal) {
    (CONTAINER_OF(disposal, object, job)->owner.release ? cleanup_defer
                                                        : dispose_at_once)(disposal);
}

static cupact_status traverse(void *self, const traversal *walk) {
    const keepalive *all = &((node_params *)self)->keeps;
    for (size_t i = 0; i < all->count; i++)
        walk->visit(walk->data, 0, all->items[i].used, all->items[i].owner);
    return CUPACT_OK;
}

static const object_kind node_params_kind = {
    .name = "node", .schedule = schedule, .dispose = dispose, .traverse = traverse};

/* After its last run the owner may go at once, if that frees nothing. The cleanup thread then need
 * not take the host lock for it. */
static void run_in_host(node_params *params, bool is_last_run) {
    host_call call;
    if (!host_enter(&call, ROLE_HOST_FUNCTION))
        return;
    error_hook_callback(params->function(params->data), "host function");
    const cupact_owner_hooks *hooks =
        is_last_run && params->base.owner.release ? owner_hooks : nullptr;
    if (hooks && hooks->release_if_shared && hooks->release_if_shared(params->items[0].owner))
        params->base.owner = (cupact_owner){};
    host_leave(&call);
}

/* GRAPH-5: a node's run uses nothing up. */
static void CUDA_CB run_host_function(void *params) {
    run_in_host(params, false);
}

static cupact_status check_edit(const prepared_work *before, const prepared_work *after) {
    if (after->kind != CUPACT_WORK_KERNEL)
        return CUPACT_OK;
    const cupact_config *old = &before->launch.config;
    const cupact_config *new = &after->launch.config;
    if (memcmp(old->cluster, new->cluster, sizeof old->cluster) != 0 ||
        old->priority != new->priority || old->cooperative != new->cooperative ||
        old->dependent != new->dependent)
        return FAIL(CUPACT_ERROR_INVALID,
                    "an edit cannot change a kernel's cluster, priority, cooperative or dependent "
                    "setting; remove the node and add another");
    return CUPACT_OK;
}

static cupact_status use_kernel(cupact_work *work, const node_params *edited, object **used) {
    if (edited && !work->config)
        work->config = &edited->work.launch.config;
    if (edited && !work->kernel) {
        work->kernel = object_use_again(edited->work.launch.kernel);
    } else {
        TRY_NOT_NULL(work->kernel);
        TRY(object_use(work->kernel));
    }
    *used = &work->kernel->base;
    return CUPACT_OK;
}

/* GRAPH-1: they keep the kernel, the arrays and the callback's data. */
cupact_status node_params_create(const cupact_work *given, const node_params *edited, device *gpu,
                                 node_params **created) {
    cupact_work work = *given;
    wide_fill fill;
    TRY(fill_resolve(&work, !edited || edited->work.kind == CUPACT_WORK_KERNEL, &fill));
    if (edited && edited->work.kind != work.kind)
        return FAIL(CUPACT_ERROR_INVALID, "an edit cannot change the kind of a node's work");
    ON_EXIT(object_end_use_at) object *kernel = nullptr;
    if (work.kind == CUPACT_WORK_KERNEL)
        TRY(use_kernel(&work, edited, &kernel));

    TRY(cleanup_start());
    size_t capacity =
        work.kind == CUPACT_WORK_CHILD ? work.count : 1 + keepalive_count_arrays(&work);
    SCOPED(node_params, made);
    TRY(object_create(&node_params_kind,
                      sizeof *made + capacity * sizeof(kept) +
                          work_storage_length(&work) * sizeof(void *),
                      &made));
    made->keeps.items = made->items;
    TRY(work_prepare(&made->work, &work, gpu, (void **)(made->items + capacity)));
    if (edited)
        TRY(check_edit(&edited->work, &made->work));
    if (kernel && prepared_is_empty(&made->work))
        TRY(fill_stand_in(&made->work));
    if (work.kind == CUPACT_WORK_COPY && made->work.memory.pageable)
        return FAIL(CUPACT_ERROR_INVALID,
                    "a graph or a capture cannot copy pageable memory; pin it");
    if (work.kind == CUPACT_WORK_HOST) {
        TRY(gate_check());
        made->function = work.function;
        made->data = work.owner.data;
        made->work.host = (CUDA_HOST_NODE_PARAMS_v2){.fn = run_host_function, .userData = made};
        keepalive_add(&made->keeps, (kept){.owner = work.owner});
    } else if (kernel) {
        keepalive_add(&made->keeps, (kept){.used = kernel});
        kernel = nullptr;
    }
    TRY(keepalive_add_arrays(&made->keeps, &work));
    for (size_t i = 0; i < made->keeps.count; i++)
        if (buffer_root(made->items[i].used))
            buffer_root(made->items[i].used)->is_in_graphs = true;
    HAND_OVER(made, created);
    return CUPACT_OK;
}

void node_params_commit(node_params *params) {
    assert(!params->base.owner.release);
    for (size_t i = 0; i < params->keeps.count; i++)
        if (params->items[i].owner.release)
            params->base.owner = (cupact_owner){&params->keeps, keepalive_release_owners};
}

void node_params_keep(node_params *params, keepalive *keeper) {
    keepalive_add(keeper, (kept){.used = &params->base});
    keeper->leads_to_finalizers |= params->keeps.leads_to_finalizers;
}

// NOLINTNEXTLINE(misc-no-recursion): it goes as deep as the driver's own copy of the children.
size_t node_params_charge(node_params *params, keepalive *launch) {
    bool is_child = params->work.kind == CUPACT_WORK_CHILD;
    if (!(is_child || params->keeps.has_large_memory) || params->was_charged)
        return 0;
    size_t count = 0;
    for (const kept *item = params->items; item < params->items + params->keeps.count; item++) {
        count += is_child ? node_params_charge((node_params *)item->used, launch)
                          : item->memory.bytes != 0;
        if (launch && item->memory.bytes)
            keepalive_add(launch, (kept){.memory = item->memory});
    }
    if (launch)
        params->was_charged = true;
    return count;
}

bool node_params_have_same_code(const node_params *first, const node_params *second) {
    return first->work.kind == CUPACT_WORK_KERNEL &&
           first->work.launch.function == second->work.launch.function;
}

cupact_status node_params_apply(const node_params *params, CUgraphNode node) {
    CUgraphNodeParams described;
    TRY(prepared_as_node(&params->work, &described));
    return DRIVER(cuGraphNodeSetParams, node, &described);
}

/* CALL-1, CALL-2 */
static void CUDA_CB run_once(CUstream, CUresult result, void *params) {
    if (result == CUDA_SUCCESS)
        run_in_host(params, true);
    object_end_use(params);
}

/* CALL-7: unlike cuLaunchHostFunc, this calls back after a fault too, so the data is released. */
cupact_status node_params_enqueue_host(node_params *params, CUstream stream) {
    node_params_commit(params); /* First, since the function may run before the driver returns. */
    cupact_status status =
        DRIVER(cuStreamAddCallback, stream, run_once, object_use_again(params), 0);
    if (status != CUPACT_OK) {
        params->base.owner = (cupact_owner){};
        object_end_use(params);
    }
    return status;
}
