#include "graph.h"

#include "call.h"
#include "context.h"
#include "copy.h"
#include "engine.h"
#include "launch.h"
#include "stream.h"

namespace {
Node &node_in(const Graph &graph, CUgraphNode handle) {
    auto &node = find<Node>(handle);
    require(node.graph == &graph, "the node is of another graph");
    return node;
}

/* Checks the edge as well. */
bool is_programmatic(const CUgraphEdgeData *edges, size_t index, const Work &first,
                     const Work &second) {
    if (!edges || edges[index].type == CU_GRAPH_DEPENDENCY_TYPE_DEFAULT)
        return false;
    require(first.type == CU_GRAPH_NODE_TYPE_KERNEL && second.type == CU_GRAPH_NODE_TYPE_KERNEL,
            "a programmatic edge joins two kernels");
    return true;
}

void disconnect(Node &first, Node &second) {
    first.after.erase(second.key);
    second.before.erase(first.key);
}

Work work_of(const CUgraphNodeParams &parameters, const Launch &settings) {
    const auto &[function, x, y, z, width, height, depth, shared, pointers, extra, kernel,
                 context] = parameters.kernel;
    const CUDA_MEMSET_NODE_PARAMS_v2 &fill = parameters.memset;
    switch (parameters.type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return kernel_work(
            {function, x, y, z, width, height, depth, shared, pointers, extra, kernel, context},
            function && dynamic_cast<Function *>(&find_object(function))
                ? usable(*find<Function>(function).context)
                : context_of(context),
            settings);
    case CU_GRAPH_NODE_TYPE_HOST:
        return host_work(parameters.host.fn, parameters.host.userData);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        context_of(parameters.memcpy.copyCtx);
        return copy_work(parameters.memcpy.copyParams);
    case CU_GRAPH_NODE_TYPE_MEMSET:
        context_of(fill.ctx);
        require(fill.height == 1, "the model fills one row");
        return fill_work(fill.dst, fill.value, fill.elementSize, fill.width);
    case CU_GRAPH_NODE_TYPE_GRAPH:
        return {.type = parameters.type, .child = clone_graph(find<Graph>(parameters.graph.graph))};
    case CU_GRAPH_NODE_TYPE_EMPTY:
        return {};
    default:
        fail(CUDA_ERROR_NOT_SUPPORTED, "the model lacks this kind of node");
    }
}

const Work &kernel_node_work(const Node &node) {
    require(node.work->type == CU_GRAPH_NODE_TYPE_KERNEL, "the node is no kernel");
    return *node.work;
}

void drop_references(UserObject &object, unsigned count) {
    if (count > object.held)
        note_misuse(std::string(this_thread.call) + " gave up a user object that was not held");
    require(count && count <= object.held, "the caller holds fewer references");
    object.held -= count;
    if (!object.held)
        Ref<Object> last = std::move(object.self);
}
} // namespace

UserObject::~UserObject() {
    if (destroy)
        destructor_is_due(std::move(destroy));
}

Node &add_node(Graph &graph, Ref<const Work> work) {
    Id key = next_id();
    Node &node = graph.nodes.try_emplace(graph.nodes.end(), key)->second;
    node.graph = &graph;
    node.key = key;
    node.work = std::move(work);
    return node;
}

void connect(Node &first, Node &second, bool programmatic) {
    first.after.insert(second.key);
    second.before[first.key] = programmatic;
}

void Node::add_sources(std::set<Id> &sources) const {
    if (work->child)
        work->child->add_sources(sources);
}

void Graph::add_sources(std::set<Id> &sources) const {
    if (all_objects().contains(origin))
        sources.insert(origin);
    for (const auto &[key, node] : nodes)
        node.add_sources(sources);
}

Ref<Graph> clone_graph(const Graph &graph) {
    auto clone = std::make_shared<Graph>();
    clone->origin = graph.id;
    clone->owners = graph.owners;
    for (const auto &[key, node] : graph.nodes) {
        Node &copy = clone->nodes.try_emplace(clone->nodes.end(), key)->second;
        copy.graph = clone.get();
        copy.key = key;
        copy.work = node.work;
        copy.before = node.before;
        copy.after = node.after;
    }
    return clone;
}

