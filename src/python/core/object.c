/* The base of every class that wraps a runtime object. */
#include "core/object.h"

#include "core/cycles.h"
#include "core/errors.h"
#include "core/wrappers.h"

PyObject *py_wrap(PyTypeObject *type, void *handle) {
    py_object *self = (py_object *)type->tp_alloc(type, 0);
    if (self) {
        self->handle = handle;
        py_link_wrapper((PyObject *)self);
    } else {
        cupact_release(handle);
    }
    return (PyObject *)self;
}

static void deallocate(PyObject *self) {
    PyObject_GC_UnTrack(self);
    PyObject_ClearWeakRefs(self);
    py_unlink_wrapper(self);
    cupact_release(py_handle(self));
    Py_TYPE(self)->tp_free(self);
}

PyObject *py_self(PyObject *self, PyObject *Py_UNUSED(args)) {
    return Py_NewRef(self);
}

static PyObject *close_object(PyObject *self, PyObject *Py_UNUSED(args)) {
    PyObject *result = py_none(cupact_close(py_handle(self)));
    if (result)
        py_unlink_nodes(self, nullptr, 0);
    return result;
}

static PyObject *is_closed(PyObject *self, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(cupact_is_closed(py_handle(self)));
}

PyObject *py_repr(PyObject *self, const char *format, ...) {
    va_list values;
    va_start(values, format);
    PyObject *details = PyUnicode_FromFormatV(format, values);
    va_end(values);
    if (!details)
        return nullptr;
    PyObject *text = PyUnicode_FromFormat("<%s %U%s>", Py_TYPE(self)->tp_name, details,
                                          cupact_is_closed(py_handle(self)) ? ", closed" : "");
    Py_DECREF(details);
    return text;
}

static PyObject *repr(PyObject *self) {
    return py_repr(self, "at %p", self);
}

static PyMethodDef methods[] = {
    METHOD(_Object, close, close_object, METH_NOARGS),
    METHOD(_Object, __enter__, py_self, METH_NOARGS),
    METHOD(_Object, __exit__, close_object, METH_VARARGS),
    {},
};

static PyGetSetDef getters[] = {GETTER(_Object, closed, is_closed), {}};

PyTypeObject py_object_type = {
    TYPE_HEAD,
    .tp_name = "cupact._Object",
    .tp_basicsize = sizeof(py_object),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_weaklistoffset = offsetof(py_object, weak_references),
    .tp_dealloc = deallocate,
    .tp_traverse = py_traverse_wrapper,
    .tp_clear = py_clear_wrapper,
    .tp_repr = repr,
    .tp_methods = methods,
    .tp_getset = getters,
};
