/* The base of cupact.Completion. One that nobody watches is made and finished without running any
 * Python code, which would cost more than the driver's callback does. */
#include "classes/completion.h"

#include "classes/callbacks.h"
#include "core/errors.h"
#include "core/owner.h"
#include "core/wrappers.h"

#include <stdatomic.h>

typedef struct completion {
    PyObject_HEAD cupact_completion *handle;
    /* A watcher sets `watched` and then reads `outcome`. Whoever finishes it does the reverse, and
     * all four are sequentially consistent, so at least one of them sees the other. */
    _Atomic(PyObject *) outcome; /* NULL, then None or the exception for good. */
    atomic_bool watched;
} completion;

/* The first outcome stands. */
static PyObject *finish(PyObject *object, PyObject *error) {
    completion *self = (completion *)object;
    PyObject *earlier = nullptr;
    if (!atomic_compare_exchange_strong(&self->outcome, &earlier, Py_NewRef(error)))
        Py_DECREF(error);
    else if (self->watched)
        return PyObject_CallMethod(object, "_tell_watchers", nullptr);
    Py_RETURN_NONE;
}

/* The data is a tuple of the user's callback or None, and the completion. */
static int run(void *data, cupact_status status) {
    PyObject *callback = PyTuple_GET_ITEM(data, 0), *self = PyTuple_GET_ITEM(data, 1);
    PyObject *error = status == CUPACT_OK ? Py_NewRef(Py_None) : py_exception(status);
    if (!error) {
        PyErr_WriteUnraisable(nullptr);
        error = Py_NewRef(PyExc_MemoryError);
    }
    if (callback != Py_None)
        py_run_callback(callback, &error, 1);
    PyObject *result = finish(self, error);
    if (!result)
        PyErr_WriteUnraisable(self);
    Py_XDECREF(result);
    Py_DECREF(error);
    return 0;
}

/* Imported on first use, and kept for good. */
static PyTypeObject *public_class(void) {
    static _Atomic(PyObject *) known;
    if (!known) {
        PyObject *module = PyImport_ImportModule("cupact._completion");
        PyObject *found = module ? PyObject_GetAttrString(module, "Completion") : nullptr;
        Py_XDECREF(module);
        if (!found)
            return nullptr;
        if (!PyType_Check(found) || !PyType_IsSubtype((PyTypeObject *)found, &py_completion_type)) {
            Py_DECREF(found);
            PyErr_SetString(PyExc_TypeError, "cupact's Completion class has been replaced");
            return nullptr;
        }
        known = found;
    }
    return (PyTypeObject *)known;
}

PyObject *py_on_completion(PyObject *stream, PyObject *args, PyObject *keywords) {
    PyObject *callback = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|O:on_completion", KEYWORDS("callback"),
                                     &callback) ||
        (callback != Py_None && !py_is_callable(callback, "a completion callback")))
        return nullptr;
    PyTypeObject *type = public_class();
    PyObject *self = type ? type->tp_alloc(type, 0) : nullptr;
    cupact_owner owner;
    if (self && !(py_tuple_owner(callback, &self, 1, &owner) &&
                  py_taken(cupact_on_completion(py_handle(stream), run, owner,
                                                &((completion *)self)->handle),
                           owner)))
        Py_CLEAR(self);
    return self;
}

static PyObject *await_end(PyObject *self, PyObject *limit) {
    double seconds = PyFloat_AsDouble(limit);
    if (PyErr_Occurred())
        return nullptr;
    return py_none(cupact_completion_wait(((completion *)self)->handle, seconds));
}

static PyObject *watch(PyObject *self, PyObject *Py_UNUSED(args)) {
    ((completion *)self)->watched = true;
    Py_RETURN_NONE;
}

static PyObject *is_finished(PyObject *self, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(((completion *)self)->outcome != nullptr);
}

static PyObject *get_exception(PyObject *self, void *Py_UNUSED(closure)) {
    PyObject *outcome = ((completion *)self)->outcome;
    return Py_NewRef(outcome ? outcome : Py_None);
}

static int traverse(PyObject *self, visitproc visit, void *arg) {
    PyObject *outcome = ((completion *)self)->outcome;
    Py_VISIT(outcome);
    return 0;
}

static void deallocate(PyObject *object) {
    completion *self = (completion *)object;
    PyObject_GC_UnTrack(self);
    cupact_release(self->handle);
    Py_XDECREF(atomic_load(&self->outcome));
    Py_TYPE(object)->tp_free(object);
}

static PyMethodDef methods[] = {
    METHOD(_CompletionBase, _finish, finish, METH_O),
    METHOD(_CompletionBase, _wait, await_end, METH_O),
    METHOD(_CompletionBase, _mark_watched, watch, METH_NOARGS),
    {},
};

static PyGetSetDef getters[] = {GETTER(_CompletionBase, _finished, is_finished),
                                {.name = "_exception", .get = get_exception},
                                {}};

PyTypeObject py_completion_type = {
    TYPE_HEAD,
    .tp_name = "cupact._CompletionBase",
    .tp_basicsize = sizeof(completion),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_BASETYPE,
    .tp_traverse = traverse,
    .tp_dealloc = deallocate,
    .tp_methods = methods,
    .tp_getset = getters,
};
