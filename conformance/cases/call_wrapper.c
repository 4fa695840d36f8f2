/* CALL-8, the library's half: its own code around a host function makes no driver call. */
#include "callbacks.h"
#include "case.h"
#include "graphs.h"
#include "raw_objects.h"

static void forbid_call(const observed_call *call, void *a_callback) {
    const raw_callback *drivers = a_callback;
    EXPECT(!pthread_equal(call->thread, drivers->thread),
           "no driver call from the thread that runs host functions", "%s", call->name);
}

/* A host function of the case's own shows which thread the driver uses. */
static void watch_driver_thread(conform_object *stream) {
    raw_callback *drivers = raw_callback_new(true);
    CUstream handle = raw_stream(stream);
    CU(cuLaunchHostFunc(handle, raw_callback_run, drivers));
    stream_finish(stream);
    observer_start();
    observer_watch("cu*", forbid_call, drivers);
}

static void require_ran(const probe *function) {
    PREMISE(reaches(&function->runs, 1, PATIENCE), "a host function that runs (CALL-1)");
    stream_finish(replay_stream());
}

CASE("CALL-8.1", FORCED, "The library makes no driver call around a host function") {
    watch_driver_thread(replay_stream());
    probe *function = probe_new(nullptr, nullptr);
    as_host_function(replay_stream(), function);
    require_ran(function);
}

CASE("CALL-8.2", FORCED, "The library makes no driver call around a graph's host node") {
    owner *node = owner_new(OWNED_CALLBACK);
    conform_object *executable = executable_of(graph_owning(node, nullptr));
    watch_driver_thread(replay_stream());
    DO(enqueue, replay_stream(), GRAPH_WORK(executable));
    require_ran(node->life);
}
