/* Executable graphs: instantiation, launch and update. */
#include <unordered_map>

#include "call.h"
#include "capture.h"
#include "context.h"
#include "engine.h"
#include "graph.h"
#include "launch.h"
#include "stream.h"

namespace {
struct Executable : Object {
    /* Its origin and its keys stay those of the graph that was instantiated. Each launch in flight
     * holds it, and through it the user objects. */
    Ref<Graph> graph;
    Ref<Op> last;
    void add_sources(std::set<Id> &sources) const override {
        graph->add_sources(sources);
    }
};

void check_runnable(const Graph &graph);

void check_runnable(const Work &work) {
    require_body(work);
    if (work.child)
        check_runnable(*work.child);
}

void check_runnable(const Graph &graph) {
    std::unordered_map<Id, size_t> arrived;
    std::vector<const Node *> reached;
    for (const auto &[key, node] : graph.nodes) {
        check_runnable(*node.work);
        if (node.before.empty())
            reached.push_back(&node);
    }
    for (size_t i = 0; i < reached.size(); i++)
        for (Id key : reached[i]->after)
            if (const Node &next = graph.nodes.at(key); ++arrived[key] == next.before.size())
                reached.push_back(&next);
    require(reached.size() == graph.nodes.size(), "the graph has a cycle");
}

/* Makes an operation of each node, to run between `begin` and `end`. */
void expand(const Graph &graph, const Ref<Op> &begin, const Ref<Op> &end) {
    struct Span {
        Ref<Op> first, last;
    };
    std::unordered_map<Id, Span> spans(graph.nodes.size());
    order(begin, end);
    for (const auto &[key, node] : graph.nodes) {
        Ref<Op> op = make_op(*begin->context, node.work);
        spans[key] = {node.work->child ? make_op(*begin->context) : op, op};
    }
    for (const auto &[key, node] : graph.nodes) {
        const Span &span = spans[key];
        for (auto [earlier, programmatic] : node.before)
            order(spans[earlier].last, span.first, programmatic);
        if (node.before.empty())
            order(begin, span.first);
        if (node.after.empty())
            order(span.last, end);
        if (node.work->child) {
            expand(*node.work->child, span.first, span.last);
            release(span.first);
        }
        release(span.last);
    }
}

CUgraphExecUpdateResult compare(const Graph &old_graph, const Graph &new_graph);

CUgraphExecUpdateResult compare(const Work &old_work, const Work &new_work) {
    const Launch &was = old_work.launch, &now = new_work.launch;
    if (old_work.type != new_work.type)
        return CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
    if (was.function && was.function->context != now.function->context)
        return CU_GRAPH_EXEC_UPDATE_ERROR_UNSUPPORTED_FUNCTION_CHANGE;
    if (was.cooperative != now.cooperative)
        return CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED;
    return old_work.child ? compare(*old_work.child, *new_work.child)
                          : CU_GRAPH_EXEC_UPDATE_SUCCESS;
}

/* Nodes are paired in the order of their creation. */
CUgraphExecUpdateResult compare(const Graph &old_graph, const Graph &new_graph) {
    if (old_graph.nodes.size() != new_graph.nodes.size())
        return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
    std::unordered_map<Id, const Node *> partners;
    auto partner = new_graph.nodes.begin();
    for (const auto &[key, node] : old_graph.nodes)
        partners[key] = &partner++->second;
    for (const auto &[key, node] : old_graph.nodes) {
        const Node &other = *partners[key];
        if (!std::equal(node.before.begin(), node.before.end(), other.before.begin(),
                        other.before.end(), [&](const auto &was, const auto &now) {
                            return partners[was.first]->key == now.first &&
                                   was.second == now.second;
                        }))
            return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
        if (auto result = compare(*node.work, *other.work))
            return result;
    }
    return CU_GRAPH_EXEC_UPDATE_SUCCESS;
}

Node &counterpart(CUgraphExec handle, CUgraphNode node_handle) {
    Graph &graph = *find<Executable>(handle).graph;
    const auto &node = find<Node>(node_handle);
    require(graph.origin == node.graph->id && graph.nodes.contains(node.key),
            "the node is not of the graph that was instantiated");
    return graph.nodes.at(node.key);
}
} // namespace

API(cuGraphInstantiateWithFlags, 11040, CUgraphExec *out, CUgraph handle, unsigned long long) {
    current_context();
    const auto &graph = find<Graph>(handle);
    check_runnable(graph);
    publish(std::make_shared<Executable>(), MODEL_EXECUTABLES, out).graph = clone_graph(graph);
}

API(cuGraphExecDestroy, 10000, CUgraphExec handle) {
    auto &executable = find<Executable>(handle);
    refuse_if_unsafe();
    executable.retire();
}

API(cuGraphLaunch, 10000, CUgraphExec handle, CUstream stream_handle) {
    Ref<Stream> stream = stream_for_work(stream_handle);
    refuse_capture_of(*stream);
    wait_for_room(*stream);
    auto &executable = find<Executable>(handle);
    Work whole{.type = CU_GRAPH_NODE_TYPE_GRAPH, .child = executable.graph};
    Ref<Op> begin = make_op(*stream->context);
    Ref<Op> end = make_op(*stream->context, std::make_shared<const Work>(std::move(whole)));
    order(std::exchange(executable.last, end), begin);
    expand(*executable.graph, begin, end);
    submit(stream, begin);
    submit(stream, end);
}

API(cuGraphExecUpdate, 12000, CUgraphExec handle, CUgraph graph_handle,
    CUgraphExecUpdateResultInfo *info) {
    auto &executable = find<Executable>(handle);
    const auto &source = find<Graph>(graph_handle);
    check_runnable(source);
    needed(info) = {compare(*executable.graph, source), nullptr, nullptr};
    if (info->result != CU_GRAPH_EXEC_UPDATE_SUCCESS)
        fail(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, "the graph has another shape");
    Ref<Graph> updated = clone_graph(*executable.graph);
    updated->origin = executable.graph->origin;
    updated->owners = source.owners;
    auto partner = source.nodes.begin();
    for (auto &[key, node] : updated->nodes)
        node.work = partner++->second.work;
    executable.graph = updated;
}

API(cuGraphExecNodeSetParams, 12020, CUgraphExec handle, CUgraphNode node_handle,
    CUgraphNodeParams *parameters) {
    Ref<const Work> work = node_work(needed(parameters), counterpart(handle, node_handle).work);
    Node &node = counterpart(handle, node_handle);
    check_runnable(*work);
    require(compare(*node.work, *work) == CU_GRAPH_EXEC_UPDATE_SUCCESS, "the node cannot take it");
    node.work = work;
}
