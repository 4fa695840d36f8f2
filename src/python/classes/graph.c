/* Graph. The runtime refuses overlapping calls on one (OBJ-4). */
#include "classes/graph.h"

#include "classes/work.h"
#include "core/call.h"
#include "core/convert.h"
#include "core/cycles.h"
#include "core/errors.h"
#include "core/object.h"
#include "core/wrappers.h"
#include "streams/capture.h"

static PyObject *graph_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    int device = CUPACT_CURRENT_DEVICE;
    cupact_graph *graph = nullptr;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|O&:Graph", KEYWORDS("device"), py_to_device,
                                     &device) ||
        !py_ok(cupact_graph_create(device, &graph)))
        return nullptr;
    return py_wrap(type, graph);
}

static void deallocate(PyObject *self) {
    PyObject_GC_UnTrack(self);
    if (!py_capture_forget(self))
        PyErr_WriteUnraisable(nullptr);
    py_object_type.tp_dealloc(self);
}

static PyObject *list_nodes(PyObject *self, PyObject *Py_UNUSED(args)) {
    cupact_node *nodes = nullptr;
    size_t capacity = 0, count = 0;
    bool listed = py_ok(cupact_graph_nodes(py_handle(self), nullptr, 0, &count));
    while (listed && count > capacity) {
        capacity = count;
        PyMem_Free(nodes);
        nodes = PyMem_Calloc(capacity, sizeof *nodes);
        if (!nodes)
            return PyErr_NoMemory();
        listed = py_ok(cupact_graph_nodes(py_handle(self), nodes, capacity, &count));
    }
    PyObject *list = listed ? PyList_New((Py_ssize_t)count) : nullptr;
    for (size_t i = 0; list && i < count; i++) {
        PyObject *node = PyLong_FromUnsignedLong(nodes[i]);
        if (node)
            PyList_SET_ITEM(list, (Py_ssize_t)i, node);
        else
            Py_CLEAR(list);
    }
    PyMem_Free(nodes);
    return list;
}

static bool read_after(py_call *call, PyObject *after, cupact_node **nodes, size_t *count) {
    PyObject *tuple = PyLong_Check(after) ? PyTuple_Pack(1, after) : PySequence_Tuple(after);
    if (!tuple)
        return false;
    *count = (size_t)PyTuple_GET_SIZE(tuple);
    *nodes = py_call_take(call, *count * sizeof **nodes);
    bool read = *nodes != nullptr;
    for (size_t i = 0; read && i < *count; i++)
        read = py_to_node(PyTuple_GET_ITEM(tuple, i), &(*nodes)[i]);
    Py_DECREF(tuple);
    return read;
}

static PyObject *add(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *keywords) {
    Py_ssize_t named = keywords ? PyTuple_GET_SIZE(keywords) : 0;
    if (count < 1 || named > 1 ||
        (named && PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(keywords, 0), "after") != 0))
        return PyErr_Format(PyExc_TypeError, "write graph.add(work, *arguments, after=nodes)");
    cupact_node node = 0, *after = nullptr;
    size_t after_count = 0;
    py_works batch;
    bool added = py_works_begin(&batch, 1) &&
                 (!named || read_after(&batch.call, args[count], &after, &after_count)) &&
                 py_works_add(&batch, nullptr, args[0], args + 1, (size_t)count - 1) &&
                 py_ok(cupact_graph_add(py_handle(self), batch.works, after, after_count, &node));
    Py_XDECREF(py_works_end(&batch, added));
    PyObject *number = added ? PyLong_FromUnsignedLong(node) : nullptr;
    if (number)
        py_link_nodes(self, &node, 1);
    else if (added)
        (void)cupact_graph_remove(py_handle(self), node); /* GRAPH-7. The first error stands. */
    return number;
}

static PyObject *edit(PyObject *self, PyObject *const *args, Py_ssize_t count) {
    py_works batch;
    bool edited = py_works_begin(&batch, 1) && py_works_add_edit(&batch, args, count) &&
                  py_ok(cupact_graph_edit(py_handle(self), *batch.nodes, batch.works));
    if (edited)
        py_link_nodes(self, batch.nodes, 1);
    return py_works_end(&batch, edited);
}

static PyObject *remove_node(PyObject *self, PyObject *value) {
    cupact_node node = 0;
    if (!py_to_node(value, &node) || !py_ok(cupact_graph_remove(py_handle(self), node)))
        return nullptr;
    py_unlink_nodes(self, &node, 1);
    Py_RETURN_NONE;
}

static PyObject *change_edge(PyObject *self, PyObject *args,
                             cupact_status (*change)(cupact_graph *, cupact_node, cupact_node)) {
    cupact_node first = 0, second = 0;
    if (!PyArg_ParseTuple(args, "O&O&", py_to_node, &first, py_to_node, &second))
        return nullptr;
    return py_none(change(py_handle(self), first, second));
}

static PyObject *connect_nodes(PyObject *self, PyObject *args) {
    return change_edge(self, args, cupact_graph_connect);
}

static PyObject *disconnect_nodes(PyObject *self, PyObject *args) {
    return change_edge(self, args, cupact_graph_disconnect);
}

static PyObject *clone_graph(PyObject *self, PyObject *Py_UNUSED(args)) {
    cupact_graph *clone = nullptr;
    return py_ok(cupact_graph_clone(py_handle(self), &clone)) ? py_wrap(&py_graph_type, clone)
                                                              : nullptr;
}

static PyObject *instantiate(PyObject *self, PyObject *Py_UNUSED(args)) {
    cupact_executable *executable = nullptr;
    if (!py_ok(cupact_graph_instantiate(py_handle(self), &executable)))
        return nullptr;
    return py_wrap(py_classes.executable, executable);
}

static PyObject *device(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLong(cupact_graph_device(py_handle(self)));
}

static PyObject *repr(PyObject *self) {
    return py_repr(self, "at %p on device %d", self, cupact_graph_device(py_handle(self)));
}

static PyMethodDef methods[] = {
    METHOD(Graph, add, add, METH_FASTCALL | METH_KEYWORDS),
    METHOD(Graph, edit, edit, METH_FASTCALL),
    METHOD(Graph, remove, remove_node, METH_O),
    METHOD(Graph, connect, connect_nodes, METH_VARARGS),
    METHOD(Graph, disconnect, disconnect_nodes, METH_VARARGS),
    METHOD(Graph, nodes, list_nodes, METH_NOARGS),
    METHOD(Graph, clone, clone_graph, METH_NOARGS),
    METHOD(Graph, instantiate, instantiate, METH_NOARGS),
    METHOD(Graph, end_capture, py_capture_end, METH_NOARGS),
    METHOD(_Object, close, py_graph_close, METH_NOARGS),
    METHOD(_Object, __exit__, py_graph_close, METH_VARARGS),
    {},
};

static PyGetSetDef getters[] = {GETTER(Graph, device, device), {}};

PyTypeObject py_graph_type = {
    OBJECT_TYPE(Graph, py_graph), .tp_new = graph_new,  .tp_dealloc = deallocate, .tp_repr = repr,
    .tp_methods = methods,        .tp_getset = getters,
};
