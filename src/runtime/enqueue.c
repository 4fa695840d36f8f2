/* Puts work on a stream. Outside a capture, a warm launch allocates nothing and takes no lock but
 * its own stream's, briefly. */
#include "capture.h"
#include "stream.h"
#include "version.h"

static cupact_status issue_and_keep(const task *ready, const cupact_work *work,
                                    cupact_stream *stream, bool waits) {
    lane_make_room(&stream->lane, work);
    fence *mark = NULL;
    TRY(fence_take(&stream->lane, ready->kept_count, &mark));
    cupact_status status = bundle_add_arrays(&mark->bundle, work);
    if (status == CUPACT_OK)
        status = task_issue(ready, stream->handle);
    if (status == CUPACT_OK && waits)
        status = DRIVER(cuStreamSynchronize, stream->handle);
    if (status == CUPACT_OK)
        fence_commit(mark, waits ? NULL : stream, work);
    else
        fence_cancel(mark);
    return status;
}

/* Nothing can keep pageable memory but the caller, so the copy ends before the call does. */
static cupact_status copy_and_wait(const task *ready, const cupact_work *work,
                                   cupact_stream *stream) {
    OPEN_RELAXED(entry);
    /* The wait for earlier work is made here, where it holds up no other thread. */
    TRY(DRIVER(cuStreamSynchronize, stream->handle));
    return issue_and_keep(ready, work, stream, true);
}

/* It takes the work by value, so that the compiler knows the kind of the caller's throughout. */
__attribute__((noinline)) static cupact_status
enqueue_version(cupact_work work, cupact_stream *stream, bool capturing) {
    SCOPED(version, made);
    TRY(version_create(&work, NULL, stream->gpu, &made));
    TRY(capturing ? capture_add(stream, made) : version_enqueue_host(made, stream->handle));
    version_commit(made);
    return CUPACT_OK;
}

static cupact_status enqueue(cupact_stream *stream, const cupact_work *work) {
    OPEN_FOR(entry, stream);
    bool capturing = false;
    TRY(stream_is_capturing(stream, &capturing));
    if (capturing || work->kind == CUPACT_WORK_HOST)
        return enqueue_version(*work, stream, capturing);
    unsigned char values[task_value_bytes(work)];
    task ready;
    TRY(task_prepare(&ready, work, stream->gpu, values));
    if (work->kind == CUPACT_WORK_COPY && ready.memory.pageable)
        return copy_and_wait(&ready, work, stream);
    return ready.kept_count ? issue_and_keep(&ready, work, stream, false)
                            : task_issue(&ready, stream->handle);
}

/* The driver's launch empties the processor's caches, so what counts is short, straight code. */
__attribute__((flatten)) cupact_status cupact_launch(cupact_kernel *kernel,
                                                     const cupact_config *config,
                                                     cupact_stream *stream, const cupact_arg *args,
                                                     size_t count) {
    USE(kernel);
    cupact_work work = {.kind = CUPACT_WORK_KERNEL,
                        .kernel = kernel,
                        .config = config,
                        .args = args,
                        .count = count};
    return enqueue(stream, &work);
}

cupact_status cupact_copy(cupact_stream *stream, const cupact_array *to, const cupact_array *from) {
    return enqueue(stream, &(cupact_work){.kind = CUPACT_WORK_COPY, .to = to, .from = from});
}

cupact_status cupact_fill(cupact_stream *stream, const cupact_array *to, uint32_t value,
                          size_t value_bytes) {
    cupact_work work = {
        .kind = CUPACT_WORK_FILL, .to = to, .value = value, .value_bytes = value_bytes};
    return enqueue(stream, &work);
}

cupact_status cupact_host_function(cupact_stream *stream, cupact_host_fn function,
                                   cupact_owner owner) {
    cupact_work work = {.kind = CUPACT_WORK_HOST, .function = function, .owner = owner};
    return enqueue(stream, &work);
}
