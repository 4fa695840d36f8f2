#include "fault.h"

static conform_status enqueue_in_own_context(conform_object *stream, const conform_work *work) {
    CUdevice device = 0;
    if (stream->handle == CU_STREAM_LEGACY && from_driver(cuCtxGetDevice(&device)) != CONFORM_OK)
        return CONFORM_ERROR;
    return reference.enqueue(stream, work);
}

FAULT("LAUNCH-1", "A launch on the legacy stream relies on the thread's having a context") {
    faulty.enqueue = enqueue_in_own_context;
}

static conform_status enqueue_and_pop(conform_object *stream, const conform_work *work) {
    bool pushed = context_push();
    if (reference.enqueue(stream, work) != CONFORM_OK)
        return CONFORM_ERROR;
    context_pop(&pushed);
    return CONFORM_OK;
}

FAULT("LAUNCH-2", "A failed launch returns without popping its context") {
    faulty.enqueue = enqueue_and_pop;
}

/* `number` counts the stream's launches. */
static conform_status enqueue_optimistically(conform_object *stream, const conform_work *work) {
    uint64_t ticket = __atomic_add_fetch(&stream->number, 1, __ATOMIC_SEQ_CST);
    conform_status status = reference.enqueue(stream, work);
    bool overtaken = __atomic_load_n(&stream->number, __ATOMIC_SEQ_CST) != ticket;
    return overtaken && work->kind == CONFORM_KERNEL ? reference.enqueue(stream, work) : status;
}

FAULT("LAUNCH-3", "A launch that overlapped another on its stream is retried, though it worked") {
    faulty.enqueue = enqueue_optimistically;
}

static conform_status enqueue_in_turn(conform_object *stream, const conform_work *work) {
    static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    HOLDING(&lock);
    return reference.enqueue(stream, work);
}

FAULT("LAUNCH-4", "One mutex is held across every launch") {
    faulty.enqueue = enqueue_in_turn;
}

static conform_status enqueue_unrecorded(conform_object *stream, const conform_work *work) {
    return reference.enqueue(stream, is_capturing(stream) ? work : CONVERTED(work, borrow));
}

FAULT("LAUNCH-5", "A buffer's free is ordered on an idle stream, not after its launches") {
    faulty.enqueue = enqueue_unrecorded;
}

static conform_status enqueue_and_remember(conform_object *stream, const conform_work *work) {
    conform_status status = reference.enqueue(stream, work);
    if (status != CONFORM_OK)
        __atomic_store_n(&stream->number, 1, __ATOMIC_SEQ_CST);
    return status;
}

static conform_status wait_and_recall(conform_object *stream) {
    if (__atomic_exchange_n(&stream->number, 0, __ATOMIC_SEQ_CST))
        return refuse("a launch failed");
    return reference.stream_wait(stream);
}

FAULT("LAUNCH-6", "A launch's error stays in its stream, and the next wait returns it again") {
    faulty.enqueue = enqueue_and_remember;
    faulty.stream_wait = wait_and_recall;
}

/* `number` is the kernel's ceiling on shared memory. */
static conform_status enqueue_at_ceiling(conform_object *stream, const conform_work *work) {
    conform_work raised = *work;
    if (work->kind == CONFORM_KERNEL) {
        if (work->config.shared_bytes > work->object->number)
            work->object->number = work->config.shared_bytes;
        raised.config.shared_bytes = work->object->number;
    }
    return reference.enqueue(stream, &raised);
}

FAULT("LAUNCH-7", "A launch gets its kernel's ceiling on shared memory, not its own amount") {
    faulty.enqueue = enqueue_at_ceiling;
}

static conform_status wait_unrelaxed(conform_object *stream) {
    OUTSIDE_HOST;
    IN_CONTEXT;
    return from_driver(cuStreamSynchronize(stream->handle));
}

FAULT("LAUNCH-8", "A wait for a stream is made in the default capture mode") {
    faulty.stream_wait = wait_unrelaxed;
}

static _Atomic(conform_object *) current_stream;

static conform_status enqueue_as_current(conform_object *stream, const conform_work *work) {
    conform_object *before = atomic_exchange(&current_stream, stream);
    conform_status status = reference.enqueue(stream, work);
    current_stream = before;
    return status;
}

static conform_status enqueue_on_current(const conform_work *work) {
    conform_object *stream = current_stream;
    return stream ? reference.enqueue(stream, work) : reference.enqueue_unnamed(work);
}

FAULT("LAUNCH-9", "A launch makes its stream current for a moment, in a global variable") {
    faulty.enqueue = enqueue_as_current;
    faulty.enqueue_unnamed = enqueue_on_current;
}
