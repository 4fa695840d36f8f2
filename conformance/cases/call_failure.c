/* CALL-6 and CALL-7: callbacks that fail, and callbacks after a GPU fault. */
#include "attempt.h"
#include "callbacks.h"
#include "case.h"
#include "graphs.h"

static void expect_quiet(probe *reports, probe *healthy) {
    AWAIT(&healthy->runs, 1, "a callback runs");
    EXPECT(reports->started == 0, "no report before the failure", "one came");
}

static void expect_stream_goes_on(conform_object *stream, submit_fn *submit, int *tally) {
    probe *next = probe_new(nullptr, nullptr);
    tally_raise(tally, raw_stream(stream));
    submit(stream, next);
    tally_await(tally, 1, "the stream goes on after the failure");
    AWAIT(&next->runs, 1, "the next callback runs after the failure");
}

static void failure_is_reported(submit_fn *submit) {
    conform_object *stream = new_stream();
    int *tally = tally_new();
    probe *reports = reports_catch();
    probe *healthy = probe_new(nullptr, nullptr);
    submit(stream, healthy);
    expect_quiet(reports, healthy);
    submit(stream, probe_failing());
    expect_stream_goes_on(stream, submit, tally);
    AWAIT(&reports->runs, 1, "the failure is reported");
}

CASE("CALL-6.1", FORCED, "A host function's failure is reported, and its stream goes on") {
    failure_is_reported(as_host_function);
}

CASE("CALL-6.2", FORCED, "A completion callback's failure is reported, and others go on") {
    NEED(on_completion);
    conform_object *stream = new_stream();
    int *tally = tally_new();
    probe *reports = reports_catch();
    probe *healthy = probe_new(nullptr, nullptr);
    as_completion(stream, healthy);
    expect_quiet(reports, healthy);
    conform_object *failing = completion_new(stream, probe_failing());
    expect_stream_goes_on(stream, as_completion, tally);
    /* A future that holds the failure reports it too. */
    if (!adapter->completion_wait || TRY(completion_wait, failing))
        AWAIT(&reports->runs, 1, "the failure is reported");
}

static void as_host_node(conform_object *stream, probe *callback) {
    owner node = {.kind = OWNED_CALLBACK, .work = *HOST_WORK(callback), .life = callback};
    DO(enqueue, stream, GRAPH_WORK(executable_of(graph_owning(&node, nullptr))));
}

CASE("CALL-6.3", FORCED, "A host node's failure is reported, and its stream goes on") {
    failure_is_reported(as_host_node);
}

CASE("CALL-6.4", FORCED, "A listener's failure is reported, and other listeners go on") {
    source_require(CONFORM_LOG);
    probe *reports = reports_catch();
    probe *before = probe_new(nullptr, nullptr);
    probe *after = probe_new(nullptr, nullptr);
    listener_new(CONFORM_LOG, before);
    source_fire(CONFORM_LOG);
    expect_quiet(reports, before);
    listener_new(CONFORM_LOG, probe_failing());
    listener_new(CONFORM_LOG, after);
    source_fire(CONFORM_LOG);
    AWAIT(&before->runs, 2, "an older listener gets the event");
    AWAIT(&after->runs, 1, "a newer listener gets the event");
    AWAIT(&reports->runs, 1, "the failure is reported");
}

/* What is enqueued next is pending when the GPU faults, which it does once the latch opens. */
static latch *prepare_fault(conform_object *stream) {
    raw_kernel("fault");
    latch *gate = stream_stall(stream);
    cause_fault(raw_stream(stream));
    return gate;
}

static int count_errors(probe *self, const char *text) {
    *(atomic_int *)self->data += text != nullptr;
    return 0;
}

CASE("CALL-7.1", FAULTS_GPU, "After a GPU fault, completions get the error and are released") {
    NEED(on_completion);
    static atomic_int errors;
    conform_object *stream = new_stream();
    probe *callbacks[] = {probe_new(count_errors, &errors), probe_new(count_errors, &errors),
                          probe_new(count_errors, &errors)};
    as_completion(stream, callbacks[0]);
    AWAIT(&callbacks[0]->runs, 1, "a completion runs");
    EXPECT(errors == 0, "no error before the fault", "the callback got one");
    latch *gate = prepare_fault(stream);
    as_completion(stream, callbacks[1]);
    conform_object *last = completion_new(stream, callbacks[2]);
    attempt wait = {.call = try_completion_wait, .data = (void *)&last};
    task *waiter = adapter->completion_wait ? task_start(attempt_make, &wait) : nullptr;
    latch_open(gate);
    AWAIT(&errors, 2, "both pending completions get the error");
    if (waiter)
        task_join(waiter, "the wait for a completion ends after the fault");
    adapter->drop(last);
    expect_all_released(callbacks, 3, "after the fault");
}

CASE("CALL-7.2", FAULTS_GPU, "After a GPU fault, a pending host function's data is released") {
    conform_object *stream = new_stream();
    probe *control = probe_new(nullptr, nullptr);
    as_host_function(stream, control);
    stream_finish(stream);
    PREMISE(is_released_with_help(control), "callbacks that are released (CALL-2)");
    probe *pending = probe_new(nullptr, nullptr);
    latch *gate = prepare_fault(stream);
    as_host_function(stream, pending);
    latch_open(gate);
    expect_released(pending, "after the fault");
}
