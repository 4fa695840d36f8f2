/* OBJ: which uses of objects may overlap, and how long objects live. */
#include "adder.h"
#include "overlap.h"

enum {
    THREADS = 8,
    ROUNDS = 100,
};

/* ---- OBJ-1 ---- */

static void use_own_objects(void *launches) {
    conform_object *library = own_library();
    adder own = *adder_from(library);
    for (int i = 0; i < *(int *)launches; i++) {
        conform_object *passing = new_stream();
        adder_launch(&own);
        adapter->drop(passing);
    }
    adder_expect(&own, *(int *)launches);
    adapter->drop(own.kernel);
    adapter->drop(own.stream);
    adapter->drop(library);
}

CASE("OBJ-1.1", FORCED, "Two threads load and launch their own code at once") {
    action use = ACTION(use_own_objects, &(int){1});
    expect_launch_works();
    overlap(CODE_LOADS, use, use);
    overlap(KERNEL_LAUNCHES, use, use);
}

static void build_own_graph(void *an_adder) {
    const adder *counter = an_adder;
    conform_object *graph, *first, *second;
    DO(graph_create, &graph);
    DO(graph_add, graph, ADDER_WORK(counter), NULL, &first);
    DO(graph_add, graph, ADDER_WORK(counter), first, &second);
    adder_expect_graph(counter, graph, 2);
}

CASE("OBJ-1.2", FORCED, "Two threads build and run their own graphs at once") {
    build_own_graph(adder_new());
    const char *calls[] = {NODE_ADDITIONS, "cuGraphInstantiate*", "cuGraphLaunch"};
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        overlap(calls[i], ACTION(build_own_graph, adder_new()),
                ACTION(build_own_graph, adder_new()));
}

static void race_own_objects(int index, void *data) {
    (void)index, (void)data;
    use_own_objects(&(int){ROUNDS});
}

CASE("OBJ-1.3", STRESS, "Many threads make, use and drop their own objects") {
    expect_launch_works();
    race(THREADS, race_own_objects, NULL);
}

/* ---- OBJ-2 ---- */

static void look_up_and_launch(void *library) {
    adder own = *adder_from(library);
    adder_launch(&own);
    adder_expect(&own, 1);
}

CASE("OBJ-2.1", FORCED, "First lookups in one library overlap, and so do first launches") {
    adder *shared = adder_warm();
    action use = ACTION(look_up_and_launch, own_library());
    overlap("cuLibraryGetKernel cuModuleGetFunction " KERNEL_LAUNCHES, use, use);
    shared->kernel = kernel_from(own_library(), "add");
    overlap("cuKernel* cuFunc* " KERNEL_LAUNCHES, ACTION(adder_launch, shared),
            ACTION(adder_launch, shared));
    adder_expect(shared, 2);
}

static void wait_for_stream(void *stream) {
    DO(stream_wait, stream);
}

CASE("OBJ-2.2", FORCED, "A launch overlaps a launch, and a wait, on the same stream") {
    adder *shared = adder_warm();
    overlap(KERNEL_LAUNCHES, ACTION(adder_launch, shared), ACTION(adder_launch, shared));
    adder_expect(shared, 2);
    wait_for_stream(shared->stream);
    overlap("cuStreamSynchronize cuEventSynchronize cuStreamQuery",
            ACTION(wait_for_stream, shared->stream), ACTION(adder_launch, shared));
    adder_expect(shared, 3);
}

static void launch_repeatedly(int index, void *counter) {
    (void)index;
    for (int i = 0; i < ROUNDS; i++)
        adder_launch(counter);
}

CASE("OBJ-2.3", STRESS, "Many threads launch with one kernel, stream and buffer") {
    adder *shared = adder_warm();
    shared->buffer = new_buffer(CONFORM_DEVICE, sizeof(int));
    int sum = 0;
    device_write(address_of(shared->buffer), &sum, sizeof sum);
    race(THREADS, launch_repeatedly, shared);
    stream_finish(shared->stream);
    device_read(&sum, address_of(shared->buffer), sizeof sum);
    EXPECT(sum == THREADS * ROUNDS, "every launch adds to the buffer", "%d of %d did", sum,
           THREADS * ROUNDS);
}

