/* CALL-1 to CALL-5: host functions and completion callbacks. */
#include "adder.h"
#include "attempt.h"
#include "callbacks.h"
#include "case.h"
#include "graphs.h"

typedef struct turn {
    int *tally;
    int kernels_before;
} turn;

static int check_turn(probe *self, const char *) {
    const turn *mine = self->data;
    int seen = tally_read(mine->tally);
    EXPECT(seen == mine->kernels_before, "a callback runs at its place in the stream",
           "the one behind %d kernels ran after %d", mine->kernels_before, seen);
    return 0;
}

CASE("CALL-1.1", FORCED, "Host functions run once each, after the work before them") {
    enum {
        COUNT = 20
    };
    conform_object *stream = new_stream();
    int *tally = tally_new();
    turn turns[COUNT];
    probe *functions[COUNT];
    latch *gate = stream_stall(stream);
    for (int i = 0; i < COUNT; i++) {
        turns[i] = (turn){tally, i + 1};
        functions[i] = probe_new(check_turn, &turns[i]);
        tally_raise(tally, raw_stream(stream));
        as_host_function(stream, functions[i]);
    }
    reaches(&functions[0]->started, 1, GLANCE);
    latch_open(gate);
    stream_finish(stream);
    for (int i = 0; i < COUNT; i++)
        EXPECT(functions[i]->runs == 1, "one run by the time that the stream is idle", "%d runs",
               functions[i]->runs);
}

CASE("CALL-1.2", FORCED, "Later work waits until a host function has returned") {
    static atomic_int open;
    conform_object *stream = new_stream();
    CUstream handle = raw_stream(stream);
    int *tally = tally_new();
    probe *function = probe_gated(&open);
    as_host_function(stream, function);
    tally_raise(tally, handle);
    AWAIT(&function->started, 1, "the host function runs");
    bool overtaken = reaches((atomic_int *)tally, 1, GLANCE);
    EXPECT(!overtaken && RAW(cuStreamQuery(handle)) == CUDA_ERROR_NOT_READY,
           "the next kernel waits for the host function", "it ran meanwhile");
    open = 1;
    tally_await(tally, 1, "the next kernel runs after the host function");
}

static void lives_until_run(submit_fn *submit) {
    static atomic_int open;
    conform_object *stream = new_stream();
    probe *callback = probe_gated(&open);
    latch *gate = stream_stall(stream);
    submit(stream, callback);
    expect_kept(callback, "the callback has yet to run");
    latch_open(gate);
    AWAIT(&callback->started, 1, "the callback runs");
    EXPECT(!reaches(&callback->releases, 1, GLANCE), "the data is kept during the run",
           "it was released");
    open = 1;
    expect_released(callback, "after its run");
}

CASE("CALL-2.1", FORCED, "A host function's data lives until it has run, and is released once") {
    lives_until_run(as_host_function);
}

CASE("CALL-2.2", FORCED, "A completion callback's data lives until it has run, likewise") {
    NEED(on_completion);
    lives_until_run(as_completion);
}

CASE("CALL-2.3", FORCED, "A pending host function outlives its stream's last reference") {
    conform_object *stream = new_stream();
    probe *function = probe_new(nullptr, nullptr);
    latch *gate = stream_stall(stream);
    as_host_function(stream, function);
    reaches(&drop_aside(stream)->finished, 1, PATIENCE / 4);
    expect_kept(function, "the host function has yet to run");
    latch_open(gate);
    AWAIT(&function->runs, 1, "the host function runs");
    expect_released(function, "after its run");
}

CASE("CALL-2.4", FORCED, "A host function that the driver refuses is released, unrun") {
    conform_object *stream = new_stream();
    observer_start();
    as_host_function(stream, probe_new(nullptr, nullptr));
    stream_finish(stream);
    fail_next("cuLaunchHostFunc cuStreamAddCallback cuGraphLaunch");
    probe *refused = probe_new(nullptr, nullptr);
    PREMISE(!TRY(enqueue, stream, HOST_WORK(refused)), "the driver's error passed on (LAUNCH-6)");
    expect_released(refused, "after the refusal");
    EXPECT(refused->started == 0, "a refused host function does not run", "it ran");
}

#define NAMES_HOST_FUNCTION "host func|host_func|hostfunc|callback|permitted"

static void refused_in_host_function(conform_object *stream, bool (*call)(void *), void *data) {
    CONTROL(EXPECT(call(data), "the call succeeds outside a host function", "%s",
                   adapter->last_error()));
    attempt inside = {.call = call, .data = data};
    as_host_function(stream, probe_attempting(&inside));
    expect_attempt_refused(&inside, NAMES_HOST_FUNCTION);
    stream_finish(stream);
}

static bool try_launch(void *an_adder) {
    const adder *counter = an_adder;
    return TRY(enqueue, counter->stream, ADDER_WORK(counter));
}

static bool try_stream_wait(void *stream) {
    return TRY(stream_wait, stream);
}

static bool try_device_wait(void *) {
    return TRY(device_wait, 0);
}

