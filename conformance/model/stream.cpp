#include "stream.h"

#include <algorithm>

#include "allocation.h"
#include "call.h"
#include "capture.h"
#include "context.h"
#include "engine.h"

namespace {
/* Creating about this many streams makes a real driver wait for the device, once. */
constexpr int STREAM_THAT_WAITS = 35;

/* A new stream takes a destroyed one's handle, as on a real driver. Only its id tells them apart.
 */
auto &spare_stream_handles = immortal<std::vector<Id>>();

Ref<Stream> make_stream(Context &context) {
    auto stream = std::make_shared<Stream>();
    stream->context = &context;
    stream->serial = next_id();
    return stream;
}

/* What a query or a wait of the stream is about. */
Ref<Op> end_of(const Ref<Stream> &stream) {
    refuse_capture_of(*stream);
    refuse_if_unsafe();
    return stream == stream->context->legacy ? submit(stream, make_op(*stream->context))
                                             : stream->last;
}

Event &event_of(CUevent handle) {
    auto &event = find<Event>(handle);
    usable(*event.context);
    return event;
}

Ref<Op> mark_of(const Event &event) {
    refuse_captured(event);
    refuse_if_unsafe();
    return event.mark;
}

void answer_query(const Ref<Op> &op) {
    if (op && !op->done)
        this_thread.answer = CUDA_ERROR_NOT_READY;
}

void synchronize(Context &context, const Ref<Op> &op) {
    wait_for(op);
    usable(context);
    release_cached_memory();
}
} // namespace

Ref<Stream> stream_of(CUstream handle) {
    if (handle && handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD)
        return share(find<Stream>(handle));
    Context &context = current_context();
    Ref<Stream> &stream =
        handle == CU_STREAM_PER_THREAD ? context.per_thread[thread_serial()] : context.legacy;
    if (!stream)
        stream = make_stream(context);
    return stream;
}

Ref<Stream> stream_for_work(CUstream handle) {
    Ref<Stream> stream = stream_of(handle);
    if (stream == usable(*stream->context).legacy)
        refuse_legacy_beside_capture(*stream->context);
    return stream;
}

Ref<Op> enqueue(const Ref<Stream> &stream, Work work) {
    auto shared = std::make_shared<const Work>(std::move(work));
    if (!stream->capture)
        wait_for_room(*stream);
    if (!stream->capture)
        return submit(stream, make_op(*stream->context, shared));
    capture_work(*stream, shared);
    return nullptr;
}

Work host_work(CUhostFn function, void *data) {
    require(function, "the host function is NULL");
    return {.type = CU_GRAPH_NODE_TYPE_HOST, .action = [=](CUresult fault) {
                if (!fault)
                    function(data);
            }};
}

API(cuStreamCreateWithPriority, 5050, CUstream *out, unsigned flags, int priority) {
    require(flags <= CU_STREAM_NON_BLOCKING, "unknown flags");
    Context &context = current_context();
    if (++context.streams > context.most_streams) {
        if (++context.most_streams == STREAM_THAT_WAITS)
            wait_for(idle_mark(context));
    }
    Ref<Stream> stream = make_stream(context);
    stream->blocking = !flags;
    stream->priority = std::clamp(priority, HIGHEST_PRIORITY, 0);
    if (!spare_stream_handles.empty()) {
        stream->id = spare_stream_handles.back();
        spare_stream_handles.pop_back();
        all_objects()[stream->id] = stream.get();
    }
    publish(stream, MODEL_STREAMS, out);
}

API(cuStreamCreate, 2000, CUstream *out, unsigned flags) {
    do_cuStreamCreateWithPriority(out, flags, 0);
}

API(cuStreamDestroy, 4000, CUstream handle) {
    auto &stream = find<Stream>(handle);
    usable(*stream.context).streams--;
    leave_capture(stream);
    spare_stream_handles.push_back(stream.id);
    stream.retire();
}

API(cuStreamGetCtx, 9020, CUstream handle, CUcontext *context) {
    needed(context) = stream_of(handle)->context->handle<CUcontext>();
}

API(cuStreamGetCtx_v2, 12050, CUstream handle, CUcontext *context, CUgreenCtx *green) {
    do_cuStreamGetCtx(handle, context);
    if (green)
        *green = nullptr;
}

API(cuStreamGetId, 12000, CUstream handle, unsigned long long *id) {
    Ref<Stream> stream = stream_of(handle);
    refuse_capture_of(*stream);
    needed(id) = stream->serial;
}

API(cuStreamGetFlags, 5050, CUstream handle, unsigned *flags) {
    needed(flags) = stream_of(handle)->blocking ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING;
}

API(cuStreamGetPriority, 5050, CUstream handle, int *priority) {
    needed(priority) = stream_of(handle)->priority;
}

API(cuStreamQuery, 2000, CUstream handle) {
    answer_query(end_of(stream_for_work(handle)));
}

API(cuStreamSynchronize, 2000, CUstream handle) {
    Ref<Stream> stream = stream_for_work(handle);
    synchronize(*stream->context, end_of(stream));
}

API(cuStreamWaitEvent, 3020, CUstream handle, CUevent event_handle, unsigned) {
    Ref<Stream> stream = stream_for_work(handle);
    const Event &event = event_of(event_handle);
    if (stream->capture || event.captured) {
        capture_wait(stream, event);
        return;
    }
    Ref<Op> wait = make_op(*stream->context);
    order(event.mark, wait);
    submit(stream, wait);
}

API(cuLaunchHostFunc, 10000, CUstream handle, CUhostFn function, void *data) {
    enqueue(stream_for_work(handle), host_work(function, data));
}

API(cuStreamAddCallback, 5000, CUstream handle, CUstreamCallback callback, void *data,
    unsigned flags) {
    require(callback && !flags, "the callback is NULL, or the flags are not 0");
    Ref<Stream> stream = stream_for_work(handle);
    refuse_capture_of(*stream);
    enqueue(stream, {.type = CU_GRAPH_NODE_TYPE_HOST,
                     .action = [=](CUresult fault) { callback(handle, fault, data); }});
}

API(cuEventCreate, 2000, CUevent *out, unsigned) {
    Context &context = current_context();
    publish(std::make_shared<Event>(), MODEL_EVENTS, out).context = &context;
}

API(cuEventDestroy, 4000, CUevent handle) {
    event_of(handle).retire();
}

API(cuEventRecord, 2000, CUevent handle, CUstream stream_handle) {
    Event &event = event_of(handle);
    Ref<Stream> stream = stream_for_work(stream_handle);
    if (event.context != stream->context)
        fail(CUDA_ERROR_INVALID_HANDLE, "the event and the stream are of different contexts");
    refuse_broken_capture(*stream);
    event.captured = stream->capture != nullptr;
    event.capture = stream->capture;
    event.frontier = stream->frontier;
    event.mark = event.captured ? nullptr : make_op(*stream->context);
    if (event.mark) {
        event.mark->is_event = true;
        submit(stream, event.mark);
    }
}

API(cuCtxRecordEvent, 12050, CUcontext context_handle, CUevent handle) {
    Event &event = event_of(handle);
    Context &context = context_of(context_handle);
    refuse_captures_in(context);
    event.captured = false;
    event.capture.reset();
    event.mark = idle_mark(context);
}

API(cuEventQuery, 2000, CUevent handle) {
    answer_query(mark_of(event_of(handle)));
}

API(cuEventSynchronize, 2000, CUevent handle) {
    const Event &event = event_of(handle);
    synchronize(*event.context, mark_of(event));
}
