/* Captures, and which one a thread's launches join when they name no stream. */
#include "module.h"

#include <pthread.h>
#include <stdatomic.h>

/* Guards the list and its graphs' fields. It is held only while attached and around no Python
 * call, so it cannot deadlock with the GIL, and os.fork() never finds it held. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static py_graph *newest;

/* Names this thread while it may have a capture open; 0 spares its launches the lock. */
static _Thread_local uint64_t this_thread;

cupact_stream *py_open_capture(void) {
    if (!this_thread)
        return NULL;
    pthread_mutex_lock(&lock);
    const py_graph *graph = newest;
    while (graph && graph->thread != this_thread)
        graph = graph->older;
    cupact_stream *stream = graph ? cupact_retain(graph->stream) : NULL;
    pthread_mutex_unlock(&lock);
    if (!stream)
        this_thread = 0;
    return stream;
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

void py_capture_forget(PyObject *self) {
    py_graph *graph = (py_graph *)self;
    if (!graph->thread)
        return;
    pthread_mutex_lock(&lock);
    cupact_stream *stream = graph->stream;
    graph->stream = NULL;
    for (py_graph **link = &newest; *link; link = &(*link)->older)
        if (*link == graph) {
            *link = graph->older;
            break;
        }
    pthread_mutex_unlock(&lock);
    cupact_release(stream);
}

PyObject *py_capture_begin(PyObject *stream, PyObject *Py_UNUSED(args)) {
    cupact_graph *handle = NULL;
    if (!py_ok(cupact_capture_begin(py_handle(stream), &handle)))
        return NULL;
    PyObject *graph = py_wrap(&py_graph_type, handle);
    if (graph)
        remember((py_graph *)graph, py_handle(stream));
    return graph;
}

static PyObject *ended(PyObject *graph, cupact_status status) {
    PyObject *result = py_none(status);
    if (result || cupact_is_closed(py_handle(graph)))
        py_capture_forget(graph);
    if (result)
        py_link_nodes(graph, NULL, 0);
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
    PyObject *graph = py_capture_begin(self->stream, NULL);
    if (graph)
        Py_XDECREF(atomic_exchange(&self->graph, Py_NewRef(graph)));
    return graph;
}

/* GRAPH-7: if the body raised, the capture is abandoned and its exception goes on. */
static PyObject *leave(PyObject *self, PyObject *args) {
    PyObject *kind = NULL, *error = NULL, *traceback = NULL;
    if (!PyArg_UnpackTuple(args, "__exit__", 3, 3, &kind, &error, &traceback))
        return NULL;
    PyObject *graph = atomic_exchange(&((capture *)self)->graph, NULL);
    if (!graph)
        return PyErr_Format(PyExc_ValueError, "the capture has not been entered");
    bool abandoned = kind != Py_None || cupact_is_closed(py_handle(graph));
    PyObject *result = abandoned ? py_graph_close(graph, NULL) : py_capture_end(graph, NULL);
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
    METHOD("__enter__", enter, METH_NOARGS, "Begins the capture, and gives its Graph."),
    METHOD("__exit__", leave, METH_VARARGS, "Ends it, or after an exception closes the Graph."),
    {0},
};

PyTypeObject py_capture_type = {
    TYPE_HEAD,
    .tp_name = "cupact.Capture",
    .tp_doc = PyDoc_STR("What Stream.capture() returns, for a with statement."),
    .tp_basicsize = sizeof(capture),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_traverse = traverse,
    .tp_dealloc = deallocate,
    .tp_repr = repr,
    .tp_methods = methods,
};
