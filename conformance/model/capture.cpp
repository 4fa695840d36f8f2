#include "capture.h"

#include <algorithm>

#include "call.h"
#include "context.h"
#include "graph.h"
#include "stream.h"

struct Capture {
    Id id, thread;
    CUstreamCaptureMode mode;
    Ref<Graph> graph;
    std::vector<Ref<Stream>> streams; /* The first is where it began. */
    bool broken;
};

namespace {
auto &captures = immortal<std::vector<Ref<Capture>>>();

template <class Test> void break_captures(CUresult result, const char *reason, Test applies) {
    bool any = false;
    for (const Ref<Capture> &capture : captures)
        if (applies(*capture))
            any = capture->broken = true;
    if (any)
        fail(result, reason);
}

bool blocks_legacy(const Capture &capture, const Context &context) {
    return std::any_of(capture.streams.begin(), capture.streams.end(), [&](const auto &stream) {
        return stream->blocking && stream->context == &context;
    });
}

void close_capture(const Ref<Capture> &capture) {
    for (const Ref<Stream> &stream : std::exchange(capture->streams, {})) {
        stream->capture = nullptr;
        stream->frontier.clear();
    }
    capture->graph->capturing = false;
    std::erase(captures, capture);
}

bool has_unjoined_work(const Graph &graph, const std::vector<CUgraphNode> &frontier) {
    std::set<CUgraphNode> joined(frontier.begin(), frontier.end());
    return std::any_of(graph.nodes.begin(), graph.nodes.end(), [&](const auto &entry) {
        const Node &node = entry.second;
        return node.after.empty() && !joined.contains(reinterpret_cast<CUgraphNode>(node.id));
    });
}
} // namespace

void refuse_if_unsafe() {
    if (this_thread.mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return;
    break_captures(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "unsafe while a capture is open",
                   [](const Capture &capture) {
                       if (capture.thread == thread_serial())
                           return capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED;
                       return capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                              this_thread.mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
                   });
}

void refuse_capture_of(const Stream &stream) {
    break_captures(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the stream is capturing",
                   [&](const Capture &capture) { return &capture == stream.capture.get(); });
}

void refuse_captures_in(const Context &context) {
    break_captures(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a stream of the context is capturing",
                   [&](const Capture &capture) { return capture.streams[0]->context == &context; });
}

void refuse_legacy_beside_capture(const Context &context) {
    break_captures(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "a blocking stream is capturing",
                   [&](const Capture &capture) { return blocks_legacy(capture, context); });
}

void refuse_captured(const Event &event) {
    break_captures(CUDA_ERROR_CAPTURED_EVENT, "the event was recorded in a capture",
                   [&](const Capture &capture) { return &capture == event.capture.lock().get(); });
    require(!event.captured, "the event was recorded in a capture that has ended");
}

void refuse_broken_capture(const Stream &stream) {
    if (stream.capture && stream.capture->broken)
        fail(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "the capture is broken");
}

void capture_work(Stream &stream, const Ref<const Work> &work) {
    refuse_broken_capture(stream);
    Node &node = add_node(*stream.capture->graph, work);
    for (CUgraphNode handle : stream.frontier) {
        auto &earlier = find<Node>(handle);
        connect(earlier, node,
                work->launch.dependent && earlier.work->type == CU_GRAPH_NODE_TYPE_KERNEL);
    }
    stream.frontier = {node.handle<CUgraphNode>()};
}

void capture_wait(const Ref<Stream> &stream, const Event &event) {
    refuse_broken_capture(*stream);
    Ref<Capture> source = event.capture.lock();
    if (!event.captured && !event.mark)
        return;
    require(source || !event.captured, "the event was recorded in a capture that has ended");
    auto either = [&](const Capture &capture) {
        return &capture == source.get() || &capture == stream->capture.get();
    };
    if (!source)
        break_captures(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, "the event is from outside", either);
    if (stream->capture && stream->capture != source)
        break_captures(CUDA_ERROR_STREAM_CAPTURE_MERGE, "the event is of another capture", either);
    if (stream == stream->context->legacy)
        break_captures(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the legacy stream cannot join", either);
    if (!stream->capture) {
        stream->capture = source;
        source->streams.push_back(stream);
    }
    for (CUgraphNode node : event.frontier)
        if (!std::count(stream->frontier.begin(), stream->frontier.end(), node))
            stream->frontier.push_back(node);
}

void leave_capture(Stream &stream) {
    Ref<Capture> capture = stream.capture;
    if (capture && capture->streams[0].get() == &stream)
        close_capture(capture);
}

API(cuThreadExchangeStreamCaptureMode, 10010, CUstreamCaptureMode *mode) {
    require(needed(mode) <= CU_STREAM_CAPTURE_MODE_RELAXED, "no such mode");
    std::swap(*mode, this_thread.mode);
}

API(cuStreamBeginCapture, 10010, CUstream handle, CUstreamCaptureMode mode) {
    Ref<Stream> stream = stream_for_work(handle);
    if (stream == stream->context->legacy)
        fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the legacy stream cannot be captured");
    if (stream->capture)
        fail(CUDA_ERROR_ILLEGAL_STATE, "the stream is capturing already");
    stream->capture = std::make_shared<Capture>(
        Capture{next_id(), thread_serial(), mode, std::make_shared<Graph>(), {stream}, false});
    stream->capture->graph->capturing = true;
    captures.push_back(stream->capture);
}

API(cuStreamEndCapture, 10000, CUstream handle, CUgraph *out) {
    Ref<Stream> stream = stream_of(handle);
    Ref<Capture> capture = stream->capture;
    if (out)
        *out = nullptr;
    if (!capture)
        fail(CUDA_ERROR_ILLEGAL_STATE, "the stream is not capturing");
    if (capture->streams[0] != stream) {
        capture->broken = true;
        fail(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "the capture began on another stream");
    }
    bool unjoined = has_unjoined_work(*capture->graph, stream->frontier);
    close_capture(capture);
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture->thread != thread_serial())
        fail(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "the capture began on another thread");
    if (capture->broken)
        fail(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "the capture is broken");
    if (unjoined)
        fail(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "a stream was not joined back");
    if (out)
        publish(capture->graph, MODEL_GRAPHS, out);
}

API(cuStreamIsCapturing, 10000, CUstream handle, CUstreamCaptureStatus *status) {
    Ref<Stream> stream = stream_of(handle);
    usable(*stream->context);
    for (const Ref<Capture> &capture : captures)
        if (stream == stream->context->legacy && blocks_legacy(*capture, *stream->context))
            fail(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "a blocking stream is capturing");
    needed(status) = !stream->capture          ? CU_STREAM_CAPTURE_STATUS_NONE
                     : stream->capture->broken ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                               : CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

API(cuStreamGetCaptureInfo, 12030, CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *id,
    CUgraph *graph, const CUgraphNode **nodes, const CUgraphEdgeData **edges, size_t *count) {
    static const CUgraphEdgeData plain_edges[256] = {};
    do_cuStreamIsCapturing(handle, status);
    if (*status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
        return;
    Ref<Stream> stream = stream_of(handle);
    require(!edges || stream->frontier.size() <= std::size(plain_edges), "too many dependencies");
    auto give = [](auto *out, auto value) {
        if (out)
            *out = value;
    };
    give(id, stream->capture->id);
    give(graph, stream->capture->graph->handle<CUgraph>());
    give(nodes, stream->frontier.data());
    give(edges, plain_edges);
    give(count, stream->frontier.size());
}
