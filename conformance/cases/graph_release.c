/* GRAPH-6 to GRAPH-8: what graphs let go of. */
#include "case.h"
#include "editable_graph.h"

static void updates_release(update_fn *update) {
    enum {
        UPDATES = 40
    };
    require_graphs_release(OWNED_ARRAY);
    editable_graph it = editable_graph_new(OWNED_ARRAY);
    probe *lives[UPDATES];
    for (int i = 0; i < UPDATES; i++) {
        owner *given = owner_new(OWNED_ARRAY);
        lives[i] = given->life;
        update(&it, given);
        /* Some versions are replaced without ever being launched. */
        if (i % 3)
            replay(it.executable);
    }
    expect_all_released(lives, UPDATES - 1, "after an update replaced it");
}

CASE("GRAPH-6.1", FORCED, "A buffer that an edit of an executable replaces is freed") {
    NEED(graph_create);
    editable_graph it = editable_graph_new(OWNED_BUFFER);
    owner *replaced = owner_new(OWNED_BUFFER);
    owner *given = owner_new(OWNED_BUFFER);
    edit_executable(&it, replaced);
    replay(it.executable);
    edit_executable(&it, given);
    expect_owner_gone(replaced, "after an edit replaced it");
}

static void released_when_launch_ends(update_fn *update) {
    require_graphs_release(OWNED_ARRAY);
    pending_update it = {.update = update};
    update_in_flight(&it);
    let_launch_end(&it);
    expect_owner_gone(it.replaced, "after the last launch that used it");
}

CASE("GRAPH-6.2", FORCED, "Each edit of an executable's node releases the array that it replaces") {
    NEED(graph_create);
    variant("between launches");
    updates_release(edit_executable);
    variant("under a launch");
    released_when_launch_ends(edit_executable);
}

CASE("GRAPH-6.3", FORCED, "Each update of an executable releases the array that it replaces") {
    NEED(graph_create);
    variant("between launches");
    updates_release(update_executable);
    variant("under a launch");
    released_when_launch_ends(update_executable);
}

#define UNCHANGED "a failed mutation leaves what was there"

/* A mutation that a library may refuse. */
typedef bool mutation_fn(const editable_graph *it, const conform_work *work);

static bool add_node(const editable_graph *it, const conform_work *work) {
    conform_object *node = nullptr;
    return TRY(graph_add, it->graph, work, it->node, &node);
}

static bool edit_node(const editable_graph *it, const conform_work *work) {
    return TRY(graph_edit, it->graph, it->node, work);
}

static bool edit_executable_node(const editable_graph *it, const conform_work *work) {
    return TRY(executable_edit, it->executable, it->node, work);
}

/* After a valid mutation, the target alone keeps `first`: no copy can hide its loss. */
static editable_graph editable_graph_after(mutation_fn *mutate) {
    require_graphs_release(OWNED_ARRAY);
    editable_graph it = {.first = owner_new(OWNED_ARRAY)};
    it.graph = graph_added(&owner_new(OWNED_ARRAY)->work, &it.node);
    if (mutate == edit_executable_node)
        it.executable = executable_of(it.graph);
    CONTROL(EXPECT(mutate(&it, &it.first->work), "a valid mutation succeeds", "%s",
                   adapter->last_error()));
    owner_hand_over(it.first);
    PREMISE(owner_is_alive(it.first), "a graph that owns its work (GRAPH-1, GRAPH-3)");
    return it;
}

static void expect_unchanged(const editable_graph *it, owner *refused) {
    owner_hand_over(refused);
    expect_owner_gone(refused, "after the mutation that brought it failed");
    expect_kept(it->first->life, UNCHANGED);
    expect_works(it->first, it->executable ? it->executable : executable_of(it->graph), UNCHANGED);
    EXPECT(owner_runs(refused) == 0, "the refused work never runs", "it ran");
}

