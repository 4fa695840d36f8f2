/* The reference runtime behind the adapter table, through cupact.h alone. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "mutex_host.h"
#include "translate.h"

static atomic_bool finalizing_on_main;

static conform_status outcome(cupact_status status) {
    return status == CUPACT_OK ? CONFORM_OK : CONFORM_ERROR;
}

static conform_status wrap(cupact_status status, conform_object made, conform_object **wrapped) {
    if (status != CUPACT_OK)
        return CONFORM_ERROR;
    if (!(*wrapped = malloc(sizeof made)))
        return CONFORM_BROKEN;
    **wrapped = made;
    return CONFORM_OK;
}

/* Calls the runtime, which fills in `made`, and wraps that. */
#define MAKE(type, wrapped, call)                                                                  \
    IN_HOST;                                                                                       \
    typeof(type) *made = nullptr;                                                                  \
    cupact_status status = (call);                                                                 \
    return wrap(status, (conform_object){made, HANDLE_OF(made), 0}, wrapped)
#define HANDLE_OF(made)                                                                            \
    _Generic((made),                                                                               \
        cupact_stream *: stream_handle,                                                            \
        cupact_buffer *: buffer_address,                                                           \
        default: no_handle)(made)

static void *stream_handle(void *stream) {
    return cupact_stream_handle(stream);
}

static void *buffer_address(void *buffer) {
    return buffer ? cupact_buffer_array(buffer)->address : nullptr;
}

static void *no_handle(void *) {
    return nullptr;
}

static conform_status start(void) {
    cupact_set_interrupt_check(take_interrupt);
    return outcome(cupact_set_host(&mutex_host));
}

static const char *describe(void) {
    return "name=reference\nversion=" CUPACT_VERSION "\nhost=mutex";
}

static void drop(conform_object *object) {
    IN_HOST;
    cupact_release(object->object);
    free(object);
}

/* Without the host lock, which would leave the runtime's counts nothing to race with. */
static conform_status share(conform_object *object, conform_object **another) {
    cupact_retain(object->object);
    return wrap(CUPACT_OK, *object, another);
}

static conform_status close_object(conform_object *object) {
    IN_HOST;
    return outcome(cupact_close(object->object));
}

static conform_status library_load(const char *ptx, conform_object **library) {
    MAKE(cupact_library, library, cupact_library_load(ptx, strlen(ptx), &made));
}

static conform_status kernel_get(conform_object *library, const char *name, const char *signature,
                                 conform_object **kernel) {
    MAKE(cupact_kernel, kernel, cupact_library_kernel(library->object, name, signature, &made));
}

static conform_status stream_create(int device, conform_object **stream) {
    MAKE(cupact_stream, stream, cupact_stream_create(device, 0, &made));
}

static conform_status stream_adopt(int device, void *custream, conform_object **stream) {
    MAKE(cupact_stream, stream, cupact_stream_adopt(custream, device, owner_of(nullptr), &made));
}

static conform_status buffer_create(int device, conform_memory memory, size_t bytes,
                                    conform_object **buffer) {
    cupact_memory where = translate_array(&(conform_array){.memory = memory}).memory;
    MAKE(cupact_buffer, buffer, cupact_buffer_create(device, where, bytes, &made));
}

static conform_status buffer_adopt(const conform_array *given, conform_object **buffer) {
    cupact_array array = translate_array(given);
    MAKE(cupact_buffer, buffer, hand_over(given->owner, cupact_buffer_adopt(&array, &made)));
}

static conform_status array_view(const conform_array *given, conform_view view,
                                 conform_object **buffer) {
    if (view != CONFORM_TRANSPOSED)
        return CONFORM_UNSUPPORTED;
    cupact_array array = translate_array(given);
    cupact_array_set_layout(&array, sizeof(float), 2, (int64_t[]){2, 2}, (int64_t[]){1, 2});
    MAKE(cupact_buffer, buffer, hand_over(given->owner, cupact_buffer_adopt(&array, &made)));
}

static conform_status handle(conform_object *object, void **found) {
    *found = object->handle;
    return CONFORM_OK;
}

