#include "fault.h"

static void run_in_driver(void *payload) {
    IN_HOST;
    ((conform_payload *)payload)->run(payload, nullptr);
}

static void release_in_driver(void *payload) {
    IN_HOST;
    ((conform_payload *)payload)->release(payload);
}

static CUresult capture_with_destructor(CUstream stream, conform_payload *payload) {
    IN_CONTEXT;
    CUstreamCaptureStatus status;
    CUgraph graph = nullptr;
    CUuserObject owner = nullptr;
    CUresult result =
        cuStreamGetCaptureInfo(stream, &status, nullptr, &graph, nullptr, nullptr, nullptr);
    if (result == CUDA_SUCCESS)
        result = cuUserObjectCreate(&owner, payload, release_in_driver, 1,
                                    CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    if (result == CUDA_SUCCESS)
        result = cuGraphRetainUserObject(graph, owner, 1, CU_GRAPH_USER_OBJECT_MOVE);
    return result == CUDA_SUCCESS ? cuLaunchHostFunc(stream, run_in_driver, payload) : result;
}

static void drop_at(conform_object *const *object) {
    if (*object)
        reference.drop(*object);
}

/* Only a capture shows the driver's graph, so the host node comes as a captured child. */
static conform_status add_with_destructor(conform_object *graph, const conform_work *work,
                                          conform_object *after, conform_object **node) {
    if (work->kind != CONFORM_HOST)
        return reference.graph_add(graph, work, after, node);
    SCOPED(drop_at) conform_object *stream = nullptr, *capture = nullptr, *child = nullptr;
    if (reference.stream_create(0, &stream) || reference.capture_begin(stream, &capture) ||
        from_driver(capture_with_destructor(stream->handle, work->payload)) ||
        reference.capture_end(capture, &child))
        return CONFORM_ERROR;
    return reference.graph_add(graph, &(conform_work){.kind = CONFORM_GRAPH, .object = child},
                               after, node);
}

FAULT("CLEAN-1", "A user object's destructor takes the host lock and runs the finalizer") {
    faulty.graph_add = add_with_destructor;
}

static bool is_always_main(void) {
    return true;
}

FAULT("CLEAN-2", "Whichever thread drains is taken for the main thread") {
    own_host()->is_main_thread = is_always_main;
}

static void drop_and_schedule(conform_object *object) {
    reference.drop(object);
    if (reference.finalizer_thread() == CONFORM_MAIN_THREAD_BY_REQUEST)
        mutex_host.schedule();
}

FAULT("CLEAN-3", "Each drop puts a request of its own in the host's queue") {
    faulty.drop = drop_and_schedule;
}

static bool schedule_unchecked(void) {
    mutex_host.schedule();
    return true;
}

FAULT("CLEAN-4", "A request that the host's full queue refused counts as scheduled") {
    own_host()->schedule = schedule_unchecked;
}

static conform_finalizer_thread always_on_main(void) {
    return CONFORM_MAIN_THREAD;
}

FAULT("CLEAN-5", "Finalizers wait for the main thread, though nobody asked for that") {
    cupact_finalize_on_main_thread(true);
    faulty.finalizer_thread = always_on_main;
}

static conform_status instantiate_marked(conform_object *graph, conform_object **executable) {
    return mark(reference.instantiate(graph, executable), executable);
}

static void synchronize_and_drop(conform_object *object) {
    if (is_marked(object)) {
        OUTSIDE_HOST;
        IN_CONTEXT;
        cuCtxSynchronize();
    }
    reference.drop(object);
}

FAULT("CLEAN-6", "Dropping an executable synchronizes the device") {
    faulty.instantiate = instantiate_marked;
    faulty.drop = synchronize_and_drop;
}

static conform_status create_marked_stream(int device, conform_object **stream) {
    return mark(reference.stream_create(device, stream), stream);
}

static void wait_and_drop(conform_object *object) {
    if (is_marked(object))
        reference.stream_wait(object);
    reference.drop(object);
}

FAULT("CLEAN-7", "Dropping a stream waits for its work") {
    faulty.stream_create = create_marked_stream;
    faulty.drop = wait_and_drop;
}

static conform_status drain_unchecked(void) {
    reference.drain();
    return CONFORM_OK;
}

FAULT("CLEAN-8", "A drain that cannot wait, as in a finalizer, returns as if it had") {
    faulty.drain = drain_unchecked;
}

static conform_status create_marked_buffer(int device, conform_memory memory, size_t bytes,
                                           conform_object **buffer) {
    return mark(reference.buffer_create(device, memory, bytes, buffer), buffer);
}

static void drop_in_own_context(conform_object *object) {
    if (!is_marked(object) || cuCtxGetDevice(&(CUdevice){}) == CUDA_SUCCESS)
        reference.drop(object);
}

FAULT("CLEAN-9", "On a thread with no context, a buffer's free fails in silence") {
    faulty.buffer_create = create_marked_buffer;
    faulty.drop = drop_in_own_context;
}

static atomic_bool cleanup_failed;

static void report_and_remember(void *payload, cupact_status status, const char *message) {
    if (status != CUPACT_ERROR_CALLBACK)
        cleanup_failed = true;
    ((conform_payload *)payload)->run(payload, message);
}

static conform_status set_remembering_hook(conform_payload *payload) {
    IN_HOST;
    return hand_over(payload, cupact_set_error_hook(report_and_remember, owner_of(payload)))
               ? CONFORM_ERROR
               : CONFORM_OK;
}

static conform_status recall_and_enqueue(conform_object *stream, const conform_work *work) {
    if (atomic_exchange(&cleanup_failed, false))
        return refuse("a destructor failed");
    return reference.enqueue(stream, work);
}

FAULT("CLEAN-9-later", "A destructor's error also comes out of the next launch") {
    faulty.set_error_hook = set_remembering_hook;
    faulty.enqueue = recall_and_enqueue;
}

static conform_status wait_in_driver_alone(conform_object *stream) {
    OUTSIDE_HOST;
    IN_CONTEXT;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    cuThreadExchangeStreamCaptureMode(&mode);
    CUresult result = cuStreamSynchronize(stream->handle);
    cuThreadExchangeStreamCaptureMode(&mode);
    return from_driver(result);
}

FAULT("CLEAN-11", "A wait leaves the arrays of finished work to the cleanup thread") {
    faulty.stream_wait = wait_in_driver_alone;
}

static conform_status enqueue_keeping_all(conform_object *stream, const conform_work *work) {
    if (work->kind != CONFORM_KERNEL || is_capturing(stream))
        return reference.enqueue(stream, work);
    conform_status status = reference.enqueue(stream, CONVERTED(work, borrow));
    for (size_t i = 0; status == CONFORM_OK && i < work->count; i++)
        if (work->args[i].kind == CONFORM_ARG_BUFFER)
            cupact_on_completion(
                stream->object, nullptr,
                (cupact_owner){cupact_retain(work->args[i].buffer->object), cupact_release},
                nullptr);
    return status;
}

FAULT("CLEAN-11-unbounded", "A completion keeps each launch's buffers, and nothing counts them") {
    faulty.enqueue = enqueue_keeping_all;
}

static conform_status enqueue_counting_all(conform_object *stream, const conform_work *work) {
    for (size_t i = 0; work->kind == CONFORM_KERNEL && i < work->count; i++) {
        if (work->args[i].kind != CONFORM_ARG_BUFFER ||
            cupact_is_closed(work->args[i].buffer->object))
            continue;
        size_t bytes = cupact_buffer_array(work->args[i].buffer->object)->bytes;
        /* `number` counts the bytes that have been launched since the stream's last wait. */
        if (__atomic_add_fetch(&stream->number, bytes, __ATOMIC_SEQ_CST) > CUPACT_MAX_KEPT_BYTES) {
            reference.stream_wait(stream);
            __atomic_store_n(&stream->number, 0, __ATOMIC_SEQ_CST);
        }
    }
    return reference.enqueue(stream, work);
}

FAULT("CLEAN-11-held", "The bound also counts the buffers that the caller still holds") {
    faulty.enqueue = enqueue_counting_all;
}
