/* GRAPH-1 to GRAPH-5: what graphs keep. */
#include "case.h"
#include "editable_graph.h"

#define GRAPH_KEEPS "the graph keeps what its work uses"

typedef conform_object *build_fn(const conform_work *work);

static conform_object *graph_of_node(const conform_work *work) {
    return graph_added(work, nullptr);
}

static void graph_keeps(build_fn *build, owner_kind kind) {
    owner *subject = owner_new(kind);
    conform_object *graph = build(&subject->work);
    /* Before the references go, since instantiating over freed memory is undefined. */
    conform_object *executable = executable_of(graph);
    owner_hand_over(subject);
    expect_works(subject, executable, GRAPH_KEEPS);
}

static void graph_keeps_copied_memory(build_fn *build) {
    probe *lives[] = {probe_new(nullptr, nullptr), probe_new(nullptr, nullptr),
                      probe_new(nullptr, nullptr)};
    conform_object *buffers[] = {owned_buffer(lives[0]), owned_buffer(lives[1]),
                                 owned_buffer(lives[2])};
    void *filled = address_of(buffers[0]);
    void *copied = address_of(buffers[1]);
    device_write(address_of(buffers[2]), &(int){7}, sizeof(int));
    conform_work fill = {.kind = CONFORM_FILL, .object = buffers[0], .value = 1};
    conform_work copy = {.kind = CONFORM_COPY, .object = buffers[1], .from = buffers[2]};
    conform_object *executables[] = {executable_of(build(&fill)), executable_of(build(&copy))};
    for (int i = 0; i < 3; i++)
        adapter->drop(buffers[i]);
    expect_kept(lives[0], "a graph fills it");
    expect_kept(lives[1], "a graph copies to it");
    expect_kept(lives[2], "a graph copies from it");
    int results[2];
    replay(executables[0]);
    replay(executables[1]);
    device_read(&results[0], filled, sizeof(int));
    device_read(&results[1], copied, sizeof(int));
    EXPECT(results[0] == 0x01010101 && results[1] == 7, "0x1010101 filled and 0x7 copied",
           "%#x and %#x", results[0], results[1]);
}

CASE("GRAPH-1.1", FORCED, "A graph keeps an added node's callback") {
    graph_keeps(graph_of_node, OWNED_CALLBACK);
}

CASE("GRAPH-1.2", FORCED, "A graph keeps its added nodes' arrays") {
    NEED(graph_create);
    variant("a kernel's argument");
    graph_keeps(graph_of_node, OWNED_ARRAY);
    variant("a copy and a fill");
    graph_keeps_copied_memory(graph_of_node);
}

CASE("GRAPH-1.3", FORCED, "A graph keeps an added node's buffer and kernel") {
    NEED(graph_create);
    variant("the buffer");
    graph_keeps(graph_of_node, OWNED_BUFFER);
    variant("the kernel");
    graph_keeps(graph_of_node, OWNED_CODE);
}

CASE("GRAPH-1.4", FORCED, "A node keeps its argument values, which were temporaries") {
    NEED(graph_create);
    enum {
        NODES = 8
    };
    int *out = mapped(NODES * sizeof(int));
    conform_object *graph = nullptr;
    conform_object *node = nullptr;
    DO(graph_create, &graph);
    /* Each round's values take the place of the last one's, here and in the library. */
    for (int i = 0; i < NODES; i++)
        DO(graph_add, graph, KERNEL_WORK(kernel("store"), ARG_ADDRESS(out + i), ARG_I32(100 + i)),
           node, &node);
    settle();
    replay(executable_of(graph));
    for (int i = 0; i < NODES; i++)
        EXPECT(out[i] == 100 + i, "each node stores its own value", "node %d stored %d, not %d", i,
               out[i], 100 + i);
}

CASE("GRAPH-1.5", FORCED, "A graph keeps what an edit gives to a node") {
    NEED(graph_create);
    conform_object *node = nullptr;
    owner *given = owner_new(OWNED_BUFFER);
    conform_object *graph = graph_added(&owner_new(OWNED_BUFFER)->work, &node);
    DO(graph_edit, graph, node, &given->work);
    conform_object *executable = executable_of(graph);
    owner_hand_over(given);
    expect_works(given, executable, GRAPH_KEEPS);
}

CASE("GRAPH-2.1", FORCED, "A graph keeps a captured callback") {
    graph_keeps(graph_captured, OWNED_CALLBACK);
}

