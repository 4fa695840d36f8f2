#include "tour.h"

#include "adder.h"

#define MOST_OBJECTS 32

typedef struct traveller {
    void (*after)(const char *operation);
    bool failure_intended;
    adder counter;
    conform_object *library;
    conform_object *objects[MOST_OBJECTS];
    int object_count;
} traveller;

static void report(const traveller *self, const char *operation) {
    if (self->after)
        self->after(operation);
}

static bool step(const traveller *self, const char *operation, conform_status status) {
    if (status == CONFORM_UNSUPPORTED)
        return false;
    bool succeeded = adapter_succeeded(operation, status);
    if (!succeeded && !self->failure_intended)
        case_note("%s failed: %s", operation, adapter->last_error());
    report(self, operation);
    return succeeded;
}

/* Whether the adapter has the operation and it succeeded. */
#define STEP(operation, ...)                                                                       \
    (adapter->operation && step(self, #operation, adapter->operation(__VA_ARGS__)))
/* The same for an operation that makes an object, which the tour drops at its end. */
#define MAKE(object, operation, ...)                                                               \
    (STEP(operation, __VA_ARGS__ __VA_OPT__(, ) & (object)) && keep(self, object))

static bool keep(traveller *self, conform_object *object) {
    self->objects[self->object_count++] = object;
    return true;
}

static void visit_launch(traveller *self, bool own_code) {
    DO(stream_create, 0, &self->counter.stream);
    keep(self, self->counter.stream);
    report(self, "stream_create");
    if (own_code && adapter->library_load) {
        self->library = own_library();
        keep(self, self->library);
        report(self, "library_load");
        self->counter.kernel = kernel_from(self->library, "add");
        keep(self, self->counter.kernel);
    } else {
        self->counter.kernel = kernel("add");
    }
    report(self, "kernel_get");
    adder_launch(&self->counter);
    report(self, "enqueue");
    (void)STEP(stream_wait, self->counter.stream);
}

static void visit_memory(traveller *self) {
    conform_object *stream = self->counter.stream, *device, *pinned;
    if (!MAKE(device, buffer_create, 0, CONFORM_DEVICE, sizeof(int)))
        return;
    (void)STEP(enqueue, stream, &(conform_work){.kind = CONFORM_FILL, .object = device});
    (void)STEP(enqueue, stream, KERNEL_WORK(self->counter.kernel, ARG_BUFFER(device), ARG_I32(1)));
    if (MAKE(pinned, buffer_create, 0, CONFORM_PINNED, sizeof(int)))
        (void)STEP(enqueue, stream,
                   &(conform_work){.kind = CONFORM_COPY, .object = pinned, .from = device});
    (void)STEP(stream_wait, stream);
}

/* Each callback has run before the next call, which might wait for it under the host lock. */
static void visit_callbacks(traveller *self) {
    conform_object *stream = self->counter.stream, *completion, *listener;
    probe *host_function = probe_new(NULL, NULL), *completed = probe_new(NULL, NULL);
    if (MAKE(completion, on_completion, stream, &completed->payload) &&
        reaches(&completed->runs, 1, PATIENCE))
        (void)STEP(completion_wait, completion);
    if (MAKE(listener, listen, CONFORM_LOG, &probe_new(NULL, NULL)->payload))
        (void)STEP(unlisten, listener);
    if (STEP(enqueue, stream, HOST_WORK(host_function)))
        reaches(&host_function->runs, 1, PATIENCE);
}

static void visit_graphs(traveller *self) {
    const conform_work *work = ADDER_WORK(&self->counter);
    conform_object *graph, *node, *clone, *executable;
    if (!MAKE(graph, graph_create) || !MAKE(node, graph_add, graph, work, NULL))
        return;
    (void)STEP(graph_edit, graph, node, work);
    (void)MAKE(clone, graph_clone, graph);
    if (MAKE(executable, instantiate, graph)) {
        (void)STEP(executable_edit, executable, node, work);
        (void)STEP(executable_update, executable, graph);
        (void)STEP(enqueue, self->counter.stream, GRAPH_WORK(executable));
    }
    (void)STEP(graph_remove, graph, node);
}

static void visit_capture(traveller *self) {
    conform_object *stream = self->counter.stream, *capture, *graph, *executable;
    if (!MAKE(capture, capture_begin, stream))
        return;
    (void)STEP(enqueue, stream, ADDER_WORK(&self->counter));
    if (MAKE(graph, capture_end, capture) && MAKE(executable, instantiate, graph))
        (void)STEP(enqueue, stream, GRAPH_WORK(executable));
}

static void visit_failures(traveller *self) {
    conform_work too_large = *ADDER_WORK(&self->counter);
    too_large.config = IMPOSSIBLE_BLOCK;
    conform_object *unwanted;
    self->failure_intended = true;
    (void)STEP(enqueue, self->counter.stream, &too_large);
    (void)MAKE(unwanted, library_load, "This is not PTX.");
    if (self->library)
        (void)MAKE(unwanted, kernel_get, self->library, "no_such_kernel", "");
    (void)MAKE(unwanted, stream_create, 999);
    self->failure_intended = false;
}

static void visit_drops(traveller *self) {
    while (self->object_count) {
        adapter->drop(self->objects[--self->object_count]);
        report(self, "drop");
    }
}

static void visit_device_waits(const traveller *self) {
    (void)STEP(device_wait, 0);
    (void)STEP(drain);
    (void)STEP(trim);
}

void tour(unsigned parts, void (*after)(const char *operation)) {
    traveller self = {.after = after, .counter.count = mapped(sizeof(int))};
    visit_launch(&self, parts & TOUR_CODE);
    if (parts & TOUR_MEMORY)
        visit_memory(&self);
    if (parts & TOUR_CALLBACKS)
        visit_callbacks(&self);
    if (parts & TOUR_GRAPHS)
        visit_graphs(&self);
    if (parts & TOUR_CAPTURE)
        visit_capture(&self);
    if (parts & TOUR_FAILURES)
        visit_failures(&self);
    if (parts & TOUR_DROPS)
        visit_drops(&self);
    if (parts & TOUR_DEVICE_WAITS)
        visit_device_waits(&self);
}