CASE("CALL-3.1", FORCED, "A launch or a wait in a host function is a named error") {
    adder *counter = adder_warm();
    variant("a launch");
    refused_in_host_function(counter->stream, try_launch, counter);
    EXPECT(tally_read(counter->count) == 1, "the refused kernel does not run", "it ran");
    variant("a wait for its stream");
    refused_in_host_function(counter->stream, try_stream_wait, counter->stream);
    variant("a wait for the device");
    refused_in_host_function(counter->stream, try_device_wait, nullptr);
}

CASE("CALL-3.2", FORCED, "A launch from a graph's host node is a named error") {
    adder *counter = adder_warm();
    attempt inside = {.call = try_launch, .data = counter};
    owner *node = owner_new(OWNED_CALLBACK);
    node->work = *HOST_WORK(node->life = probe_attempting(&inside));
    DO(enqueue, counter->stream, GRAPH_WORK(executable_of(graph_owning(node, nullptr))));
    expect_attempt_refused(&inside, NAMES_HOST_FUNCTION);
}

static int drop_data(probe *self, const char *) {
    if (self->started == 1)
        adapter->drop(self->data);
    return 0;
}

static void drop_inside(submit_fn *submit, conform_object *object) {
    conform_object *stream = new_stream();
    probe *callback = probe_new(drop_data, object);
    submit(stream, callback);
    AWAIT(&callback->runs, 1, "the callback returns from the drop");
    stream_finish(stream);
}

static void freed_from(submit_fn *submit, conform_memory memory) {
    tracked subject = tracked_new(memory);
    drop_inside(submit, subject.buffer);
    EXPECT(tracked_comes_back(&subject), "the buffer is freed", "no new buffer gets its memory");
}

CASE("CALL-4.1", FORCED, "Memory dropped in a host function is freed") {
    variant("device memory");
    freed_from(as_host_function, CONFORM_DEVICE);
    variant("pinned memory");
    freed_from(as_host_function, CONFORM_PINNED);
}

CASE("CALL-4.2", FORCED, "Memory dropped in a completion callback is freed") {
    NEED(on_completion);
    freed_from(as_completion, CONFORM_DEVICE);
}

CASE("CALL-4.3", FORCED, "A graph dropped in a host function is freed") {
    require_graphs_release(OWNED_CALLBACK);
    owner *subject = owner_new(OWNED_CALLBACK);
    drop_inside(as_host_function, graph_owning(subject, nullptr));
    expect_owner_gone(subject, "after a host function dropped its graph");
}

static bool launch_and_wait(void *data) {
    return try_launch(data) && try_stream_wait(((adder *)data)->stream);
}

CASE("CALL-5.1", FORCED, "A completion callback may launch on its own stream, and wait for it") {
    NEED(on_completion);
    adder *counter = adder_warm();
    attempt inside = {.call = launch_and_wait, .data = counter};
    as_completion(counter->stream, probe_attempting(&inside));
    AWAIT(&inside.done, 1, "the callback's calls return");
    EXPECT(inside.succeeded, "the callback's calls succeed", "%s", inside.error);
    EXPECT(tally_read(counter->count) == 1, "the callback's kernel runs", "it did not");
}

CASE("CALL-5.2", FORCED, "Waiting for an unfinished completion inside another is a named error") {
    NEED(completion_wait);
    conform_object *stream = new_stream();
    DO(completion_wait, completion_new(stream, probe_new(nullptr, nullptr)));
    _Atomic(conform_object *) later = nullptr;
    attempt inside = {.call = try_completion_wait, .data = (void *)&later};
    latch *second = latch_new();
    latch *first = stream_stall(stream);
    as_completion(stream, probe_attempting(&inside));
    latch_hold(second, raw_stream(stream));
    later = completion_new(stream, probe_new(nullptr, nullptr));
    latch_open(first);
    expect_attempt_refused(&inside, "deadlock|callback|completion|itself");
    latch_open(second);
    DO(completion_wait, later);
}

CASE("CALL-5.3", FORCED, "A completion waits for its own stream, and for no other") {
    NEED(on_completion);
    conform_object *slow = new_stream();
    conform_object *quick = new_stream();
    probe *late = probe_new(nullptr, nullptr);
    probe *early = probe_new(nullptr, nullptr);
    latch *gate = stream_stall(slow);
    as_completion(slow, late);
    as_completion(quick, early);
    AWAIT(&early->runs, 1, "an idle stream's completion runs while another stream is stalled");
    EXPECT(late->started == 0, "a completion waits for its stream", "it ran during the stall");
    latch_open(gate);
    AWAIT(&late->runs, 1, "the completion runs once its stream goes on");
}

CASE("CALL-5.4", FORCED, "A stalled stream delays no other stream's cleanup") {
    conform_object *slow = new_stream();
    owner *late = owner_new(OWNED_ARRAY);
    owner *early = owner_new(OWNED_ARRAY);
    latch *gate = stream_stall(slow);
    DO(enqueue, slow, &late->work);
    DO(enqueue, replay_stream(), &early->work);
    owner_hand_over(early);
    stream_finish(replay_stream());
    expect_owner_gone(early, "after its launch, while another stream is stalled");
    latch_open(gate);
}
