/* OBJ-3 and OBJ-4, and the graphs of OBJ-1 and OBJ-6: objects that one thread mutates at a time. */
#include "adder.h"
#include "attempt.h"
#include "case.h"
#include "overlap.h"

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
    NEED(graph_create);
    project source = {.counter = adder_warm()};
    create_graph(&source);
    CONTROL(on_new_thread(add_node, &source));
    instantiate_graph(&source);
    overlap(NODE_ADDITIONS, ACTION(add_node, &source), ACTION(drop_copy, source.executable));
    conform_object *clone = nullptr;
    if (adapter->graph_clone && TRY(graph_clone, source.graph, &clone))
        overlap(NODE_ADDITIONS, ACTION(add_node, &source), ACTION(drop_copy, clone));
    EXPECT(!model->misuse(), "the two take turns at the driver", "%s", model->misuse());
}

CASE("OBJ-3.1", FORCED, "A graph and its executable move from thread to thread") {
    NEED(graph_create);
    CONTROL(adder_build_graph(adder_new()));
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
        moving.graph = nullptr;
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
    CONTROL(on_new_thread(add_node, &self));
    return &self;
}

static void expect_refused(const char *expected, const char *calls, void (*first)(void *),
                           bool (*second)(void *), project *shared) {
    project copy = *shared;
    attempt trial = {.call = second, .data = &copy};
    overlap_result result = overlap_at(calls, PARK_ON_ENTRY, PATIENCE / 2, ACTION(first, shared),
                                       ACTION(attempt_make, &trial));
    if (result == TOOK_TURNS_AT_HOST_LOCK)
        case_not_applicable("a mutation holds the host lock, so no other can begin meanwhile");
    EXPECT(result == OVERLAPPED, expected, "it waited for its turn");
    EXPECT(!trial.succeeded, expected, "it was accepted");
    expect_attempt_refused(&trial, "busy|thread|overlap|concurren|in use|in progress|exclusive");
}

static bool try_add(void *data) {
    project *self = data;
    return TRY(graph_add, self->graph, ADDER_WORK(self->counter), nullptr, &self->node);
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
    NEED(graph_create);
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
    NEED(graph_create);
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

CASE("OBJ-6.4", FORCED, "Use of a closed graph or executable is an error") {
    NEED(graph_create);
    project *closing = new_project();
    instantiate_graph(closing);
    launch_executable(closing);
    adder_expect(closing->counter, 1);
    conform_object *unwanted;
    DO(close, closing->graph);
    EXPECT_CLOSED(graph_add, closing->graph, ADDER_WORK(closing->counter), nullptr, &unwanted);
    EXPECT_CLOSED(instantiate, closing->graph, &unwanted);
    DO(close, closing->executable);
    EXPECT_CLOSED(enqueue, closing->counter->stream, GRAPH_WORK(closing->executable));
}