Ref<const Work> node_work(const CUgraphNodeParams &parameters, const Ref<const Work> &earlier) {
    require(!earlier || earlier->type == parameters.type, "the node is of another kind");
    return std::make_shared<const Work>(work_of(parameters, earlier ? earlier->launch : Launch{}));
}

API(cuGraphCreate, 10000, CUgraph *out, unsigned) {
    publish(std::make_shared<Graph>(), MODEL_GRAPHS, out);
}

API(cuGraphClone, 10000, CUgraph *out, CUgraph handle) {
    publish(clone_graph(find<Graph>(handle)), MODEL_GRAPHS, out);
}

API(cuGraphDestroy, 10000, CUgraph handle) {
    auto &graph = find<Graph>(handle);
    if (graph.capturing)
        fail(CUDA_ERROR_ILLEGAL_STATE, "the graph is being captured");
    graph.retire();
}

API(cuGraphAddNode, 12030, CUgraphNode *out, CUgraph handle, const CUgraphNode *after,
    const CUgraphEdgeData *edges, size_t count, CUgraphNodeParams *parameters) {
    require(out && (after || !count), "a pointer is NULL");
    Ref<const Work> work = node_work(needed(parameters), nullptr);
    auto &graph = find<Graph>(handle);
    std::map<Node *, bool> earlier;
    for (size_t i = 0; i < count; i++) {
        Node &node = node_in(graph, after[i]);
        require(earlier.emplace(&node, is_programmatic(edges, i, *node.work, *work)).second,
                "a dependency is listed twice");
    }
    Node &added = add_node(graph, work);
    for (auto [node, programmatic] : earlier)
        connect(*node, added, programmatic);
    *out = added.handle<CUgraphNode>();
}

API(cuGraphAddHostNode, 10000, CUgraphNode *out, CUgraph handle, const CUgraphNode *after,
    size_t count, const CUDA_HOST_NODE_PARAMS *host) {
    CUgraphNodeParams parameters{.type = CU_GRAPH_NODE_TYPE_HOST};
    parameters.host = {needed(host).fn, host->userData};
    do_cuGraphAddNode_v2(out, handle, after, nullptr, count, &parameters);
}

API(cuGraphAddChildGraphNode, 10000, CUgraphNode *out, CUgraph handle, const CUgraphNode *after,
    size_t count, CUgraph child) {
    CUgraphNodeParams parameters{.type = CU_GRAPH_NODE_TYPE_GRAPH};
    parameters.graph.graph = child;
    do_cuGraphAddNode_v2(out, handle, after, nullptr, count, &parameters);
}

API(cuGraphDestroyNode, 10000, CUgraphNode handle) {
    auto &node = find<Node>(handle);
    auto &nodes = node.graph->nodes;
    if (node.graph->capturing)
        fail(CUDA_ERROR_ILLEGAL_STATE, "the graph is being captured");
    while (!node.before.empty())
        disconnect(nodes.at(node.before.begin()->first), node);
    while (!node.after.empty())
        disconnect(node, nodes.at(*node.after.begin()));
    nodes.erase(Id{node.key});
}

API(cuGraphNodeSetParams, 12020, CUgraphNode handle, CUgraphNodeParams *parameters) {
    Ref<const Work> work = node_work(needed(parameters), find<Node>(handle).work);
    find<Node>(handle).work = work;
}

API(cuGraphNodeGetType, 10000, CUgraphNode handle, CUgraphNodeType *type) {
    needed(type) = find<Node>(handle).work->type;
}

API(cuGraphGetNodes, 10000, CUgraph handle, CUgraphNode *out, size_t *count) {
    auto &nodes = find<Graph>(handle).nodes;
    size_t room = needed(count);
    *count = out ? std::min(room, nodes.size()) : nodes.size();
    auto next = nodes.begin();
    for (size_t i = 0; out && i < room; i++)
        out[i] = i < *count ? next++->second.handle<CUgraphNode>() : nullptr;
}

API(cuGraphNodeFindInClone, 10000, CUgraphNode *out, CUgraphNode handle, CUgraph clone_handle) {
    const auto &node = find<Node>(handle);
    auto &clone = find<Graph>(clone_handle);
    require(clone.origin == node.graph->id && clone.nodes.contains(node.key),
            "the clone has no such node");
    needed(out) = clone.nodes.at(node.key).handle<CUgraphNode>();
}