static cupact_status put_on_stream(const cupact_work *work, void *stream) {
    switch (work->kind) {
    case CUPACT_WORK_KERNEL:
        return cupact_launch(work->kernel, work->config, stream, work->args, work->count);
    case CUPACT_WORK_HOST:
        return cupact_host_function(stream, work->function, work->owner);
    case CUPACT_WORK_COPY:
        return cupact_copy(stream, work->to, work->from);
    default:
        return cupact_fill(stream, work->to, work->value, work->value_bytes);
    }
}

static conform_status enqueue(conform_object *stream, const conform_work *work) {
    IN_HOST;
    if (work->kind == CONFORM_GRAPH)
        return outcome(cupact_executable_launch(work->object->object, stream->object));
    return outcome(with_work(work, put_on_stream, stream->object));
}

static conform_status enqueue_unnamed(const conform_work *work) {
    return enqueue(&(conform_object){}, work);
}

static conform_status stream_wait(conform_object *stream) {
    IN_HOST;
    return outcome(cupact_stream_synchronize(stream->object));
}

static conform_status device_wait(int device) {
    IN_HOST;
    return outcome(cupact_device_synchronize(device));
}

static int run_completion(void *data, cupact_status status) {
    conform_payload *payload = data;
    return payload->run(payload, status == CUPACT_OK ? nullptr : cupact_error_message());
}

static conform_status on_completion(conform_object *stream, conform_payload *payload,
                                    conform_object **completion) {
    MAKE(cupact_completion, completion,
         hand_over(payload,
                   cupact_on_completion(stream->object, run_completion, owner_of(payload), &made)));
}

static conform_status completion_wait(conform_object *completion) {
    IN_HOST;
    return outcome(cupact_completion_wait(completion->object, -1));
}

static int run_listener(void *data, const cupact_notice *notice) {
    conform_payload *payload = data;
    return payload->run(payload, notice->message);
}

static conform_status listen_to(conform_source source, conform_payload *payload,
                                conform_object **listener) {
    IN_HOST;
    conform_object made = {};
    cupact_status status =
        source == CONFORM_LOG
            ? cupact_listen_to_log(run_listener, owner_of(payload), &made.number)
            : cupact_listen_to_device(0, run_listener, owner_of(payload), &made.number);
    return wrap(hand_over(payload, status), made, listener);
}

static conform_status unlisten(conform_object *listener) {
    IN_HOST;
    return outcome(cupact_listener_remove(listener->number));
}

static void run_error_hook(void *data, cupact_status, const char *message) {
    conform_payload *payload = data;
    payload->run(payload, message);
}

static conform_status set_error_hook(conform_payload *payload) {
    IN_HOST;
    return outcome(hand_over(payload, cupact_set_error_hook(run_error_hook, owner_of(payload))));
}

static conform_status capture_begin(conform_object *stream, conform_object **capture) {
    MAKE(cupact_graph, capture, cupact_capture_begin(stream->object, &made));
}

static conform_status capture_end(conform_object *capture, conform_object **graph) {
    IN_HOST;
    return cupact_capture_end(capture->object) == CUPACT_OK ? share(capture, graph) : CONFORM_ERROR;
}

static conform_status graph_create(conform_object **graph) {
    MAKE(cupact_graph, graph, cupact_graph_create(0, &made));
}

typedef struct place {
    void *object;
    conform_object *node;
    cupact_node added;
} place;

static cupact_status add_node(const cupact_work *work, void *data) {
    place *at = data;
    return cupact_graph_add(at->object, work, at->node ? &at->node->number : nullptr,
                            at->node != nullptr, &at->added);
}

static conform_status graph_add(conform_object *graph, const conform_work *work,
                                conform_object *after, conform_object **node) {
    IN_HOST;
    place at = {graph->object, after, 0};
    cupact_status status = with_work(work, add_node, &at);
    return wrap(status, (conform_object){.number = at.added}, node);
}

static cupact_status edit_graph_node(const cupact_work *work, void *data) {
    const place *at = data;
    return cupact_graph_edit(at->object, at->node->number, work);
}