/* ---- Graphs and captures: OBJ-1, OBJ-3 and OBJ-4 ---- */

typedef struct project {
    adder *counter;
    conform_object *capture, *graph, *node, *executable;
} project;

static void create_graph(void *data) {
    DO(graph_create, &((project *)data)->graph);
}

static void add_node(void *data) {
    project *self = data;
    DO(graph_add, self->graph, ADDER_WORK(self->counter), self->node, &self->node);
}

static void instantiate_graph(void *data) {
    project *self = data;
    DO(instantiate, self->graph, &self->executable);
}

static void launch_executable(void *data) {
    const project *self = data;
    DO(enqueue, self->counter->stream, GRAPH_WORK(self->executable));
}

static void begin_capture(void *data) {
    project *self = data;
    DO(capture_begin, self->counter->stream, &self->capture);
}

static void end_capture(void *data) {
    project *self = data;
    DO(capture_end, self->capture, &self->graph);
}

static void drop_copy(void *copy) {
    adapter->drop(copy);
    settle();
}

/* The model reports the overlap, on which a real driver only sometimes crashes. */
CASE("OBJ-1.4", MODEL_ONLY, "A graph's executable or clone is dropped while the graph is edited") {
    project source = {.counter = adder_warm()};
    create_graph(&source);
    add_node(&source);
    instantiate_graph(&source);
    overlap(NODE_ADDITIONS, ACTION(add_node, &source), ACTION(drop_copy, source.executable));
    conform_object *clone = NULL;
    if (adapter->graph_clone && TRY(graph_clone, source.graph, &clone))
        overlap(NODE_ADDITIONS, ACTION(add_node, &source), ACTION(drop_copy, clone));
    EXPECT(!model->misuse(), "the two take turns at the driver", "%s", model->misuse());
}

CASE("OBJ-3.1", FORCED, "A graph and its executable move from thread to thread") {
    build_own_graph(adder_new());
    project moving = {.counter = adder_new()};
    create_graph(&moving);
    on_new_thread(add_node, &moving);
    add_node(&moving);
    on_new_thread(instantiate_graph, &moving);
    launch_executable(&moving);
    on_new_thread(launch_executable, &moving);
    adder_expect(moving.counter, 4);
}

CASE("OBJ-3.2", FORCED, "A capture takes launches from one thread after another") {
    project moving = {.counter = adder_warm()};
    begin_capture(&moving);
    adder_launch(moving.counter);
    on_new_thread(adder_launch, moving.counter);
    end_capture(&moving);
    EXPECT(*moving.counter->count == 0, "both launches are captured", "one ran at once");
    adder_expect_graph(moving.counter, moving.graph, 2);
}

static void end_capture_elsewhere(void *data) {
    project *self = data;
    if (TRY(capture_end, self->capture, &self->graph))
        return;
    expect_mentions(adapter->last_error(),
                    "WRONG_THREAD|WrongThread|wrong thread|different thread");
    case_note("the driver ties the end of a capture in this library's mode to its thread");
}

CASE("OBJ-3.3", FORCED, "A capture is ended by another thread than the one that began it") {
    project moving = {.counter = adder_warm()};
    for (int moved = 0; moved <= 1; moved++) {
        begin_capture(&moving);
        adder_launch(moving.counter);
        if (moved)
            on_new_thread(end_capture_elsewhere, &moving);
        else
            end_capture(&moving);
        if (moving.graph)
            adder_expect_graph(moving.counter, moving.graph, 1 + moved);
        moving.graph = NULL;
    }
}

static void fill_adder(void *an_adder) {
    adder *counter = an_adder;
    counter->stream = new_stream();
    counter->kernel = kernel_from(own_library(), "add");
    adder_launch(counter);
}

