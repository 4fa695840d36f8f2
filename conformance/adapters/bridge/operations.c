/* The table's operations, each a call of the adapter's method. A conform_object is a reference to
 * whatever a method returned. */
#include <stdio.h>
#include <string.h>

#include "bridge.h"

static PyObject *instance;
static thread_local char error_text[2048];
static thread_local int gap_kind;

const char *last_error(void) {
    return error_text;
}

conform_status take_exception(void) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    PyObject *verdict =
        PyObject_CallMethod(glue, "explain", "OO", value, traceback ? traceback : Py_None);
    int status = 0, kind = 0;
    const char *text = nullptr;
    if (!verdict || !PyArg_ParseTuple(verdict, "iiy", &status, &kind, &text)) {
        PyErr_WriteUnraisable(nullptr);
        conform_cannot_run("the bridge cannot describe an exception");
    }
    /* First, since the frames' variables may release a payload that makes a call of its own. */
    Py_DecRef(traceback);
    Py_DecRef(value);
    Py_DecRef(type);
    snprintf(error_text, sizeof error_text, "%s", text);
    gap_kind = kind;
    Py_DecRef(verdict);
    return (conform_status)status;
}

static conform_status finish(PyObject *result, conform_object **made) {
    if (!result)
        return take_exception();
    if (made)
        *made = (conform_object *)unbound(result);
    else
        Py_DecRef(result);
    return CONFORM_OK;
}

/* Calls the method that is named like the enclosing function. Arguments are in parentheses, since a
 * lone tuple would be spread. */
#define METHOD(...) PyObject_CallMethod(instance, __func__ + sizeof "op_" - 1, __VA_ARGS__)
#define FORWARD(made, ...)                                                                         \
    IN_PYTHON;                                                                                     \
    return finish(METHOD(__VA_ARGS__), made)

void drop(conform_object *object) {
    IN_PYTHON;
    Py_DecRef((PyObject *)object);
}

static conform_status share(conform_object *object, conform_object **another) {
    IN_PYTHON;
    *another = (conform_object *)Py_NewRef((PyObject *)object);
    return CONFORM_OK;
}

static conform_status op_close(conform_object *object) {
    FORWARD(nullptr, "(O)", object);
}

static conform_status op_library_load(const char *ptx, conform_object **library) {
    FORWARD(library, "(s)", ptx);
}

static conform_status op_library_compile(conform_object **library) {
    FORWARD(library, "()");
}

static conform_status op_kernel_tuned(conform_object **kernel) {
    FORWARD(kernel, "()");
}

static conform_status op_kernel_get(conform_object *library, const char *name,
                                    const char *signature, conform_object **kernel) {
    FORWARD(kernel, "(Oss)", library ? (PyObject *)library : Py_None, name, signature);
}

static conform_status op_stream_create(int device, conform_object **stream) {
    FORWARD(stream, "(i)", device);
}

static conform_status op_stream_adopt(int device, void *custream, conform_object **stream) {
    FORWARD(stream, "(ik)", device, custream);
}

static conform_status op_buffer_create(int device, conform_memory memory, size_t bytes,
                                       conform_object **buffer) {
    FORWARD(buffer, "(iNk)", device, PyObject_CallMethod(glue, "memory", "i", memory), bytes);
}

static conform_status op_buffer_adopt(const conform_array *array, conform_object **buffer) {
    FORWARD(buffer, "(N)", from_array(array));
}

static conform_status op_array_view(const conform_array *array, conform_view view,
                                    conform_object **buffer) {
    FORWARD(buffer, "(Ns)", from_array(array), view == CONFORM_NEGATED ? "negated" : "transposed");
}

static conform_status op_handle(conform_object *object, void **found) {
    IN_PYTHON;
    PyObject *number = METHOD("(O)", object);
    if (number)
        *found = PyLong_AsVoidPtr(number);
    Py_DecRef(number);
    return PyErr_Occurred() ? take_exception() : CONFORM_OK;
}

static conform_status op_enqueue(conform_object *stream, const conform_work *work) {
    FORWARD(nullptr, "(ON)", stream, from_work(work));
}

static conform_status op_enqueue_unnamed(const conform_work *work) {
    FORWARD(nullptr, "(N)", from_work(work));
}

static conform_status op_stream_select(conform_object *stream) {
    FORWARD(nullptr, "(O)", stream);
}

static conform_status op_stream_wait(conform_object *stream) {
    FORWARD(nullptr, "(O)", stream);
}

static conform_status op_device_wait(int device) {
    FORWARD(nullptr, "(i)", device);
}

static conform_status op_on_completion(conform_object *stream, conform_payload *payload,
                                       conform_object **completion) {
    FORWARD(completion, "(ON)", stream, from_payload(payload));
}

static conform_status op_completion_wait(conform_object *completion) {
    FORWARD(nullptr, "(O)", completion);
}

static conform_status op_listen(conform_source source, conform_payload *payload,
                                conform_object **listener) {
    FORWARD(listener, "(sN)", source == CONFORM_LOG ? "log" : "notifications",
            from_payload(payload));
}