static conform_status graph_edit(conform_object *graph, conform_object *node,
                                 const conform_work *work) {
    IN_HOST;
    return outcome(with_work(work, edit_graph_node, &(place){graph->object, node, 0}));
}

static conform_status graph_remove(conform_object *graph, conform_object *node) {
    IN_HOST;
    return outcome(cupact_graph_remove(graph->object, node->number));
}

static conform_status graph_clone(conform_object *graph, conform_object **clone) {
    MAKE(cupact_graph, clone, cupact_graph_clone(graph->object, &made));
}

static conform_status instantiate(conform_object *graph, conform_object **executable) {
    MAKE(cupact_executable, executable, cupact_graph_instantiate(graph->object, &made));
}

static conform_status executable_update(conform_object *executable, conform_object *graph) {
    IN_HOST;
    return outcome(cupact_executable_update(executable->object, graph->object));
}

static cupact_status edit_executable_node(const cupact_work *work, void *data) {
    const place *at = data;
    return cupact_executable_edit(at->object, &at->node->number, work, 1);
}

static conform_status executable_edit(conform_object *executable, conform_object *node,
                                      const conform_work *work) {
    IN_HOST;
    return outcome(with_work(work, edit_executable_node, &(place){executable->object, node, 0}));
}

static conform_status drain(void) {
    IN_HOST;
    return outcome(cupact_drain());
}

static conform_status trim(void) {
    IN_HOST;
    return outcome(cupact_trim());
}

static conform_finalizer_thread finalizer_thread(void) {
    return finalizing_on_main ? CONFORM_MAIN_THREAD_BY_REQUEST : CONFORM_LIBRARY_THREAD;
}

static conform_status finalize_on_main_thread(void) {
    IN_HOST;
    finalizing_on_main = true;
    return outcome(cupact_finalize_on_main_thread(true));
}

static conform_gap gap(const char *operation) {
    static const struct {
        const char *operation, *reason;
    } lacking[] = {
        {"array_view", "a cupact_array describes memory, and has no pending negation"},
        {"host_hold", "C has no garbage collector"},
        {"host_import", "C has no protocol for exchanging arrays"},
        {"host_framework_select", "frameworks are followed by the Python module"},
    };
    for (size_t i = 0; i < sizeof lacking / sizeof *lacking; i++)
        if (strcmp(operation, lacking[i].operation) == 0)
            return (conform_gap){CONFORM_LACKING, lacking[i].reason};
    return (conform_gap){};
}

const conform_adapter cupact_adapter = {
    .version = CONFORM_ADAPTER_VERSION,
    .start = start,
    .describe = describe,
    .last_error = cupact_error_message,
    .drop = drop,
    .share = share,
    .close = close_object,
    .library_load = library_load,
    .kernel_get = kernel_get,
    .stream_create = stream_create,
    .stream_adopt = stream_adopt,
    .buffer_create = buffer_create,
    .buffer_adopt = buffer_adopt,
    .handle = handle,
    .enqueue = enqueue,
    .stream_wait = stream_wait,
    .device_wait = device_wait,
    .on_completion = on_completion,
    .completion_wait = completion_wait,
    .listen = listen_to,
    .unlisten = unlisten,
    .set_error_hook = set_error_hook,
    .capture_begin = capture_begin,
    .capture_end = capture_end,
    .graph_create = graph_create,
    .graph_add = graph_add,
    .graph_edit = graph_edit,
    .graph_remove = graph_remove,
    .graph_clone = graph_clone,
    .instantiate = instantiate,
    .executable_update = executable_update,
    .executable_edit = executable_edit,
    .drain = drain,
    .trim = trim,
    .finalizer_thread = finalizer_thread,
    .finalize_on_main_thread = finalize_on_main_thread,
    .host_locked = host_locked,
    .host_set_locked = host_set_locked,
    .host_step = host_step,
    .host_post = host_post,
    .host_at_shutdown = host_at_shutdown,
    .host_shutdown = host_shutdown,
    .gap = gap,
    .array_view = array_view,
    .enqueue_unnamed = enqueue_unnamed,
    .host_interrupt = host_interrupt,
};
