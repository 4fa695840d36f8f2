/* CLEAN-10: reference cycles that pass through a graph. */
#include "case.h"
#include "graphs.h"

/* An object of the caller's that holds a graph or an executable, whose callback is its method. */
typedef struct cycle {
    conform_object *container, *graph;
    owner *callback;
} cycle;

static cycle cycle_open(void) {
    NEED(host_hold);
    require_graphs_release(OWNED_CALLBACK);
    cycle it = {.callback = owner_new(OWNED_CALLBACK)};
    adapter->host_hold(&it.container, nullptr);
    it.callback->life->payload.keeps = it.container;
    it.graph = graph_owning(it.callback, nullptr);
    return it;
}

/* Takes over the reference to `holder`. After this, nothing outside the cycle refers to it. */
static void cycle_close(cycle *it, conform_object *holder) {
    adapter->host_hold(&it->container, holder);
    adapter->drop(holder);
    adapter->drop(it->container);
}

CASE("CLEAN-10.1", FORCED, "A cycle through a graph's callback is collected") {
    variant("a graph");
    cycle it = cycle_open();
    cycle_close(&it, it.graph);
    expect_owner_gone(it.callback, "after only its own graph is left to refer to it");
    variant("an executable");
    it = cycle_open();
    cycle_close(&it, executable_owning(it.callback, it.graph));
    expect_owner_gone(it.callback, "after only its own executable is left to refer to it");
}

CASE("CLEAN-10.2", FORCED, "Such a cycle is collected after a launch in flight, and not before") {
    owner *control = owner_new(OWNED_CALLBACK);
    NEED(host_hold);
    latch_open(drop_keeping_in_flight(executable_owning(control, graph_owning(control, nullptr)),
                                      control->life));
    stream_finish(replay_stream());
    cycle it = cycle_open();
    conform_object *executable = executable_owning(it.callback, it.graph);
    latch *gate = stream_stall(replay_stream());
    DO(enqueue, replay_stream(), GRAPH_WORK(executable));
    cycle_close(&it, executable);
    expect_kept(it.callback->life, "a launch in flight uses it");
    latch_open(gate);
    stream_finish(replay_stream());
    EXPECT(owner_runs(it.callback) == 2, "the launch in flight runs its callback", "it did not");
    expect_owner_gone(it.callback, "after its last launch");
}