static void refusal_changes_nothing(mutation_fn *mutate) {
    editable_graph it = editable_graph_after(mutate);
    owner *refused = owner_new(OWNED_ARRAY);
    refused->work.config.block[0] = 2048;
    PREMISE(!mutate(&it, &refused->work), "a block of 2,048 threads to be refused at once");
    expect_unchanged(&it, refused);
}

CASE("GRAPH-7.1", FORCED, "A refused node leaves the graph as it was") {
    NEED(graph_create);
    refusal_changes_nothing(add_node);
}

CASE("GRAPH-7.2", FORCED, "A refused edit leaves the node as it was") {
    NEED(graph_create);
    refusal_changes_nothing(edit_node);
}

CASE("GRAPH-7.3", FORCED, "A refused edit leaves the executable as it was") {
    NEED(graph_create);
    refusal_changes_nothing(edit_executable_node);
}

CASE("GRAPH-7.4", FORCED, "An update from a graph of another shape changes nothing") {
    NEED(graph_create);
    require_graphs_release(OWNED_ARRAY);
    editable_graph it = editable_graph_new(OWNED_ARRAY);
    update_executable(&it, it.first = owner_new(OWNED_ARRAY));
    PREMISE(owner_is_alive(it.first), "an executable that owns its updates (GRAPH-3)");
    owner *refused = owner_new(OWNED_ARRAY);
    conform_object *nodes[2];
    conform_object *longer = graph_added(&refused->work, &nodes[0]);
    DO(graph_add, longer, &refused->work, nodes[0], &nodes[1]);
    PREMISE(!TRY(executable_update, it.executable, longer), "another shape to be refused");
    adapter->drop(nodes[0]);
    adapter->drop(nodes[1]);
    adapter->drop(longer);
    expect_unchanged(&it, refused);
}

static void driver_failures_change_nothing(mutation_fn *mutate) {
    static const char *const steps[] = {
        "cuUserObjectCreate",
        "cuGraphRetainUserObject",
        ("cuGraphAddNode cuGraphAddKernelNode cuGraphNodeSetParams cuGraphKernelNodeSetParams "
         "cuGraphExecNodeSetParams cuGraphExecKernelNodeSetParams"),
    };
    observer_start();
    int refusals = 0;
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        editable_graph it = editable_graph_after(mutate);
        owner *refused = owner_new(OWNED_ARRAY);
        atomic_int *made = fail_next(steps[i]);
        bool succeeded = mutate(&it, &refused->work);
        *made = 1; /* Disarms it, where the library has no such step. */
        if (!succeeded) {
            expect_unchanged(&it, refused);
            refusals++;
        }
    }
    PREMISE(refusals > 0, "a mutation that fails when the driver does");
}

CASE("GRAPH-7.5", FORCED, "Adding a node fails at each driver call, and changes nothing") {
    NEED(graph_create);
    driver_failures_change_nothing(add_node);
}

CASE("GRAPH-7.6", FORCED, "Editing a node fails at each driver call, and changes nothing") {
    NEED(graph_create);
    driver_failures_change_nothing(edit_node);
}

CASE("GRAPH-7.7", FORCED, "Editing an executable fails in the driver, and changes nothing") {
    NEED(graph_create);
    driver_failures_change_nothing(edit_executable_node);
}

static void broken_capture_releases(owner_kind kind) {
    require_graphs_release(kind);
    owner *taken = owner_new(kind);
    owner *late = owner_new(kind);
    conform_object *stream = replay_stream();
    CUstream handle = raw_stream(stream);
    graph_captured(&owner_new(kind)->work);
    conform_object *capture = nullptr;
    conform_object *graph = nullptr;
    DO(capture_begin, stream, &capture);
    DO(enqueue, stream, &taken->work);
    (void)RAW(cuStreamSynchronize(handle)); /* No capture survives this. */
    (void)TRY(enqueue, stream, &late->work);
    EXPECT(!TRY(capture_end, capture, &graph), "a broken capture ends in an error", "it succeeded");
    adapter->drop(capture);
    owner_hand_over(taken);
    expect_owner_gone(taken, "after the capture that took it broke");
    owner_hand_over(late);
    expect_owner_gone(late, "after a broken capture refused it");
}

