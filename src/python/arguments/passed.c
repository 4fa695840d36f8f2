/* borrowed(), strided() and keeping(): a value, with how it is to be passed. */
#include "arguments/passed.h"

static PyObject *wrap(PyObject *array, bool borrowed, bool strided, PyObject *extras) {
    if (Py_IS_TYPE(array, &py_passed_type) && ((py_passed *)array)->extras)
        return PyErr_Format(
            PyExc_TypeError,
            "keeping() must be the outermost wrapper, and the only one of its kind");
    py_passed *self = PyObject_GC_New(py_passed, &py_passed_type);
    if (!self)
        return nullptr;
    const py_passed *inner =
        !extras && Py_IS_TYPE(array, &py_passed_type) ? (py_passed *)array : nullptr;
    self->array = Py_NewRef(inner ? inner->array : array);
    self->borrowed = borrowed || (inner && inner->borrowed);
    self->strided = strided || (inner && inner->strided);
    self->extras = Py_XNewRef(extras);
    PyObject_GC_Track(self);
    return (PyObject *)self;
}

static PyObject *borrowed(PyObject *Py_UNUSED(module), PyObject *array) {
    return wrap(array, true, false, nullptr);
}

static PyObject *strided(PyObject *Py_UNUSED(module), PyObject *array) {
    return wrap(array, false, true, nullptr);
}

static PyObject *keeping(PyObject *Py_UNUSED(module), PyObject *args) {
    if (PyTuple_GET_SIZE(args) == 0)
        return PyErr_Format(PyExc_TypeError,
                            "keeping() takes a value and the arrays that it points to");
    PyObject *extras = PyTuple_GetSlice(args, 1, PY_SSIZE_T_MAX);
    PyObject *passed = extras ? wrap(PyTuple_GET_ITEM(args, 0), false, false, extras) : nullptr;
    Py_XDECREF(extras);
    return passed;
}

static int traverse(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(((py_passed *)self)->array);
    Py_VISIT(((py_passed *)self)->extras);
    return 0;
}

static void deallocate(PyObject *self) {
    PyObject_GC_UnTrack(self);
    Py_DECREF(((py_passed *)self)->array);
    Py_XDECREF(((py_passed *)self)->extras);
    PyObject_GC_Del(self);
}

static PyObject *repr(PyObject *object) {
    const py_passed *self = (py_passed *)object;
    return PyUnicode_FromFormat("<%s%s%s%s>", self->extras ? "keeping " : "",
                                self->borrowed ? "borrowed " : "", self->strided ? "strided " : "",
                                Py_TYPE(self->array)->tp_name);
}

PyTypeObject py_passed_type = {
    TYPE_HEAD,
    .tp_name = "cupact._Passed",
    .tp_basicsize = sizeof(py_passed),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_traverse = traverse,
    .tp_dealloc = deallocate,
    .tp_repr = repr,
};

PyMethodDef py_passed_functions[] = {
    METHOD(cupact, borrowed, borrowed, METH_O),
    METHOD(cupact, strided, strided, METH_O),
    METHOD(cupact, keeping, keeping, METH_VARARGS),
    {},
};