CASE("GRAPH-2.2", FORCED, "A graph keeps the arrays of captured work") {
    variant("a kernel's argument");
    graph_keeps(graph_captured, OWNED_ARRAY);
    variant("a copy and a fill");
    graph_keeps_copied_memory(graph_captured);
}

CASE("GRAPH-2.3", FORCED, "A graph keeps a captured launch's buffer and kernel") {
    variant("the buffer");
    graph_keeps(graph_captured, OWNED_BUFFER);
    variant("the kernel");
    graph_keeps(graph_captured, OWNED_CODE);
}

static void replay_raw(void *executable) {
    CUstream stream = raw_stream(replay_stream());
    CU(cuGraphLaunch(executable, stream));
    stream_finish(replay_stream());
}

static void foreign_graph_keeps(owner_kind kind) {
    owner *subject = owner_new(kind);
    CUstream stream = raw_stream(replay_stream());
    CUgraph graph = nullptr;
    CUgraphExec executable = nullptr;
    CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    DO(enqueue, replay_stream(), &subject->work);
    CU(cuStreamEndCapture(stream, &graph));
    CU(cuGraphInstantiateWithFlags(&executable, graph, 0));
    CU(cuGraphDestroy(graph));
    owner_hand_over(subject);
    expect_works_by(subject, replay_raw, executable, GRAPH_KEEPS);
}

CASE("GRAPH-2.4", FORCED, "Another library's capture keeps what this one enqueued") {
    variant("a buffer");
    foreign_graph_keeps(OWNED_BUFFER);
    variant("a callback");
    foreign_graph_keeps(OWNED_CALLBACK);
}

/* The executable has run once. */
static void expect_kept_in_flight(owner *subject, conform_object *executable) {
    latch *gate = drop_in_flight(executable);
    expect_kept(subject->life, "a launch in flight uses it");
    latch_open(gate);
    stream_finish(replay_stream());
    EXPECT(owner_runs(subject) == 2, "the launch in flight does its work", "it did not");
}

static void captured_work_outlives_graph(owner_kind kind) {
    owner *subject = owner_new(kind);
    conform_object *graph = graph_captured(&subject->work);
    conform_object *executable = executable_of(graph);
    owner_hand_over(subject);
    adapter->drop(graph);
    expect_works(subject, executable, "an executable keeps what was captured");
    PREMISE(owner_is_alive(subject), "work that outlasts a replay (GRAPH-5)");
    expect_kept_in_flight(subject, executable);
}

CASE("GRAPH-2.5", FORCED, "A captured callback is kept by an executable, and then by its launch") {
    captured_work_outlives_graph(OWNED_CALLBACK);
}

CASE("GRAPH-2.6", FORCED, "A captured array is kept by an executable, and then by its launch") {
    captured_work_outlives_graph(OWNED_ARRAY);
}

static void expect_copy_works(owner *subject, copy_fn *make, conform_object *copy) {
    const char *why = "a copy keeps what its work uses";
    if (make != executable_of) {
        EXPECT(owner_is_alive(subject), why, "it was freed");
        copy = executable_of(copy);
    }
    expect_works(subject, copy, why);
}

/* GRAPH-3 binds only what was added. The same for captured work is GRAPH-2's. */
static conform_object *added_graph_owning(owner *subject) {
    NEED(graph_add);
    return graph_owning(subject, nullptr);
}

static void copy_outlives_source(copy_fn *make, owner_kind kind) {
    owner *subject = owner_new(kind);
    conform_object *graph = added_graph_owning(subject);
    conform_object *copy = make(graph);
    adapter->drop(graph);
    expect_copy_works(subject, make, copy);
}

CASE("GRAPH-3.1", FORCED, "An executable keeps a callback after its graph is gone") {
    copy_outlives_source(executable_of, OWNED_CALLBACK);
}

CASE("GRAPH-3.2", FORCED, "An executable keeps a buffer after its graph is gone") {
    NEED(graph_add);
    copy_outlives_source(executable_of, OWNED_BUFFER);
}

CASE("GRAPH-3.3", FORCED, "A copy keeps a buffer after its source is gone") {
    NEED(graph_add);
    variant("a clone");
    copy_outlives_source(clone_of, OWNED_BUFFER);
    variant("a parent graph");
    copy_outlives_source(parent_of, OWNED_BUFFER);
}

