/* Executable: an instantiated graph. */
#include "classes/executable.h"

#include "classes/work.h"
#include "core/call.h"
#include "core/cycles.h"
#include "core/errors.h"
#include "core/object.h"
#include "core/wrappers.h"
#include "streams/order.h"
#include "streams/sharing.h"

static PyObject *launch(PyObject *self, PyObject *args, PyObject *keywords) {
    PyObject *stream = nullptr;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|O:launch", KEYWORDS("stream"), &stream))
        return nullptr;
    py_call call;
    py_call_begin(&call);
    call.device = cupact_executable_device(py_handle(self));
    call.shares_memory = py_graphs_share_memory;
    return py_call_result(&call, py_call_on(&call, stream) &&
                                     py_ok(cupact_executable_launch(py_handle(self), call.stream)));
}

static PyObject *update(PyObject *self, PyObject *graph) {
    if (!Py_IS_TYPE(graph, py_classes.graph))
        return PyErr_Format(PyExc_TypeError, "expected a Graph, not %s", Py_TYPE(graph)->tp_name);
    if (!py_ok(cupact_executable_update(py_handle(self), py_handle(graph))))
        return nullptr;
    py_link_nodes(self, nullptr, 0);
    Py_RETURN_NONE;
}

static PyObject *apply(PyObject *self, py_works *batch, bool described) {
    bool edited = described && py_ok(cupact_executable_edit(py_handle(self), batch->nodes,
                                                            batch->works, batch->count));
    if (edited)
        py_link_nodes(self, batch->nodes, batch->count);
    return py_works_end(batch, edited);
}

static PyObject *edit(PyObject *self, PyObject *const *args, Py_ssize_t count) {
    py_works batch;
    return apply(self, &batch, py_works_begin(&batch, 1) && py_works_add_edit(&batch, args, count));
}

/* A list of tuples that only we can reach, so that every value lasts for the call. */
static PyObject *freeze_rows(PyObject *iterable) {
    PyObject *rows = PySequence_List(iterable);
    for (Py_ssize_t i = 0; rows && i < PyList_GET_SIZE(rows); i++) {
        if (PyTuple_CheckExact(PyList_GET_ITEM(rows, i)))
            continue;
        PyObject *row = PySequence_Tuple(PyList_GET_ITEM(rows, i));
        if (!row || PyList_SetItem(rows, i, row) < 0)
            Py_CLEAR(rows);
    }
    return rows;
}

/* With `nodes`, each row is a kernel's arguments. Without, it is a whole edit. */
static PyObject *edit_rows(PyObject *self, PyObject *nodes, PyObject *iterable) {
    PyObject *rows = freeze_rows(iterable);
    if (!rows)
        return nullptr;
    Py_ssize_t count = PyList_GET_SIZE(rows);
    py_works batch;
    bool described = py_works_begin(&batch, (size_t)count);
    if (described && nodes && PyTuple_GET_SIZE(nodes) != count) {
        PyErr_Format(PyExc_ValueError, "there are %zd nodes, but arguments for %zd",
                     PyTuple_GET_SIZE(nodes), count);
        described = false;
    }
    for (Py_ssize_t i = 0; described && i < count; i++) {
        PyObject *row = PyList_GET_ITEM(rows, i);
        PyObject *const *items = PySequence_Fast_ITEMS(row);
        described = nodes ? py_works_add(&batch, PyTuple_GET_ITEM(nodes, i), Py_None, items,
                                         (size_t)PyTuple_GET_SIZE(row))
                          : py_works_add_edit(&batch, items, PyTuple_GET_SIZE(row));
    }
    PyObject *result = apply(self, &batch, described);
    Py_DECREF(rows);
    return result;
}

static PyObject *edit_many(PyObject *self, PyObject *edits) {
    return edit_rows(self, nullptr, edits);
}

static PyObject *set_arguments(PyObject *self, PyObject *args) {
    PyObject *iterable = nullptr, *rows = nullptr;
    if (!PyArg_UnpackTuple(args, "set_arguments", 2, 2, &iterable, &rows))
        return nullptr;
    PyObject *nodes = PySequence_Tuple(iterable);
    PyObject *result = nodes ? edit_rows(self, nodes, rows) : nullptr;
    Py_XDECREF(nodes);
    return result;
}

static PyMethodDef methods[] = {
    METHOD(Executable, launch, launch, WITH_KEYWORDS),
    METHOD(Executable, update, update, METH_O),
    METHOD(Executable, edit, edit, METH_FASTCALL),
    METHOD(Executable, edit_many, edit_many, METH_O),
    METHOD(Executable, set_arguments, set_arguments, METH_VARARGS),
    {},
};

PyTypeObject py_executable_type = {
    OBJECT_TYPE(Executable, py_object),
    .tp_methods = methods,
};