static conform_status op_unlisten(conform_object *listener) {
    FORWARD(nullptr, "(O)", listener);
}

static conform_status op_set_error_hook(conform_payload *payload) {
    FORWARD(nullptr, "(N)", from_payload(payload));
}

static conform_status op_capture_begin(conform_object *stream, conform_object **capture) {
    FORWARD(capture, "(O)", stream);
}

static conform_status op_capture_end(conform_object *capture, conform_object **graph) {
    FORWARD(graph, "(O)", capture);
}

static conform_status op_graph_create(conform_object **graph) {
    FORWARD(graph, "()");
}

static conform_status op_graph_add(conform_object *graph, const conform_work *work,
                                   conform_object *after, conform_object **node) {
    FORWARD(node, "(ONO)", graph, from_work(work), after ? (PyObject *)after : Py_None);
}

static conform_status op_graph_edit(conform_object *graph, conform_object *node,
                                    const conform_work *work) {
    FORWARD(nullptr, "(OON)", graph, node, from_work(work));
}

static conform_status op_graph_remove(conform_object *graph, conform_object *node) {
    FORWARD(nullptr, "(OO)", graph, node);
}

static conform_status op_graph_clone(conform_object *graph, conform_object **clone) {
    FORWARD(clone, "(O)", graph);
}

static conform_status op_instantiate(conform_object *graph, conform_object **executable) {
    FORWARD(executable, "(O)", graph);
}

static conform_status op_executable_update(conform_object *executable, conform_object *graph) {
    FORWARD(nullptr, "(OO)", executable, graph);
}

static conform_status op_executable_edit(conform_object *executable, conform_object *node,
                                         const conform_work *work) {
    FORWARD(nullptr, "(OON)", executable, node, from_work(work));
}

static conform_status op_drain(void) {
    FORWARD(nullptr, "()");
}

static conform_status op_trim(void) {
    FORWARD(nullptr, "()");
}

static conform_status op_finalize_on_main_thread(void) {
    FORWARD(nullptr, "()");
}

static conform_finalizer_thread op_finalizer_thread(void) {
    IN_PYTHON;
    PyObject *member = required(METHOD("()"));
    long number = PyLong_AsLong(member);
    Py_DecRef(member);
    if (PyErr_Occurred())
        required(nullptr);
    return (conform_finalizer_thread)number;
}

static conform_status host_import(conform_object *buffer, void *custream, conform_object **import) {
    IN_PYTHON;
    return finish(
        import_capsule(PyObject_CallMethod(instance, "buffer_export", "Ok", buffer, custream)),
        import);
}

static conform_status host_framework_select(void *custream) {
    IN_PYTHON;
    return finish(PyObject_CallMethod(glue, "select_stream", "Ok", instance, custream), nullptr);
}

static bool is_defined(const char *name) {
    PyObject *answer = required(PyObject_CallMethod(glue, "defines", "Os", instance, name));
    bool defined = PyLong_AsLong(answer);
    Py_DecRef(answer);
    return defined;
}

/* The case ends with the answer, so the reason is never released. */
static conform_gap gap(const char *operation) {
    IN_PYTHON;
    if (strncmp(operation, "host_", strlen("host_")) == 0 || is_defined(operation))
        return (conform_gap){gap_kind, error_text};
    PyObject *reason =
        required(PyObject_CallMethod(glue, "why_lacking", "Os", instance, operation));
    return (conform_gap){CONFORM_LACKING, PyBytes_AsString(reason)};
}

void operations_install(conform_adapter *table, PyObject *adapter) {
    instance = adapter;
    table->share = share;
    table->gap = gap;
    table->host_import = host_import;
    table->host_framework_select = host_framework_select;
    table->raw_binding = is_defined("raw_binding");
#define OFFER(name) table->name = is_defined(#name) ? op_##name : nullptr
    OFFER(close);
    OFFER(library_load);
    OFFER(library_compile);
    OFFER(kernel_get);
    OFFER(kernel_tuned);
    OFFER(stream_create);
    OFFER(stream_adopt);
    OFFER(buffer_create);
    OFFER(buffer_adopt);
    OFFER(array_view);
    OFFER(handle);
    OFFER(enqueue);
    OFFER(enqueue_unnamed);
    OFFER(stream_select);
    OFFER(stream_wait);
    OFFER(device_wait);
    OFFER(on_completion);
    OFFER(completion_wait);
    OFFER(listen);
    OFFER(unlisten);
    OFFER(set_error_hook);
    OFFER(capture_begin);
    OFFER(capture_end);
    OFFER(graph_create);
    OFFER(graph_add);
    OFFER(graph_edit);
    OFFER(graph_remove);
    OFFER(graph_clone);
    OFFER(instantiate);
    OFFER(executable_update);
    OFFER(executable_edit);
    OFFER(drain);
    OFFER(trim);
    OFFER(finalizer_thread);
    OFFER(finalize_on_main_thread);
}