static void launch_outlives_executable(owner_kind kind) {
    owner *subject = owner_new(kind);
    expect_kept_in_flight(subject, executable_owning(subject, added_graph_owning(subject)));
}

CASE("GRAPH-3.4", FORCED, "A launch in flight keeps a callback after its executable is gone") {
    launch_outlives_executable(OWNED_CALLBACK);
}

CASE("GRAPH-3.5", FORCED, "A launch in flight keeps an array after its executable is gone") {
    NEED(graph_add);
    launch_outlives_executable(OWNED_ARRAY);
}

static void executable_keeps_update(update_fn *update) {
    editable_graph it = editable_graph_new(OWNED_BUFFER);
    owner *given = owner_new(OWNED_BUFFER);
    update(&it, given);
    expect_works(given, it.executable, "an executable keeps what an update gave it");
}

CASE("GRAPH-3.6", FORCED, "An executable keeps the buffer that an update gave it") {
    NEED(graph_create);
    variant("an update from a graph");
    executable_keeps_update(update_executable);
    variant("an edit of one node");
    executable_keeps_update(edit_executable);
}

static void copy_survives_change(copy_fn *make, owner_kind kind, bool remove) {
    conform_object *node = nullptr;
    owner *subject = owner_new(kind);
    conform_object *graph = graph_owning(subject, &node);
    conform_object *copy = make(graph);
    if (remove)
        DO(graph_remove, graph, node);
    else
        DO(graph_edit, graph, node, &owner_new(kind)->work);
    expect_copy_works(subject, make, copy);
}

CASE("GRAPH-4.1", FORCED, "Editing a node spares an earlier executable's callback") {
    copy_survives_change(executable_of, OWNED_CALLBACK, false);
}

CASE("GRAPH-4.2", FORCED, "Editing a node spares the buffer of an earlier copy") {
    NEED(graph_create);
    variant("an executable");
    copy_survives_change(executable_of, OWNED_BUFFER, false);
    variant("a clone");
    copy_survives_change(clone_of, OWNED_BUFFER, false);
}

CASE("GRAPH-4.3", FORCED, "Removing a node spares the buffer of an earlier copy") {
    NEED(graph_create);
    variant("an executable");
    copy_survives_change(executable_of, OWNED_BUFFER, true);
    variant("a parent graph");
    copy_survives_change(parent_of, OWNED_BUFFER, true);
}

CASE("GRAPH-4.4", FORCED, "Editing an executable spares its graph's buffer") {
    NEED(graph_create);
    editable_graph it = editable_graph_new(OWNED_BUFFER);
    edit_executable(&it, owner_new(OWNED_BUFFER));
    replay(it.executable);
    expect_copy_works(it.first, clone_of, it.graph);
}

static void launch_survives_update(update_fn *update) {
    pending_update it = {.update = update};
    update_in_flight(&it);
    expect_kept(it.replaced->life, "an earlier launch uses it");
    let_launch_end(&it);
    EXPECT(owner_runs(it.given) == 0, "the earlier launch keeps its arguments", "it got new ones");
}

CASE("GRAPH-4.5", FORCED, "Updating an executable spares an earlier launch's array") {
    NEED(graph_create);
    variant("an update from a graph");
    launch_survives_update(update_executable);
    variant("an edit of one node");
    launch_survives_update(edit_executable);
}

static void runs_on_every_replay(build_fn *build) {
    owner *subject = owner_new(OWNED_CALLBACK);
    conform_object *executable = executable_of(build(&subject->work));
    require_owned(owner_is_alive(subject), "a graph that owns its callback (GRAPH-1)");
    for (int i = 0; i < 3; i++)
        expect_works(subject, executable, "a callback is kept for the next replay");
    latch *gate = stream_stall(replay_stream());
    for (int i = 0; i < 3; i++)
        DO(enqueue, replay_stream(), GRAPH_WORK(executable));
    latch_open(gate);
    stream_finish(replay_stream());
    EXPECT(owner_runs(subject) == 6, "6 runs in 6 replays", "%d runs", owner_runs(subject));
}

CASE("GRAPH-5.1", FORCED, "A captured callback runs on every replay") {
    runs_on_every_replay(graph_captured);
}

CASE("GRAPH-5.2", FORCED, "An added callback runs on every replay") {
    runs_on_every_replay(graph_of_node);
}
