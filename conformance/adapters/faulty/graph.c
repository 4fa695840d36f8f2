#include "fault.h"

static conform_status add_borrowing(conform_object *graph, const conform_work *work,
                                    conform_object *after, conform_object **node) {
    return reference.graph_add(graph, CONVERTED(work, borrow), after, node);
}

FAULT("GRAPH-1", "A kernel node keeps only the addresses of its buffers") {
    faulty.graph_add = add_borrowing;
}

static conform_status capture_borrowing(conform_object *stream, const conform_work *work) {
    return reference.enqueue(stream, is_capturing(stream) ? CONVERTED(work, borrow) : work);
}

FAULT("GRAPH-2", "A captured launch keeps only the addresses of its buffers") {
    faulty.enqueue = capture_borrowing;
}

/* A marked capture, graph or executable has its one captured callback as its `handle`. */
static thread_local conform_object *open_capture;

static conform_status begin_in_wrapper(conform_object *stream, conform_object **capture) {
    conform_status status = mark(reference.capture_begin(stream, capture), capture);
    open_capture = status == CONFORM_OK ? *capture : nullptr;
    return status;
}

static void leave_to_wrapper(conform_payload *self) {}

static conform_status capture_for_wrapper(conform_object *stream, const conform_work *work) {
    if (work->kind != CONFORM_HOST || !open_capture || open_capture->handle ||
        !is_capturing(stream))
        return reference.enqueue(stream, work);
    relay *callback = relay_new(work->payload, relay_run);
    callback->payload.release = leave_to_wrapper;
    open_capture->handle = callback;
    return reference.enqueue(stream, HOST_WORK(callback));
}

static conform_status pass_on(conform_status status, conform_object *from, conform_object **to) {
    if (mark(status, to) == CONFORM_OK)
        (*to)->handle = __atomic_exchange_n(&from->handle, nullptr, __ATOMIC_SEQ_CST);
    return status;
}

static conform_status end_into_wrapper(conform_object *capture, conform_object **graph) {
    open_capture = nullptr;
    return pass_on(reference.capture_end(capture, graph), capture, graph);
}

static conform_status instantiate_into_wrapper(conform_object *graph, conform_object **executable) {
    return pass_on(reference.instantiate(graph, executable), graph, executable);
}

static void drop_with_captured(conform_object *object) {
    IN_HOST;
    if (object == open_capture)
        open_capture = nullptr;
    if (is_marked(object) && object->handle)
        relay_release(object->handle);
    reference.drop(object);
}

/* A library like this one must fare no worse than one that keeps nothing. */
FAULT("GRAPH-2-partly", "A captured callback is kept by the executable, but not by its launches") {
    faulty.capture_begin = begin_in_wrapper;
    faulty.enqueue = capture_for_wrapper;
    faulty.capture_end = end_into_wrapper;
    faulty.instantiate = instantiate_into_wrapper;
    faulty.drop = drop_with_captured;
    faulty.graph_create = nullptr;
    faulty.graph_add = nullptr;
    faulty.graph_clone = nullptr;
    faulty.executable_update = nullptr;
    faulty.finalizer_thread = nullptr;
    faulty.finalize_on_main_thread = nullptr;
    faulty.drain = nullptr;
}

typedef struct kept {
    void *buffer;
    struct kept *next;
} kept;

/* A marked graph's `handle` lists its buffers. */
static conform_status add_to_list(conform_object *graph, const conform_work *work,
                                  conform_object *after, conform_object **node) {
    if (add_borrowing(graph, work, after, node) != CONFORM_OK)
        return CONFORM_ERROR;
    for (size_t i = 0; work->kind == CONFORM_KERNEL && i < work->count; i++)
        if (work->args[i].kind == CONFORM_ARG_BUFFER) {
            kept *entry = allocate(sizeof *entry);
            *entry = (kept){cupact_retain(work->args[i].buffer->object), graph->handle};
            graph->handle = entry;
        }
    return mark(CONFORM_OK, &graph);
}

static void drop_with_list(conform_object *object) {
    for (kept *entry = is_marked(object) ? object->handle : nullptr; entry; entry = entry->next)
        cupact_release(entry->buffer);
    reference.drop(object);
}

FAULT("GRAPH-3", "Buffers are kept by the graph's wrapper, which no copy shares") {
    faulty.graph_add = add_to_list;
    faulty.drop = drop_with_list;
}

/* A host node's `handle` is its callback. */
static conform_status add_to_table(conform_object *graph, const conform_work *work,
                                   conform_object *after, conform_object **node) {
    if (work->kind != CONFORM_HOST)
        return reference.graph_add(graph, work, after, node);
    relay *callback = relay_new(work->payload, relay_run);
    conform_status status = reference.graph_add(graph, HOST_WORK(callback), after, node);
    if (status == CONFORM_OK)
        (*node)->handle = callback;
    return status;
}

static conform_status edit_table(conform_object *graph, conform_object *node,
                                 const conform_work *work) {
    conform_status status = reference.graph_edit(graph, node, work);
    if (status == CONFORM_OK && node->handle)
        relay_release(node->handle);
    return status;
}

FAULT("GRAPH-4", "A graph and its executables share one table of callbacks, which edits change") {
    faulty.graph_add = add_to_table;
    faulty.graph_edit = edit_table;
}

static int run_and_release(conform_payload *self, const char *text) {
    int result = relay_run(self, text);
    relay_release(self);
    return result;
}

FAULT("GRAPH-5", "A host function releases itself after its first run, even if captured") {
    relay_host_functions(run_and_release);
}

static void for_each_buffer(const conform_work *work, void (*visit)(void *buffer)) {
    for (size_t i = 0; work->kind == CONFORM_KERNEL && i < work->count; i++)
        if (work->args[i].kind == CONFORM_ARG_BUFFER)
            visit(work->args[i].buffer->object);
}

static void retain(void *buffer) {
    cupact_retain(buffer);
}

static conform_status edit_and_hoard(conform_object *executable, conform_object *node,
                                     const conform_work *work) {
    conform_status status = reference.executable_edit(executable, node, work);
    if (status == CONFORM_OK)
        for_each_buffer(work, retain);
    return status;
}

FAULT("GRAPH-6", "Every buffer that an edit gives to an executable is kept for good") {
    faulty.executable_edit = edit_and_hoard;
}

static conform_status hold_and_edit(conform_object *graph, conform_object *node,
                                    const conform_work *work) {
    for_each_buffer(work, retain);
    if (reference.graph_edit(graph, node, work) != CONFORM_OK)
        return CONFORM_ERROR;
    for_each_buffer(work, cupact_release);
    return CONFORM_OK;
}

FAULT("GRAPH-7", "A refused edit keeps the buffers that it was given") {
    faulty.graph_edit = hold_and_edit;
}

static conform_status clone_and_keep_source(conform_object *graph, conform_object **clone) {
    cupact_retain(graph->object);
    return reference.graph_clone(graph, clone);
}

FAULT("GRAPH-8", "A clone takes a reference to its source, and never drops it") {
    faulty.graph_clone = clone_and_keep_source;
}
