/* Captures, and which one a thread's launches join when they name no stream. */
#include "streams/capture.h"

#include "core/cycles.h"
#include "core/errors.h"
#include "core/object.h"
#include "core/owner.h"
#include "core/shared_stream.h"
#include "core/wrappers.h"
#include "frameworks/table.h"
#include "streams/sharing.h"

#include <pthread.h>

/* Guards the list and its graphs' fields. It is held only while attached and around no Python
 * call, so it cannot deadlock with the GIL, and os.fork() never finds it held. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static py_graph *newest;

/* Names this thread while it may have a capture open; 0 spares its launches the lock. */
static thread_local uint64_t this_thread;
static thread_local bool has_joined;

static PyObject *call_frameworks_side(const char *name, PyObject *stream, PyObject *helpers) {
    PyObject *module = PyImport_ImportModule("cupact._frameworks");
    PyObject *function = module ? PyObject_GetAttrString(module, name) : nullptr;
    PyObject *result =
        function ? PyObject_CallFunctionObjArgs(function, stream, helpers, nullptr) : nullptr;
    Py_XDECREF(function);
    Py_XDECREF(module);
    return result;
}

[[gnu::noinline]] static bool find_open_capture(cupact_stream **stream) {
    pthread_mutex_lock(&lock);
    const py_graph *graph = newest;
    while (graph && graph->thread != this_thread)
        graph = graph->older;
    *stream = graph ? cupact_retain(graph->stream) : nullptr;
    pthread_mutex_unlock(&lock);
    if (*stream)
        return true;
    this_thread = 0;
    if (!has_joined)
        return true;
    has_joined = false;
    /* Another thread may have ended it. */
    PyObject *result = call_frameworks_side("settle", nullptr, nullptr);
    Py_XDECREF(result);
    return result != nullptr;
}

bool py_open_capture(cupact_stream **stream) {
    return !this_thread || find_open_capture(stream);
}

/* LAUNCH-10: the frameworks' own operations on this thread go into the capture too. */
static bool join_frameworks(py_graph *graph, PyObject *stream) {
    PyObject *helpers = py_framework_helpers();
    if (helpers && PyList_GET_SIZE(helpers)) {
        has_joined = py_graphs_share_memory = true;
        py_preserve_stream(cupact_stream_handle(py_handle(stream)));
        graph->joined = call_frameworks_side("Capture", stream, helpers);
    }
    Py_XDECREF(helpers);
    if (!graph->joined)
        return !PyErr_Occurred();
    PyObject *kept = PyObject_GetAttrString(graph->joined, "kept");
    cupact_array nothing = {.owner = py_owner(kept)};
    Py_XDECREF(kept);
    return kept && py_taken(cupact_keep(py_handle(stream), &nothing), nothing.owner);
}

static void remember(py_graph *graph, cupact_stream *stream) {
    static uint64_t threads;
    pthread_mutex_lock(&lock);
    this_thread = this_thread ? this_thread : ++threads;
    graph->thread = this_thread;
    graph->stream = cupact_retain(stream);
    graph->older = newest;
    newest = graph;
    pthread_mutex_unlock(&lock);
}

/* An exception that is already set goes on. */
static bool leave_frameworks(PyObject *joined) {
    PyObject *type = nullptr, *error = nullptr, *traceback = nullptr;
    PyErr_Fetch(&type, &error, &traceback);
    PyObject *result = PyObject_CallMethod(joined, "end", nullptr);
    Py_XDECREF(result);
    Py_DECREF(joined);
    if (type)
        PyErr_Restore(type, error, traceback);
    return result || type;
}

bool py_capture_forget(PyObject *self) {
    py_graph *graph = (py_graph *)self;
    if (!graph->thread)
        return true;
    pthread_mutex_lock(&lock);
    cupact_stream *stream = graph->stream;
    PyObject *joined = graph->joined;
    graph->joined = nullptr;
    graph->stream = nullptr;
    for (py_graph **link = &newest; *link; link = &(*link)->older)
        if (*link == graph) {
            *link = graph->older;
            break;
        }
    pthread_mutex_unlock(&lock);
    cupact_release(stream);
    return !joined || leave_frameworks(joined);
}