CASE("OBJ-3.4", FORCED, "A stream and a kernel outlive the thread that made them") {
    adder *counter = adder_warm();
    on_new_thread(fill_adder, counter);
    adder_launch(counter);
    adder_expect(counter, 2);
}

static project *new_project(void) {
    static project self;
    self.counter = adder_new();
    create_graph(&self);
    add_node(&self);
    return &self;
}

static void expect_refused(const char *expected, const char *calls, void (*first)(void *),
                           bool (*second)(void *), project *shared) {
    project copy = *shared;
    attempt trial = {.call = second, .data = &copy};
    overlap_result result = overlap_at(calls, PARK_ON_ENTRY, PATIENCE / 2, ACTION(first, shared),
                                       ACTION(attempt_make, &trial));
    PREMISE(result != TOOK_TURNS_AT_HOST_LOCK, "a mutation that releases the host lock");
    EXPECT(result == OVERLAPPED, expected, "it waited for its turn");
    EXPECT(!trial.succeeded, expected, "it was accepted");
    expect_attempt_refused(&trial, "busy|thread|overlap|concurren|in use|in progress|exclusive");
}

static bool try_add(void *data) {
    project *self = data;
    return TRY(graph_add, self->graph, ADDER_WORK(self->counter), NULL, &self->node);
}

static bool try_instantiate(void *data) {
    project *self = data;
    return TRY(instantiate, self->graph, &self->executable);
}

static bool try_launch(void *data) {
    const project *self = data;
    return TRY(enqueue, self->counter->stream, GRAPH_WORK(self->executable));
}

static bool try_close(void *data) {
    return TRY(close, ((project *)data)->graph);
}

CASE("OBJ-4.1", FORCED, "Edits and instantiations of one graph refuse each other") {
    project *shared = new_project();
    instantiate_graph(shared);
    expect_refused("an edit during an edit is refused", NODE_ADDITIONS, add_node, try_add, shared);
    expect_refused("instantiating during an edit is refused", NODE_ADDITIONS, add_node,
                   try_instantiate, shared);
    expect_refused("an edit during an instantiation is refused", "cuGraphInstantiate*",
                   instantiate_graph, try_add, shared);
    add_node(shared);
    adder_expect_graph(shared->counter, shared->graph, 4);
}

CASE("OBJ-4.2", FORCED, "A launch of an executable is refused during another") {
    project *shared = new_project();
    instantiate_graph(shared);
    launch_executable(shared);
    expect_refused("a launch during a launch is refused", "cuGraphLaunch", launch_executable,
                   try_launch, shared);
    launch_executable(shared);
    adder_expect(shared->counter, 3);
}

CASE("OBJ-4.3", FORCED, "Closing a graph is refused during an edit") {
    conform_object *idle;
    DO(graph_create, &idle);
    DO(close, idle);
    project *shared = new_project();
    expect_refused("a close during an edit is refused", NODE_ADDITIONS, add_node, try_close,
                   shared);
    adder_expect_graph(shared->counter, shared->graph, 2);
}

/* ---- OBJ-5 ---- */

/* A lost update needs two threads in the same few instructions, so they must meet often. */
static void share_and_drop(int index, void *buffer) {
    enum {
        BURST = 500,
        ENOUGH_CUT_INS = 20000
    };
    (void)index;
    conform_object *references[BURST];
    double deadline = seconds_now() + PATIENCE / 2;
    while (race_cut_ins() < ENOUGH_CUT_INS && seconds_now() < deadline) {
        for (int i = 0; i < BURST; i++) {
            DO(share, buffer, &references[i]);
            race_step();
        }
        for (int i = 0; i < BURST; i++)
            adapter->drop(references[i]);
    }
}

static void expect_one_reference(conform_object *buffer, probe *owner) {
    expect_kept(owner, "one reference is left");
    adapter->drop(buffer);
    expect_released(owner, "after the last reference is dropped");
}

