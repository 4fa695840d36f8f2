/* Puts work on a stream. Outside a capture, a warm launch allocates nothing and takes no lock but
 * its own stream's, briefly. */
#include <sys/param.h>

#include "capture.h"
#include "fill.h"
#include "stream.h"
#include "version.h"
#include "wait.h"

/* An interrupt is noticed between two parts of a long copy. */
#define COPY_PART_BYTES ((size_t)64 << 20)

/* Nothing can keep pageable memory but the caller, so the copy ends before the call does. */
SLOW_PATH static cupact_status copy_and_wait(task part, cupact_stream *stream) {
    OPEN_RELAXED(entry);
    /* The wait for earlier work is made here, where it holds up no other thread. */
    TRY(wait_for_stream(stream->gpu, stream->handle));
    for (size_t left = part.memory.bytes; left; left -= part.memory.bytes) {
        part.memory.bytes = MIN(left, COPY_PART_BYTES);
        TRY(task_issue(&part, stream->handle));
        TRY(DRIVER(cuStreamSynchronize, stream->handle));
        part.memory.to += part.memory.bytes;
        part.memory.from += part.memory.bytes;
        if (left > part.memory.bytes)
            TRY(interrupt_check());
    }
    return CUPACT_OK;
}

static cupact_status issue_and_keep(const task *ready, const cupact_work *work,
                                    cupact_stream *stream, bool waits) {
    fence *mark = NULL;
    TRY(fence_take(&stream->lane, ready->kept_count, &mark));
    cupact_status status = bundle_add_arrays(&mark->bundle, work);
    if (status == CUPACT_OK && !waits && !task_is_empty(ready))
        status = fence_make_room(mark);
    if (status == CUPACT_OK)
        status = waits ? copy_and_wait(*ready, stream) : task_issue(ready, stream->handle);
    if (status != CUPACT_OK) {
        fence_cancel(mark);
        return status;
    }
    if (!waits)
        fence_record(mark, stream);
    fence_commit(mark);
    return CUPACT_OK;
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
    bool waits = work->kind == CUPACT_WORK_COPY && ready.memory.pageable;
    return ready.kept_count || waits ? issue_and_keep(&ready, work, stream, waits)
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
    TRY(enqueue(stream, &(cupact_work){.kind = CUPACT_WORK_COPY, .to = to, .from = from}));
    bool waited = to->memory == CUPACT_MEMORY_PAGEABLE || from->memory == CUPACT_MEMORY_PAGEABLE;
    return waited ? lanes_release_after(CUPACT_OK) : CUPACT_OK;
}

cupact_status cupact_fill(cupact_stream *stream, const cupact_array *to, uint32_t value,
                          size_t value_bytes) {
    cupact_work work = {
        .kind = CUPACT_WORK_FILL, .to = to, .value = value, .value_bytes = value_bytes};
    return enqueue(stream, &work);
}

cupact_status cupact_fill_with(cupact_stream *stream, const cupact_array *to, cupact_arg value) {
    cupact_work work = {.kind = CUPACT_WORK_FILL, .to = to, .args = &value};
    wide_fill storage;
    TRY(fill_resolve(&work, false, &storage));
    return enqueue(stream, &work);
}

/* A fill of no bytes queues nothing, and keeps what any work would. */
cupact_status cupact_keep(cupact_stream *stream, const cupact_array *array) {
    REQUIRE(array);
    cupact_array nothing = {.buffer = array->buffer,
                            .owner = array->owner,
                            .owned_bytes = array->owned_bytes ? array->owned_bytes : array->bytes};
    return cupact_fill(stream, &nothing, 0, 1);
}

cupact_status cupact_host_function(cupact_stream *stream, cupact_host_fn function,
                                   cupact_owner owner) {
    cupact_work work = {.kind = CUPACT_WORK_HOST, .function = function, .owner = owner};
    return enqueue(stream, &work);
}