PyObject *py_capture_begin(PyObject *stream, PyObject *Py_UNUSED(args)) {
    cupact_graph *handle = nullptr;
    if (!py_ok(cupact_capture_begin(py_handle(stream), &handle)))
        return nullptr;
    PyObject *graph = py_wrap(py_classes.graph, handle);
    if (graph)
        remember((py_graph *)graph, py_handle(stream));
    if (graph && !join_frameworks((py_graph *)graph, stream))
        Py_CLEAR(graph);
    return graph;
}

static PyObject *ended(PyObject *graph, cupact_status status) {
    PyObject *result = py_none(status);
    if ((result || cupact_is_closed(py_handle(graph))) && !py_capture_forget(graph)) {
        (void)cupact_close(py_handle(graph)); /* It would not be safe to replay. */
        Py_CLEAR(result);
    }
    if (result)
        py_link_nodes(graph, nullptr, 0);
    return result;
}

PyObject *py_capture_end(PyObject *graph, PyObject *Py_UNUSED(args)) {
    return ended(graph, cupact_capture_end(py_handle(graph)));
}

PyObject *py_graph_close(PyObject *graph, PyObject *Py_UNUSED(args)) {
    return ended(graph, cupact_close(py_handle(graph)));
}

typedef struct capture {
    PyObject_HEAD PyObject *stream;
    _Atomic(PyObject *) graph;
} capture;

PyObject *py_capture(PyObject *stream, PyObject *Py_UNUSED(args)) {
    capture *self = (capture *)PyType_GenericAlloc(&py_capture_type, 0);
    if (self)
        self->stream = Py_NewRef(stream);
    return (PyObject *)self;
}

static PyObject *enter(PyObject *object, PyObject *Py_UNUSED(args)) {
    capture *self = (capture *)object;
    PyObject *graph = py_capture_begin(self->stream, nullptr);
    if (graph)
        Py_XDECREF(atomic_exchange(&self->graph, Py_NewRef(graph)));
    return graph;
}

/* GRAPH-7: if the body raised, the capture is abandoned and its exception goes on. */
static PyObject *leave(PyObject *self, PyObject *args) {
    PyObject *kind = nullptr, *error = nullptr, *traceback = nullptr;
    if (!PyArg_UnpackTuple(args, "__exit__", 3, 3, &kind, &error, &traceback))
        return nullptr;
    PyObject *graph = atomic_exchange(&((capture *)self)->graph, nullptr);
    if (!graph)
        return PyErr_Format(PyExc_ValueError, "the capture has not been entered");
    bool abandoned = kind != Py_None || cupact_is_closed(py_handle(graph));
    PyObject *result = abandoned ? py_graph_close(graph, nullptr) : py_capture_end(graph, nullptr);
    Py_DECREF(graph);
    return result;
}

static int traverse(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(((capture *)self)->stream);
    return 0;
}

static void deallocate(PyObject *object) {
    capture *self = (capture *)object;
    PyObject_GC_UnTrack(self);
    Py_XDECREF(atomic_load(&self->graph));
    Py_DECREF(self->stream);
    Py_TYPE(object)->tp_free(object);
}

static PyObject *repr(PyObject *self) {
    return PyUnicode_FromFormat("<cupact.Capture of %R>", ((capture *)self)->stream);
}

static PyMethodDef methods[] = {
    METHOD(Capture, __enter__, enter, METH_NOARGS),
    METHOD(Capture, __exit__, leave, METH_VARARGS),
    {},
};

PyTypeObject py_capture_type = {
    TYPE_HEAD,
    .tp_name = "cupact.Capture",
    .tp_doc = DOC_Capture,
    .tp_basicsize = sizeof(capture),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_traverse = traverse,
    .tp_dealloc = deallocate,
    .tp_repr = repr,
    .tp_methods = methods,
};
