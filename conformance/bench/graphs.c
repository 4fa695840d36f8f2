/* Graphs that are a chain of `count` kernels: in the bare driver, then in cupact, step for step.
 * cupact's nodes keep two buffers each. */
#include "native.h"

static CUgraphNode bare_nodes[MOST_OBJECTS];
static cupact_node nodes[MOST_OBJECTS];

static CUgraphNodeParams bare_work(target *to) {
    return (CUgraphNodeParams){
        .type = CU_GRAPH_NODE_TYPE_KERNEL,
        .kernel = {to->function, 1, 1, 1, 1, 1, 1, .kernelParams = to->pointers}};
}

static cupact_work our_work(const target *to) {
    return (cupact_work){.kind = CUPACT_WORK_KERNEL,
                         .kernel = to->kernel,
                         .config = &one_thread,
                         .args = to->kept,
                         .count = to->count};
}

static CUgraph bare_chain(target *to, int count) {
    CUgraphNodeParams work = bare_work(to);
    CUgraph graph = nullptr;
    CHECK(cuGraphCreate(&graph, 0));
    EACH(cuGraphAddNode(&bare_nodes[i], graph, i ? &bare_nodes[i - 1] : nullptr, nullptr, i > 0,
                        &work));
    return graph;
}

static cupact_graph *our_chain(target *to, int count) {
    cupact_work work = our_work(to);
    cupact_graph *graph = nullptr;
    CHECK(cupact_graph_create(0, &graph));
    EACH(cupact_graph_add(graph, &work, i ? &nodes[i - 1] : nullptr, i > 0, &nodes[i]));
    return graph;
}

LOOP(bare_graphs) {
    CUgraph graph = bare_chain(to, count), clone = nullptr;
    CUgraphExec executable = nullptr;
    CUgraphExecUpdateResultInfo outcome;
    lap("add");
    CHECK(cuGraphClone(&clone, graph));
    lap("clone");
    CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    lap("instantiate");
    CHECK(cuGraphExecUpdate(executable, clone, &outcome));
    lap("update");
    CHECK(cuGraphExecDestroy(executable) || cuGraphDestroy(clone) || cuGraphDestroy(graph));
    lap("drop and drain");
}

LOOP(our_graphs) {
    cupact_graph *graph = our_chain(to, count), *clone = nullptr;
    cupact_executable *executable = nullptr;
    lap("add");
    CHECK(cupact_graph_clone(graph, &clone));
    lap("clone");
    CHECK(cupact_graph_instantiate(graph, &executable));
    lap("instantiate");
    CHECK(cupact_executable_update(executable, clone));
    lap("update");
    cupact_release(executable);
    cupact_release(clone);
    cupact_release(graph);
    CHECK(cupact_drain());
    lap("drop and drain");
}

LOOP(bare_captures) {
    CUgraph graph = nullptr;
    CHECK(cuStreamBeginCapture(to->handle, CU_STREAM_CAPTURE_MODE_RELAXED));
    EACH(bare_launch(to));
    CHECK(cuStreamEndCapture(to->handle, &graph));
    lap("capture");
    CHECK(cuGraphDestroy(graph));
    lap("drop and drain");
}

LOOP(our_captures) {
    cupact_graph *graph = nullptr;
    CHECK(cupact_capture_begin(to->stream, &graph));
    EACH(cupact_launch(to->kernel, &one_thread, to->stream, to->kept, to->count));
    CHECK(cupact_capture_end(graph));
    lap("capture");
    cupact_release(graph);
    CHECK(cupact_drain());
    lap("drop and drain");
}

LOOP(bare_edits) {
    CUgraphNodeParams work = bare_work(to);
    CUgraph graph = bare_chain(to, count);
    CUgraphExec executable = nullptr;
    CUgraphNode last = nullptr;
    CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    CHECK(cuGraphLaunch(executable, to->handle) || cuStreamSynchronize(to->handle));
    CHECK(cuGraphAddNode(&last, graph, nullptr, nullptr, 0, &work));
    lap("");
    CHECK(cuGraphLaunch(executable, to->handle));
    lap("launch");
    STEP("edit the executable", cuGraphExecNodeSetParams(executable, bare_nodes[i], &work));
    STEP("edit the graph", cuGraphNodeSetParams(bare_nodes[i], &work));
    STEP("connect", cuGraphAddDependencies(graph, &bare_nodes[i], &last, nullptr, 1));
    STEP("disconnect", cuGraphRemoveDependencies(graph, &bare_nodes[i], &last, nullptr, 1));
    STEP("remove", cuGraphDestroyNode(bare_nodes[i]));
    CHECK(cuGraphExecDestroy(executable) || cuGraphDestroy(graph));
}

LOOP(our_edits) {
    cupact_work work = our_work(to);
    cupact_graph *graph = our_chain(to, count);
    cupact_executable *executable = nullptr;
    cupact_node last = 0;
    CHECK(cupact_graph_instantiate(graph, &executable));
    CHECK(cupact_executable_launch(executable, to->stream) ||
          cupact_stream_synchronize(to->stream));
    CHECK(cupact_graph_add(graph, &work, nullptr, 0, &last));
    lap("");
    CHECK(cupact_executable_launch(executable, to->stream));
    lap("launch");
    STEP("edit the executable", cupact_executable_edit(executable, &nodes[i], &work, 1));
    STEP("edit the graph", cupact_graph_edit(graph, nodes[i], &work));
    STEP("connect", cupact_graph_connect(graph, nodes[i], last));
    STEP("disconnect", cupact_graph_disconnect(graph, nodes[i], last));
    STEP("remove", cupact_graph_remove(graph, nodes[i]));
    cupact_release(executable);
    cupact_release(graph);
}

static void do_nothing(void *) {}

static CUresult give_an_owner(CUgraph graph) {
    CUuserObject owner = nullptr;
    CHECK(cuUserObjectCreate(&owner, graph, do_nothing, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    return cuGraphRetainUserObject(graph, owner, 1, CU_GRAPH_USER_OBJECT_MOVE);
}

/* What ownership adds to the driver's work. */
LOOP(graph_calls) {
    CUgraph graph = bare_chain(to, count), clone = nullptr;
    lap("");
    CHECK(cuGraphClone(&clone, graph) || cuGraphDestroy(clone));
    lap("clone and destroy");
    STEP("make and attach a user object", give_an_owner(graph));
    CHECK(cuGraphClone(&clone, graph) || cuGraphDestroy(clone));
    lap("clone and destroy, with user objects");
    CHECK(cuGraphDestroy(graph));
}

/* Its one executable lasts, like that of a program's main loop. */
LOOP(bare_replays) {
    enum {
        KERNELS = 100
    };
    static CUgraphExec executable;
    static CUgraphNode own[KERNELS];
    if (!executable) {
        CHECK(cuGraphInstantiateWithFlags(&executable, bare_chain(to, KERNELS), 0));
        for (int i = 0; i < KERNELS; i++)
            own[i] = bare_nodes[i];
    }
    CUgraphNodeParams work = bare_work(to);
    for (int turn = 0; turn < count / KERNELS; turn++) {
        work.kernel.kernelParams =
            (void *[]){to->pointers[0], to->pointers[1], to->pointers[2], &turn};
        for (int i = 0; i < KERNELS; i++)
            CHECK(cuGraphExecNodeSetParams(executable, own[i], &work));
        CHECK(cuGraphLaunch(executable, to->handle));
    }
}
