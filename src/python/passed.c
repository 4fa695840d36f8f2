/* borrowed() and strided(): an array, with how it is to be passed. */
#include "module.h"

static PyObject *wrap(PyObject *array, bool borrowed, bool strided) {
    py_passed *self = PyObject_GC_New(py_passed, &py_passed_type);
    if (!self)
        return NULL;
    const py_passed *inner = Py_IS_TYPE(array, &py_passed_type) ? (py_passed *)array : NULL;
    self->array = Py_NewRef(inner ? inner->array : array);
    self->borrowed = borrowed || (inner && inner->borrowed);
    self->strided = strided || (inner && inner->strided);
    PyObject_GC_Track(self);
    return (PyObject *)self;
}

static PyObject *borrowed(PyObject *Py_UNUSED(module), PyObject *array) {
    return wrap(array, true, false);
}

static PyObject *strided(PyObject *Py_UNUSED(module), PyObject *array) {
    return wrap(array, false, true);
}

static int traverse(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(((py_passed *)self)->array);
    return 0;
}

static void deallocate(PyObject *self) {
    PyObject_GC_UnTrack(self);
    Py_DECREF(((py_passed *)self)->array);
    PyObject_GC_Del(self);
}

static PyObject *repr(PyObject *object) {
    const py_passed *self = (py_passed *)object;
    return PyUnicode_FromFormat("<%s%s%s>", self->borrowed ? "borrowed " : "",
                                self->strided ? "strided " : "", Py_TYPE(self->array)->tp_name);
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
    METHOD("borrowed", borrowed, METH_O,
           "borrowed(array, /)\n--\n\n"
           "Passes an array without keeping it. The caller keeps it until its last use has ended."),
    METHOD("strided", strided, METH_O,
           "strided(array, /)\n--\n\nPasses a view with gaps to a kernel that knows its layout."),
    {0},
};
