/* Host functions and listeners. An exception goes to sys.unraisablehook (CALL-6). */
#include "classes/callbacks.h"

#include "core/convert.h"
#include "core/errors.h"
#include "core/object.h"
#include "core/owner.h"

#include <pthread.h>
#include <unistd.h>

bool py_is_callable(PyObject *value, const char *role) {
    if (!PyCallable_Check(value))
        PyErr_Format(PyExc_TypeError, "%s must be callable, not %s", role, Py_TYPE(value)->tp_name);
    return !PyErr_Occurred();
}

void py_run_callback(PyObject *function, PyObject *const *args, size_t count) {
    PyObject *result = PyObject_Vectorcall(function, args, count, nullptr);
    if (!result)
        PyErr_WriteUnraisable(function);
    Py_XDECREF(result);
}

/* A subclass of tuple may be callable, so only a plain one holds a function and its arguments. */
[[gnu::noinline]] static void run_owner(PyObject *owner) {
    if (!PyTuple_CheckExact(owner)) {
        py_run_callback(owner, nullptr, 0);
        return;
    }
    PyObject *const *items = PySequence_Fast_ITEMS(owner);
    py_run_callback(items[0], items + 1, (size_t)PyTuple_GET_SIZE(owner) - 1);
}

static void park(void *Py_UNUSED(data)) {
    for (;;)
        pause();
}

/* If it outlasts shutdown, Python up to 3.13 ends its thread, which would unwind through the
 * driver. Parking the thread is what later versions do (EXIT-1). */
int py_run_host_function(void *data) {
    pthread_cleanup_push(park, nullptr);
    run_owner(data);
    pthread_cleanup_pop(false);
    return 0;
}

typedef struct listener {
    PyObject_HEAD cupact_listener number;
    PyObject *weak_references;
} listener;

static int run_listener(void *function, const cupact_notice *notice) {
    static const char *const kinds[] = {
        [CUPACT_NOTICE_LOG_ERROR] = "error",
        [CUPACT_NOTICE_LOG_WARNING] = "warning",
        [CUPACT_NOTICE_OVER_BUDGET] = "over_budget",
    };
    PyObject *value =
        PyObject_CallFunction((PyObject *)py_notice_type, "((sNik))", kinds[notice->kind],
                              PyUnicode_FromFormat("%s", notice->message ? notice->message : ""),
                              notice->device, notice->bytes);
    if (value)
        py_run_callback(function, &value, 1);
    else
        PyErr_WriteUnraisable(function);
    Py_XDECREF(value);
    return 0;
}

/* With no device, it listens to the log. */
static PyObject *start_listening(PyObject *function, const int *device) {
    if (!py_is_callable(function, "a listener"))
        return nullptr;
    listener *self = (listener *)PyType_GenericAlloc(&py_listener_type, 0);
    if (!self)
        return nullptr;
    cupact_owner owner = py_owner(function);
    if (!py_taken(device ? cupact_listen_to_device(*device, run_listener, owner, &self->number)
                         : cupact_listen_to_log(run_listener, owner, &self->number),
                  owner))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static PyObject *listen_to_log(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords) {
    PyObject *function = nullptr;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O:listen_to_log", KEYWORDS("listener"),
                                     &function))
        return nullptr;
    return start_listening(function, nullptr);
}

static PyObject *listen_to_device(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords) {
    PyObject *function = nullptr;
    int device = CUPACT_CURRENT_DEVICE;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O|O&:listen_to_device",
                                     KEYWORDS("listener", "device"), &function, py_to_device,
                                     &device))
        return nullptr;
    return start_listening(function, &device);
}

static PyObject *listener_remove(PyObject *self, PyObject *Py_UNUSED(args)) {
    return py_none(cupact_listener_remove(((listener *)self)->number));
}

static void listener_deallocate(PyObject *self) {
    PyObject_ClearWeakRefs(self);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *listener_repr(PyObject *self) {
    return PyUnicode_FromFormat("<cupact.Listener %lu>", ((listener *)self)->number);
}

static PyMethodDef listener_methods[] = {
    METHOD(Listener, remove, listener_remove, METH_NOARGS),
    METHOD(Listener, __enter__, py_self, METH_NOARGS),
    METHOD(Listener, __exit__, listener_remove, METH_VARARGS),
    {},
};

PyTypeObject py_listener_type = {
    TYPE_HEAD,
    .tp_name = "cupact.Listener",
    .tp_doc = DOC_Listener,
    .tp_basicsize = sizeof(listener),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_weaklistoffset = offsetof(listener, weak_references),
    .tp_dealloc = listener_deallocate,
    .tp_repr = listener_repr,
    .tp_methods = listener_methods,
};

PyTypeObject *py_notice_type;
PyStructSequence_Desc py_notice_fields = {
    "cupact.Notice", DOC_Notice,
    (PyStructSequence_Field[]){{"kind", DOC_Notice_kind},
                               {"message", DOC_Notice_message},
                               {"device", DOC_Notice_device},
                               {"nbytes", DOC_Notice_nbytes},
                               {}},
    4};

PyMethodDef py_listener_functions[] = {
    METHOD(cupact, listen_to_log, listen_to_log, WITH_KEYWORDS),
    METHOD(cupact, listen_to_device, listen_to_device, WITH_KEYWORDS),
    {},
};
