/* Puts work on a stream. Start reading here.
 *
 * Work takes one of three paths. On a capturing stream it becomes node parameters, which the graph
 * keeps. With arrays to keep, it gets a fence. Otherwise it is just issued. Outside a capture, a
 * warm launch allocates nothing and takes no process-wide lock (LAUNCH-4). */
#include "graph/graph.h"

/* An interrupt is noticed between two parts of a long copy. */
constexpr size_t COPY_PART_BYTES = (size_t)64 << 20;

/* Nothing can keep pageable memory but the caller, so the copy ends before the call does. */
SLOW_PATH static cupact_status copy_and_wait(prepared_work part, cupact_stream *stream) {
    TRY_SCOPE(scope_open_relaxed);
    /* The wait for earlier work is made here, where it holds up no other thread. */
    TRY(wait_for_stream(stream->gpu, stream->handle));
    for (size_t left = part.memory.bytes; left; left -= part.memory.bytes) {
        part.memory.bytes = MIN(left, COPY_PART_BYTES);
        TRY(prepared_issue(&part, stream->handle));
        TRY(DRIVER(cuStreamSynchronize, stream->handle));
        part.memory.to += part.memory.bytes;
        part.memory.from += part.memory.bytes;
        if (left > part.memory.bytes)
            TRY(interrupt_check());
    }
    return CUPACT_OK;
}

/* The slow paths get a copy of the work, so that a launch's own can stay in registers. */
static cupact_work copy_of(const cupact_work *work) {
    if (work->kind != CUPACT_WORK_KERNEL)
        return *work;
    return (cupact_work){work->kind, work->kernel, work->config, work->args, .count = work->count};
}

NOT_INLINED static cupact_status enqueue_as_node(cupact_work work, cupact_stream *stream,
                                                 bool capturing) {
    SCOPED(node_params, made);
    TRY(node_params_create(&work, nullptr, stream->gpu, &made));
    if (!capturing)
        return node_params_enqueue_host(made, stream->handle);
    TRY(capture_add(stream, made, false));
    node_params_commit(made);
    return CUPACT_OK;
}

/* GRAPH-2. If another thread began a capture while the work was being issued, nothing tells whether
 * it ran or was captured. So the graph and the fence, if there is one, both keep it. */
SLOW_PATH static cupact_status share_with_capture(cupact_work work, cupact_stream *stream,
                                                  gpu_fence *fence) {
    bool capturing = false;
    TRY(stream_is_capturing(stream, &capturing));
    if (!capturing)
        return CUPACT_OK;
    SCOPED(node_params, made);
    TRY(node_params_create(&work, nullptr, stream->gpu, &made));
    TRY(capture_add(stream, made, true));
    node_params_commit(made);
    if (fence) {
        keepalive_end_uses(&fence->keeps);
        fence->keeps = (keepalive){.items = fence->keeps.items};
        node_params_keep(object_use_again(made), &fence->keeps);
    }
    return CUPACT_OK;
}

/* LAUNCH-5. The fence takes the owners only in fence_commit(), when nothing can fail any more. */
static cupact_status issue_and_keep(const prepared_work *ready, const cupact_work *work,
                                    cupact_stream *stream, bool waits) {
    gpu_fence *fence = nullptr;
    TRY(fence_take(&stream->fences, ready->kept_count, &fence));
    TRY_OR(keepalive_add_arrays(&fence->keeps, work), fence_cancel(fence));
    if (waits) {
        TRY_OR(copy_and_wait(*ready, stream), fence_cancel(fence));
    } else {
        if (!prepared_is_empty(ready))
            TRY_OR(fence_make_room(fence), fence_cancel(fence));
        TRY_OR(prepared_issue(ready, stream->handle), fence_cancel(fence));
        fence_record(fence, stream->handle, stream->id);
        if (fence->state == FENCE_UNPROVEN && !prepared_is_empty(ready))
            IGNORE_ERROR(share_with_capture(copy_of(work), stream, fence));
    }
    fence_commit(fence);
    return CUPACT_OK;
}

static cupact_status enqueue(cupact_stream *stream, const cupact_work *work) {
    TRY_SCOPE(scope_open_for, &stream);
    bool capturing = false;
    TRY(stream_is_capturing(stream, &capturing));
    if (capturing || work->kind == CUPACT_WORK_HOST)
        return enqueue_as_node(copy_of(work), stream, capturing);
    void *storage[work_storage_length(work)];
    prepared_work ready;
    TRY(work_prepare(&ready, work, stream->gpu, storage));
    bool waits = work->kind == CUPACT_WORK_COPY && ready.memory.pageable;
    if (ready.kept_count || waits)
        return issue_and_keep(&ready, work, stream, waits);
    TRY(prepared_issue(&ready, stream->handle));
    if (stream->gpu->captures_open) /* A graph must keep the kernel's code too. */
        IGNORE_ERROR(share_with_capture(copy_of(work), stream, nullptr));
    return CUPACT_OK;
}

/* The driver's launch empties the processor's caches, so what counts is short, straight code. */
[[gnu::flatten]] cupact_status cupact_launch(cupact_kernel *kernel, const cupact_config *config,
                                             cupact_stream *stream, const cupact_arg *args,
                                             size_t count) {
    TRY_USE(kernel);
    cupact_work work = {CUPACT_WORK_KERNEL, kernel, config, args, .count = count};
    return enqueue(stream, &work);
}

cupact_status cupact_copy(cupact_stream *stream, const cupact_array *to, const cupact_array *from) {
    TRY(enqueue(stream, &(cupact_work){.kind = CUPACT_WORK_COPY, .to = to, .from = from}));
    bool waited = to->memory == CUPACT_MEMORY_PAGEABLE || from->memory == CUPACT_MEMORY_PAGEABLE;
    return waited ? fences_release_after(CUPACT_OK) : CUPACT_OK;
}

cupact_status cupact_fill(cupact_stream *stream, const cupact_array *to, uint32_t value,
                          size_t value_bytes) {
    cupact_work work = {CUPACT_WORK_FILL, .to = to, .value = value, .value_bytes = value_bytes};
    return enqueue(stream, &work);
}

cupact_status cupact_fill_with(cupact_stream *stream, const cupact_array *to, cupact_arg value) {
    TRY_SCOPE(scope_open_for, &stream);
    bool capturing = false;
    TRY(stream_is_capturing(stream, &capturing));
    cupact_work work = {CUPACT_WORK_FILL, .to = to, .args = &value};
    wide_fill storage;
    TRY(fill_resolve(&work, capturing, &storage));
    return enqueue(stream, &work);
}

/* A fill of no bytes queues nothing, and keeps what any work would. */
cupact_status cupact_keep(cupact_stream *stream, const cupact_array *array) {
    TRY_NOT_NULL(array);
    TRY_SCOPE(scope_open);
    cupact_array nothing = {.buffer = array->buffer,
                            .owner = array->owner,
                            .owned_bytes = array->owned_bytes ? array->owned_bytes : array->bytes};
    ON_EXIT(legacy_unlock) bool is_held = legacy_lock_share(stream);
    return cupact_fill(stream, &nothing, 0, 1);
}

cupact_status cupact_host_function(cupact_stream *stream, cupact_host_fn function,
                                   cupact_owner owner) {
    return enqueue(stream, &(cupact_work){CUPACT_WORK_HOST, .function = function, .owner = owner});
}
