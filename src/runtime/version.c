#include "version.h"

#include <assert.h>

#include "buffer.h"
#include "cleanup.h"
#include "fill.h"
#include "host.h"
#include "process.h"
#include "report.h"

static cupact_status dispose(void *self) {
    bundle_end_uses(&((version *)self)->bundle);
    return CUPACT_OK;
}

/* The cleanup thread gathers finalizers, so that many share one visit to the host. */
static void hand_off(job *disposal) {
    (CONTAINER_OF(disposal, object, job)->owner.release ? cleanup_defer
                                                        : dispose_at_once)(disposal);
}

static cupact_status traverse(void *self, const traversal *walk) {
    const bundle *all = &((version *)self)->bundle;
    for (size_t i = 0; i < all->count; i++)
        walk->visit(walk->data, 0, all->items[i].used, all->items[i].owner);
    return CUPACT_OK;
}

static const object_kind version_kind = {
    .name = "node", .hand_off = hand_off, .dispose = dispose, .traverse = traverse};

/* GRAPH-5: a run uses nothing up. */
static void CUDA_CB run_host_function(void *self) {
    const version *work = self;
    host_visit visit;
    if (!host_enter(&visit, ROLE_HOST_FUNCTION))
        return;
    report_callback(work->function(work->data), "host function");
    host_leave(&visit);
}

static cupact_status check_edit(const task *before, const task *after) {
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

static cupact_status use_kernel(cupact_work *work, const version *edited, object **used) {
    if (edited && !work->config)
        work->config = &edited->task.launch.config;
    if (edited && !work->kernel) {
        work->kernel = object_use_again(edited->task.launch.kernel);
    } else {
        REQUIRE(work->kernel);
        TRY(object_use(work->kernel));
    }
    *used = &work->kernel->base;
    return CUPACT_OK;
}

/* GRAPH-1: the bundle gets the kernel, the arrays and the callback's data. */
cupact_status version_create(const cupact_work *given, const version *edited, device *gpu,
                             version **created) {
    REQUIRE(given);
    cupact_work work = *given;
    wide_fill fill;
    TRY(fill_resolve(&work, !edited || edited->task.kind == CUPACT_WORK_KERNEL, &fill));
    if (edited && edited->task.kind != work.kind)
        return FAIL(CUPACT_ERROR_INVALID, "an edit cannot change the kind of a node's work");
    ON_EXIT(object_end_use_at) object *kernel = NULL;
    if (work.kind == CUPACT_WORK_KERNEL)
        TRY(use_kernel(&work, edited, &kernel));

    TRY(cleanup_start());
    size_t capacity = work.kind == CUPACT_WORK_CHILD ? work.count : 1 + work_kept_count(&work);
    SCOPED(version, made);
    TRY(object_create(&version_kind,
                      sizeof *made + capacity * sizeof(kept) + task_value_bytes(&work), &made));
    made->bundle.items = made->items;
    TRY(task_prepare(&made->task, &work, gpu, (unsigned char *)(made->items + capacity)));
    if (edited)
        TRY(check_edit(&edited->task, &made->task));
    if (work.kind == CUPACT_WORK_COPY && made->task.memory.pageable)
        return FAIL(CUPACT_ERROR_INVALID,
                    "a graph or a capture cannot copy pageable memory; pin it");
    if (work.kind == CUPACT_WORK_HOST) {
        TRY(gate_check());
        made->function = work.function;
        made->data = work.owner.data;
        made->task.host.function = run_host_function;
        made->task.host.data = made;
        bundle_add(&made->bundle, (kept){.owner = work.owner});
    } else if (kernel) {
        bundle_add(&made->bundle, (kept){.used = kernel});
        kernel = NULL;
    }
    TRY(bundle_add_arrays(&made->bundle, &work));
    for (size_t i = 0; i < made->bundle.count; i++)
        buffer_note_graph(made->items[i].used);
    HAND_OVER(made, created);
    return CUPACT_OK;
}

void version_commit(version *work) {
    assert(!work->base.owner.release);
    if (work->bundle.has_owners)
        work->base.owner = (cupact_owner){&work->bundle, bundle_release_owners};
}

// NOLINTNEXTLINE(misc-no-recursion): it goes as deep as the driver's own copy of the children.
size_t version_charge(version *work, bundle *launch) {
    bool is_child = work->task.kind == CUPACT_WORK_CHILD;
    if (!(is_child || work->bundle.has_large_memory) || work->was_charged)
        return 0;
    size_t count = 0;
    for (const kept *item = work->items; item < work->items + work->bundle.count; item++) {
        count += is_child ? version_charge((version *)item->used, launch) : item->memory.bytes != 0;
        if (launch && item->memory.bytes)
            bundle_add(launch, (kept){.memory = item->memory});
    }
    if (launch)
        work->was_charged = true;
    return count;
}

bool version_has_same_code(const version *first, const version *second) {
    return first->task.kind == CUPACT_WORK_KERNEL &&
           first->task.launch.function == second->task.launch.function;
}

/* GRAPH-2 */
cupact_status version_attach(version *work, CUgraph graph, CUuserObject *attachment) {
    TRY(DRIVER(cuUserObjectCreate, attachment, work, object_end_use, 1,
               CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    object_use_again(work);
    /* Not a move: who owns the reference after a failed one is not documented. */
    cupact_status status = DRIVER(cuGraphRetainUserObject, graph, *attachment, 1, 0);
    UNDO(cuUserObjectRelease, *attachment, 1);
    return status;
}

/* If this fails, the version merely lives as long as the graph. */
void version_detach(CUgraph graph, CUuserObject attachment) {
    UNDO(cuGraphReleaseUserObject, graph, attachment, 1);
}

static cupact_status set_node(CUgraphNodeParams *parameters, void *node) {
    return DRIVER(cuGraphNodeSetParams, node, parameters);
}

cupact_status version_apply(const version *work, CUgraphNode node) {
    return task_as_node(&work->task, set_node, node);
}

/* CALL-1, CALL-2 */
static void CUDA_CB run_once(CUstream stream, CUresult result, void *work) {
    (void)stream;
    if (result == CUDA_SUCCESS)
        run_host_function(work);
    object_end_use(work);
}

/* CALL-7: unlike cuLaunchHostFunc, this calls back after a fault too, so the data is released. */
cupact_status version_enqueue_host(version *work, CUstream stream) {
    cupact_status status = DRIVER(cuStreamAddCallback, stream, run_once, object_use_again(work), 0);
    if (status != CUPACT_OK)
        object_end_use(work);
    return status;
}
