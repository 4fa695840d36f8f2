#include "adder.h"

#include "support.h"

static adder *adder_of(conform_object *add) {
    adder *counter = allocate(sizeof *counter);
    *counter = (adder){.stream = new_stream(), .kernel = add, .count = mapped(sizeof(int))};
    return counter;
}

adder *adder_new(void) {
    return adder_of(kernel("add"));
}

adder *adder_from(conform_object *library) {
    return adder_of(kernel_from(library, "add"));
}

adder *adder_warm(void) {
    adder *counter = adder_new();
    adder_launch(counter);
    adder_expect(counter, 1);
    *counter->count = 0;
    return counter;
}

conform_arg adder_target(const adder *counter) {
    return counter->buffer ? ARG_BUFFER(counter->buffer) : ARG_ADDRESS(counter->count);
}

void adder_launch(void *an_adder) {
    const adder *counter = an_adder;
    DO(enqueue, counter->stream, ADDER_WORK(counter));
}

void adder_expect(const adder *counter, int launches) {
    stream_finish(counter->stream);
    EXPECT(*counter->count == launches, "each launch runs once", "%d runs of %d launches",
           *counter->count, launches);
}

void adder_expect_graph(const adder *counter, conform_object *graph, int launches) {
    conform_object *executable;
    DO(instantiate, graph, &executable);
    DO(enqueue, counter->stream, GRAPH_WORK(executable));
    adder_expect(counter, launches);
}

void expect_launch_works(void) {
    adder_warm();
}

conform_object *own_library(void) {
    conform_object *library;
    DO(library_load, suite_ptx(), &library);
    return library;
}

int device_attribute(CUdevice_attribute attribute) {
    int value = 0;
    CU(cuDeviceGetAttribute(&value, attribute, 0));
    return value;
}

void on_new_thread(void (*body)(void *data), void *data) {
    task_join(task_start(body, data), "the calls of another thread return");
}

static int fail_on_purpose(probe *self, const char *text) {
    (void)self, (void)text;
    return 1;
}

probe *probe_failing(void) {
    return probe_new(fail_on_purpose, NULL);
}

void call_back(conform_object *stream, probe *callback) {
    conform_object *completion;
    if (adapter->on_completion)
        DO(on_completion, stream, &callback->payload, &completion);
    else
        DO(enqueue, stream, HOST_WORK(callback));
}