API(cuGraphKernelNodeSetAttribute, 11000, CUgraphNode handle, CUkernelNodeAttrID id,
    const CUkernelNodeAttrValue *value) {
    auto &node = find<Node>(handle);
    Work work = kernel_node_work(node);
    require(id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, "use an edge instead");
    set_attribute(work.launch, id, needed(value));
    check_attributes(work.launch);
    node.work = std::make_shared<const Work>(std::move(work));
}

API(cuGraphKernelNodeGetAttribute, 11000, CUgraphNode handle, CUkernelNodeAttrID id,
    CUkernelNodeAttrValue *value) {
    const Launch &launch = kernel_node_work(find<Node>(handle)).launch;
    if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
        needed(value).cooperative = launch.cooperative;
    else if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
        needed(value).clusterDim = {launch.cluster.x, launch.cluster.y, launch.cluster.z};
    else if (id == CU_LAUNCH_ATTRIBUTE_PRIORITY)
        needed(value).priority = launch.priority;
    else
        fail(CUDA_ERROR_NOT_SUPPORTED, "the model lacks this launch attribute");
}

API(cuGraphAddDependencies, 12030, CUgraph handle, const CUgraphNode *from, const CUgraphNode *to,
    const CUgraphEdgeData *edges, size_t count) {
    const auto &graph = find<Graph>(handle);
    for (size_t i = 0; i < count; i++) {
        Node &first = node_in(graph, from[i]), &second = node_in(graph, to[i]);
        require(&first != &second && !first.after.contains(second.key),
                "the dependency exists already, or is of a node on itself");
        connect(first, second, is_programmatic(edges, i, *first.work, *second.work));
    }
}

API(cuGraphRemoveDependencies, 12030, CUgraph handle, const CUgraphNode *from,
    const CUgraphNode *to, const CUgraphEdgeData *edges, size_t count) {
    const auto &graph = find<Graph>(handle);
    for (size_t i = 0; i < count; i++) {
        Node &first = node_in(graph, from[i]), &second = node_in(graph, to[i]);
        auto edge = second.before.find(first.key);
        require(
            edge != second.before.end() &&
                (!edges || edge->second == is_programmatic(edges, i, *first.work, *second.work)),
            "there is no such dependency");
        disconnect(first, second);
    }
}

API(cuUserObjectCreate, 11030, CUuserObject *out, void *data, CUhostFn destroy, unsigned count,
    unsigned flags) {
    require(destroy && count && count <= INT32_MAX, "the destructor or the count is invalid");
    require(flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, "the flags must be NO_DESTRUCTOR_SYNC");
    UserObject &object = publish(std::make_shared<UserObject>(), MODEL_USER_OBJECTS, out);
    object.destroy = [=] { destroy(data); };
    object.held = count;
    object.shared = share(object);
}

API(cuUserObjectRetain, 11030, CUuserObject handle, unsigned count) {
    auto &object = find<UserObject>(handle);
    require(count, "the count is 0");
    object.held += count;
    object.self = object.shared.lock();
}

API(cuUserObjectRelease, 11030, CUuserObject handle, unsigned count) {
    drop_references(find<UserObject>(handle), count);
}

API(cuGraphRetainUserObject, 11030, CUgraph handle, CUuserObject object_handle, unsigned count,
    unsigned flags) {
    auto &graph = find<Graph>(handle);
    Ref<UserObject> object = find<UserObject>(object_handle).shared.lock();
    require(count, "the count is 0");
    if (flags & CU_GRAPH_USER_OBJECT_MOVE)
        drop_references(*object, count);
    graph.owners[object] += count;
}

API(cuGraphReleaseUserObject, 11030, CUgraph handle, CUuserObject object_handle, unsigned count) {
    auto &owners = find<Graph>(handle).owners;
    auto held = owners.find(find<UserObject>(object_handle).shared.lock());
    require(held != owners.end() && count && count <= held->second,
            "the graph holds fewer references");
    held->second -= count;
    if (!held->second)
        owners.erase(held);
}