CASE("OBJ-5.1", STRESS, "Launches from many threads leave a buffer's count exact") {
    probe *owner = probe_new(NULL, NULL);
    adder *shared = adder_warm();
    shared->buffer = owned_buffer(owner);
    race(THREADS, launch_repeatedly, shared);
    stream_finish(shared->stream);
    expect_one_reference(shared->buffer, owner);
}

static conform_object *last_references[ROUNDS][2];

static void drop_together(int index, void *data) {
    (void)data;
    for (int i = 0; i < ROUNDS; i++) {
        race_align();
        adapter->drop(last_references[i][index]);
    }
}

CASE("OBJ-5.2", STRESS, "Threads take and drop references at once, the last two included") {
    probe *owner = probe_new(NULL, NULL);
    conform_object *buffer = owned_buffer(owner);
    race(THREADS / 2, share_and_drop, buffer);
    expect_one_reference(buffer, owner);
    probe *owners[ROUNDS];
    for (int i = 0; i < ROUNDS; i++) {
        owners[i] = probe_new(NULL, NULL);
        last_references[i][0] = owned_buffer(owners[i]);
        DO(share, last_references[i][0], &last_references[i][1]);
    }
    race(2, drop_together, NULL);
    expect_all_released(owners, ROUNDS, "after both references are dropped");
}

/* ---- OBJ-6 ---- */

#define EXPECT_CLOSED(operation, ...)                                                              \
    EXPECT(!TRY(operation, __VA_ARGS__), #operation " fails after a close", "it succeeded")

CASE("OBJ-6.1", FORCED, "A closed stream refuses a launch, and a second close does nothing") {
    adder *closed = adder_warm();
    DO(close, closed->stream);
    settle();
    adder *successor = adder_warm(); /* Its stream may get the same handle. */
    EXPECT_CLOSED(enqueue, closed->stream, ADDER_WORK(closed));
    observer_start();
    DO(close, closed->stream);
    settle();
    EXPECT(!observer_count("cuStreamDestroy"), "a second close does nothing",
           "it destroyed a stream");
    adder_launch(successor);
    adder_expect(successor, 1);
}

CASE("OBJ-6.2", FORCED, "A launch with a closed buffer is an error") {
    conform_object *stream = new_stream(), *buffer = new_buffer(CONFORM_DEVICE, sizeof(int));
    const conform_work *work = KERNEL_WORK(kernel("store"), ARG_BUFFER(buffer), ARG_I32(1));
    DO(enqueue, stream, work);
    stream_finish(stream);
    DO(close, buffer);
    EXPECT_CLOSED(enqueue, stream, work);
}

CASE("OBJ-6.3", FORCED, "A closed library gives no kernel") {
    conform_object *library = own_library(), *unwanted;
    DO(kernel_get, library, "nothing", "", &unwanted);
    DO(close, library);
    EXPECT_CLOSED(kernel_get, library, "nothing", "", &unwanted);
}

CASE("OBJ-6.4", FORCED, "Use of a closed graph or executable is an error") {
    project *closing = new_project();
    instantiate_graph(closing);
    launch_executable(closing);
    adder_expect(closing->counter, 1);
    conform_object *unwanted;
    DO(close, closing->graph);
    EXPECT_CLOSED(graph_add, closing->graph, ADDER_WORK(closing->counter), NULL, &unwanted);
    EXPECT_CLOSED(instantiate, closing->graph, &unwanted);
    DO(close, closing->executable);
    EXPECT_CLOSED(enqueue, closing->counter->stream, GRAPH_WORK(closing->executable));
}

CASE("OBJ-6.5", FORCED, "A buffer that is closed twice and dropped is released once") {
    probe *owner = probe_new(NULL, NULL);
    conform_object *buffer = owned_buffer(owner);
    DO(close, buffer);
    DO(close, buffer);
    adapter->drop(buffer);
    expect_released(owner, "after its buffer is closed and dropped");
}
