/* Launcher: a kernel with its configuration, immutable (OBJ-2). */
#include "classes/launcher.h"

#include "arguments/values.h"
#include "core/call.h"
#include "core/convert.h"
#include "core/errors.h"
#include "core/object.h"
#include "core/turn.h"
#include "core/wrappers.h"
#include "streams/foreign_stream.h"
#include "streams/order.h"

/* With numbers and addresses, all that it does is inlined. */
[[gnu::flatten]] static PyObject *launch(PyObject *callable, PyObject *const *values,
                                         size_t flagged_count, PyObject *keywords) {
    const py_launcher *self = (py_launcher *)callable;
    if (keywords && PyTuple_GET_SIZE(keywords))
        return PyErr_Format(PyExc_TypeError,
                            "a kernel takes its arguments by position, not as %R; options go in "
                            "kernel[...] or kernel.configure()",
                            PyTuple_GET_ITEM(keywords, 0));
    size_t count = (size_t)PyVectorcall_NARGS(flagged_count);
    py_call call;
    py_call_begin(&call);
    call.kernel = py_handle(self->kernel);
    PyThreadState *detached = nullptr;
    if (!py_convert_all(&call, values, count) ||
        !py_call_choose_stream(&call, self->stream ? py_handle(self->stream) : nullptr) ||
        (call.has_deferred && !py_call_keep_deferred(&call, &detached)))
        return py_call_result(&call, false);
    cupact_status status =
        cupact_launch(call.kernel, &self->config, call.stream, call.args, call.count);
    if (detached)
        turn_attach(detached);
    return py_call_result(&call, py_ok(status));
}

static bool to_number(PyObject *value, const char *what, unsigned least, unsigned *number) {
    uint64_t wide = 0;
    bool fits = py_to_unsigned(value, what, least, UINT_MAX, &wide);
    *number = (unsigned)wide;
    return fits;
}

/* The runtime would read a y or z of 0 as 1. Only a grid may be empty, and then its x is 0. */
static bool to_sizes(PyObject *value, const char *what, unsigned least, unsigned sizes[3]) {
    if (!PyTuple_Check(value) && !PyList_Check(value))
        return to_number(value, what, least, sizes);
    PyObject *tuple = PySequence_Tuple(value);
    if (!tuple)
        return false;
    Py_ssize_t count = PyTuple_GET_SIZE(tuple);
    bool valid = count >= 1 && count <= 3;
    if (!valid)
        PyErr_Format(PyExc_ValueError, "%s must have 1 to 3 dimensions, not %zd", what, count);
    for (Py_ssize_t i = 0; valid && i < count; i++) {
        valid = to_number(PyTuple_GET_ITEM(tuple, i), what, least, &sizes[i]);
        sizes[0] = sizes[i] ? sizes[0] : 0;
    }
    Py_DECREF(tuple);
    return valid;
}

enum {
    GRID,
    BLOCK,
    STREAM,
    SHARED_BYTES,
    PARTS
};

static PyObject *create(PyObject *kernel, PyObject *const parts[PARTS], cupact_config *config) {
    if (!to_sizes(parts[GRID], "the grid", 0, config->grid) ||
        !to_sizes(parts[BLOCK], "the block", 1, config->block) ||
        (parts[SHARED_BYTES] &&
         !to_number(parts[SHARED_BYTES], "shared_bytes", 0, &config->shared_bytes)))
        return nullptr;
    PyObject *named = parts[STREAM] == Py_None ? nullptr : parts[STREAM];
    PyObject *stream = named ? py_stream(named) : nullptr;
    if (named && !stream)
        return nullptr;
    py_launcher *self = PyObject_GC_New(py_launcher, &py_launcher_type);
    if (!self) {
        Py_XDECREF(stream);
        return nullptr;
    }
    self->call = launch;
    self->config = *config;
    self->kernel = Py_NewRef(kernel);
    self->stream = stream;
    self->foreign = named == stream ? nullptr : Py_NewRef(named);
    self->weak_references = nullptr;
    /* Nothing else in it can be part of a cycle. */
    if (self->foreign || (stream && ((py_object *)stream)->links))
        PyObject_GC_Track(self);
    return (PyObject *)self;
}

