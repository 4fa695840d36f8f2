/* The base of every class that wraps a runtime object, and Python objects as owners. */
#include "module.h"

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
        py_unlink_nodes(self, NULL, 0);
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
        return NULL;
    PyObject *text = PyUnicode_FromFormat("<%s %U%s>", Py_TYPE(self)->tp_name, details,
                                          cupact_is_closed(py_handle(self)) ? ", closed" : "");
    Py_DECREF(details);
    return text;
}

static PyObject *repr(PyObject *self) {
    return py_repr(self, "at %p", self);
}

static void release_reference(void *object) {
    Py_DECREF(object);
}

/* Without the GIL, a thread that made an object counts its own references to it apart, and must
 * run before another thread's release takes effect. A shared count lets the finalizer thread free
 * the object itself, while that thread is blocked (CLEAN-2, CLEAN-5). CPython has no public call
 * for that, so this is confined to the version that CI runs. On others the object is freed when
 * its maker next runs. */
static PyObject *shared_reference(PyObject *object) {
#if defined(Py_GIL_DISABLED) && !defined(Py_REF_DEBUG) && PY_VERSION_HEX >> 16 == 0x030E
    if (!_Py_IsImmortal(object))
        _Py_atomic_add_ssize(&object->ob_ref_shared, 1 << _Py_REF_SHARED_SHIFT);
    return object;
#else
    return Py_NewRef(object);
#endif
}

cupact_owner py_owner(PyObject *object) {
    if (!object || object == Py_None)
        return (cupact_owner){NULL, NULL};
    return (cupact_owner){shared_reference(object), release_reference};
}

__attribute__((no_sanitize("thread"))) bool py_is_held(const PyObject *object, size_t references) {
    return (size_t)Py_REFCNT((PyObject *)object) > references;
}

PyObject *py_owned_object(cupact_owner owner) {
    return owner.release == release_reference ? owner.data : NULL;
}

bool py_tuple_owner(PyObject *first, PyObject *const *rest, size_t count, cupact_owner *owner) {
    PyObject *tuple = PyTuple_New((Py_ssize_t)count + 1);
    if (!tuple)
        return false;
    for (size_t i = 0; i <= count; i++)
        PyTuple_SET_ITEM(tuple, (Py_ssize_t)i, shared_reference(i ? rest[i - 1] : first));
    *owner = py_owner(tuple);
    Py_DECREF(tuple);
    return true;
}

__attribute__((noinline)) void py_disown(cupact_owner owner) {
    if (!owner.release)
        return;
    if (owner.release == release_reference) {
        release_reference(owner.data);
        return;
    }
    PyObject *type = NULL, *error = NULL, *traceback = NULL;
    PyErr_Fetch(&type, &error, &traceback);
    owner.release(owner.data);
    PyErr_Restore(type, error, traceback);
}

bool py_taken(cupact_status status, cupact_owner owner) {
    if (py_ok(status))
        return true;
    py_disown(owner);
    return false;
}

static PyMethodDef methods[] = {
    METHOD("close", close_object, METH_NOARGS,
           "Makes later use an error. Work and graphs that use the object keep what they need."),
    METHOD("__enter__", py_self, METH_NOARGS, ""),
    METHOD("__exit__", close_object, METH_VARARGS, "Closes the object."),
    {0},
};

static PyGetSetDef getters[] = {GETTER("closed", is_closed, "Whether it has been closed."), {0}};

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