CASE("GRAPH-7.8", FORCED, "A broken capture releases its callbacks") {
    broken_capture_releases(OWNED_CALLBACK);
}

CASE("GRAPH-7.9", FORCED, "A broken capture releases its buffers") {
    broken_capture_releases(OWNED_BUFFER);
}

constexpr int MAX_HOLDERS = 4;

typedef struct holders {
    conform_object *all[MAX_HOLDERS];
    int count;
} holders;

/* A graph, and each kind of copy that the library can make of it. */
static holders holders_of(owner *subject) {
    conform_object *graph = graph_given(subject);
    holders it = {{graph, executable_of(graph)}, 2};
    if (adapter->graph_clone)
        it.all[it.count++] = clone_of(graph);
    if (adapter->graph_add)
        it.all[it.count++] = parent_of(graph);
    return it;
}

CASE("GRAPH-8.1", FORCED, "A callback is released once, whichever copy of its graph is the last") {
    for (int first = 0; first < MAX_HOLDERS; first++) {
        owner *subject = owner_new(OWNED_CALLBACK);
        holders it = holders_of(subject);
        for (int i = 0; i < it.count; i++)
            adapter->drop(it.all[(first + i) % it.count]);
        expect_owner_gone(subject, "after every copy is gone");
    }
}

CASE("GRAPH-8.2", FORCED, "A buffer is freed when every copy of its graph is gone") {
    owner *subject = owner_new(OWNED_BUFFER);
    holders it = holders_of(subject);
    for (int i = 0; i < it.count; i++)
        adapter->drop(it.all[i]);
    expect_owner_gone(subject, "after every copy is gone");
}

constexpr int RACES = 100;

static void drop_own_copies(int index, void *data) {
    holders *rounds = data;
    for (int i = 0; i < RACES; i++) {
        race_align();
        adapter->drop(rounds[i].all[index]);
    }
}

CASE("GRAPH-8.3", STRESS, "A callback is released once when its copies go on many threads") {
    holders rounds[RACES];
    probe *lives[RACES];
    for (int i = 0; i < RACES; i++) {
        owner *subject = owner_new(OWNED_CALLBACK);
        lives[i] = subject->life;
        rounds[i] = holders_of(subject);
    }
    race(rounds[0].count, drop_own_copies, rounds);
    expect_all_released(lives, RACES, "after every copy is gone");
}

CASE("GRAPH-8.4", FORCED, "A captured callback is released once, after a launch in flight") {
    owner *subject = owner_new(OWNED_CALLBACK);
    conform_object *graph = graph_captured(&subject->work);
    require_owned(owner_is_alive(subject), "a graph that owns its callback (GRAPH-2)");
    latch_open(drop_keeping_in_flight(executable_owning(subject, graph), subject->life));
    expect_owner_gone(subject, "after the last launch");
}

CASE("GRAPH-8.5", FORCED, "Arrays that were shared, replaced or removed are each released once") {
    NEED(graph_create);
    owner *shared = owner_new(OWNED_ARRAY);
    owner *replaced = owner_new(OWNED_ARRAY);
    owner *removed = owner_new(OWNED_ARRAY);
    conform_object *nodes[3];
    conform_object *graph = graph_added(&shared->work, &nodes[0]);
    DO(graph_add, graph, &replaced->work, nullptr, &nodes[1]);
    DO(graph_add, graph, &removed->work, nullptr, &nodes[2]);
    DO(graph_edit, graph, nodes[1], &shared->work);
    DO(graph_remove, graph, nodes[2]);
    owner *all[] = {shared, replaced, removed};
    for (int i = 0; i < 3; i++) {
        adapter->drop(nodes[i]);
        owner_hand_over(all[i]);
    }
    adapter->drop(graph);
    for (int i = 0; i < 3; i++)
        expect_owner_gone(all[i], "after its graph is gone");
}