PyObject *py_kernel_subscript(PyObject *kernel, PyObject *key) {
    Py_ssize_t count = PyTuple_Check(key) ? PyTuple_GET_SIZE(key) : 1;
    if (count <= BLOCK || count > PARTS)
        return PyErr_Format(PyExc_TypeError,
                            "write kernel[grid, block], then optionally a stream and shared "
                            "bytes, not kernel[%R]",
                            key);
    PyObject *parts[PARTS] = {};
    for (Py_ssize_t i = 0; i < count; i++)
        parts[i] = PyTuple_GET_ITEM(key, i);
    return create(kernel, parts, &(cupact_config){});
}

PyObject *py_kernel_configure(PyObject *kernel, PyObject *args, PyObject *keywords) {
    PyObject *parts[PARTS] = {}, *cluster = Py_None;
    cupact_config config = {};
    int cooperative = false, dependent = false;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "OO|OO$Oipp:configure",
                                     KEYWORDS("grid", "block", "stream", "shared_bytes", "cluster",
                                              "priority", "cooperative", "dependent"),
                                     &parts[GRID], &parts[BLOCK], &parts[STREAM],
                                     &parts[SHARED_BYTES], &cluster, &config.priority, &cooperative,
                                     &dependent) ||
        (cluster != Py_None && !to_sizes(cluster, "the cluster", 1, config.cluster)))
        return nullptr;
    config.cooperative = cooperative;
    config.dependent = dependent;
    return create(kernel, parts, &config);
}

static int traverse(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(((py_launcher *)self)->foreign);
    Py_VISIT(((py_launcher *)self)->stream);
    return 0;
}

static void deallocate(PyObject *object) {
    py_launcher *self = (py_launcher *)object;
    PyObject_GC_UnTrack(self);
    PyObject_ClearWeakRefs(object);
    Py_DECREF(self->kernel);
    Py_XDECREF(self->stream);
    Py_XDECREF(self->foreign);
    PyObject_GC_Del(self);
}

static PyObject *repr(PyObject *object) {
    const py_launcher *self = (py_launcher *)object;
    const unsigned *grid = self->config.grid, *block = self->config.block;
    return PyUnicode_FromFormat("<cupact.Launcher %s[(%u, %u, %u), (%u, %u, %u), %R, %u]>",
                                cupact_kernel_name(py_handle(self->kernel)), grid[0],
                                Py_MAX(grid[1], 1), Py_MAX(grid[2], 1), block[0],
                                Py_MAX(block[1], 1), Py_MAX(block[2], 1),
                                self->stream ? self->stream : Py_None, self->config.shared_bytes);
}

static PyObject *get_kernel(PyObject *self, void *Py_UNUSED(closure)) {
    return Py_NewRef(((py_launcher *)self)->kernel);
}

static PyMethodDef methods[] = {SHARED_BY_COPIES(Launcher), {}};
static PyGetSetDef getters[] = {GETTER(Launcher, kernel, get_kernel), {}};

PyTypeObject py_launcher_type = {
    TYPE_HEAD,
    .tp_name = "cupact.Launcher",
    .tp_doc = DOC_Launcher,
    .tp_basicsize = sizeof(py_launcher),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_vectorcall_offset = offsetof(py_launcher, call),
    .tp_weaklistoffset = offsetof(py_launcher, weak_references),
    .tp_call = PyVectorcall_Call,
    .tp_traverse = traverse,
    .tp_dealloc = deallocate,
    .tp_repr = repr,
    .tp_methods = methods,
    .tp_getset = getters,
};
