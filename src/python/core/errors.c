/* Statuses as exceptions, and failures that have no caller as warnings. */
#include "core/errors.h"

#include "core/wrappers.h"

static PyObject *base_error, *cleanup_warning;

#define ERROR_CLASS(status, name, ...) {status, "cupact." #name, DOC_##name, {__VA_ARGS__}, nullptr}

static struct error_class {
    cupact_status status;
    const char *name, *doc;
    PyObject **other_bases[2];
    PyObject *type;
} classes[] = {
    ERROR_CLASS(CUPACT_ERROR_RANGE, RangeError, &PyExc_OverflowError, &PyExc_ValueError),
    ERROR_CLASS(CUPACT_ERROR_NOT_FOUND, NotFoundError, &PyExc_LookupError),
    ERROR_CLASS(CUPACT_ERROR_CLOSED, ClosedError, &PyExc_ValueError),
    ERROR_CLASS(CUPACT_ERROR_BUSY, BusyError, nullptr),
    ERROR_CLASS(CUPACT_ERROR_CAPTURE, CaptureError, nullptr),
    ERROR_CLASS(CUPACT_ERROR_NO_MEMORY, OutOfMemoryError, &PyExc_MemoryError),
    ERROR_CLASS(CUPACT_ERROR_NO_DRIVER, NoDriverError, nullptr),
    ERROR_CLASS(CUPACT_ERROR_UNSUPPORTED, UnsupportedError, nullptr),
    ERROR_CLASS(CUPACT_ERROR_DRIVER, DriverError, nullptr),
    ERROR_CLASS(CUPACT_ERROR_HOST_FUNCTION, HostFunctionError, nullptr),
    ERROR_CLASS(CUPACT_ERROR_DEADLOCK, DeadlockError, nullptr),
    ERROR_CLASS(CUPACT_ERROR_FORKED, ForkedError, nullptr),
    ERROR_CLASS(CUPACT_ERROR_SHUTDOWN, ShutdownError, nullptr),
};

PyObject *py_error_class(cupact_status status) {
    if (status == CUPACT_ERROR_INVALID)
        return PyExc_ValueError;
    if (status == CUPACT_ERROR_TYPE)
        return PyExc_TypeError;
    if (status == CUPACT_ERROR_TIMEOUT)
        return PyExc_TimeoutError;
    for (size_t i = 0; i < Py_ARRAY_LENGTH(classes); i++)
        if (classes[i].status == status)
            return classes[i].type;
    return base_error;
}

PyObject *py_exception(cupact_status status) {
    int code = cupact_error_driver_code();
    PyObject *error = PyObject_CallFunction(py_error_class(status), "N",
                                            PyUnicode_FromFormat("%s", cupact_error_message()));
    if (!error || !code)
        return error;
    PyObject *number = PyLong_FromLong(code);
    if (!number || PyObject_SetAttrString(error, "driver_code", number) < 0)
        Py_CLEAR(error);
    Py_XDECREF(number);
    return error;
}

void py_raise(cupact_status status) {
    if (status == CUPACT_ERROR_INTERRUPTED && PyErr_Occurred())
        return; /* A signal's handler has raised. */
    PyObject *error = py_exception(status);
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
}

bool py_is_open(PyObject *object) {
    if (!cupact_is_closed(py_handle(object)))
        return true;
    PyErr_Format(py_error_class(CUPACT_ERROR_CLOSED), "this %s is closed",
                 Py_TYPE(object)->tp_name);
    return false;
}

/* CLEAN-9 */
static void warn(void *Py_UNUSED(data), cupact_status Py_UNUSED(status), const char *message) {
    if (PyErr_WarnFormat(cleanup_warning, 1, "%s", message) < 0)
        PyErr_WriteUnraisable(nullptr);
}

static bool create_class(struct error_class *class) {
    PyObject *all[] = {base_error, nullptr, nullptr};
    Py_ssize_t count = 1;
    for (; count < 3 && class->other_bases[count - 1]; count++)
        all[count] = *class->other_bases[count - 1];
    PyObject *bases = PyTuple_Pack(count, all[0], all[1], all[2]);
    class->type =
        bases ? PyErr_NewExceptionWithDoc(class->name, class->doc, bases, nullptr) : nullptr;
    Py_XDECREF(bases);
    return class->type != nullptr;
}

bool py_errors_create(void) {
    PyObject *defaults = Py_BuildValue("{si}", "driver_code", 0);
    if (!defaults)
        return false;
    base_error = PyErr_NewExceptionWithDoc("cupact.Error", DOC_Error, PyExc_RuntimeError, defaults);
    Py_DECREF(defaults);
    if (!base_error)
        return false;
    for (size_t i = 0; i < Py_ARRAY_LENGTH(classes); i++)
        if (!create_class(&classes[i]))
            return false;
    cleanup_warning = PyErr_NewExceptionWithDoc("cupact.CleanupWarning", DOC_CleanupWarning,
                                                PyExc_RuntimeWarning, nullptr);
    return cleanup_warning && py_ok(cupact_set_error_hook(warn, (cupact_owner){}));
}

bool py_errors_add(PyObject *module) {
    for (size_t i = 0; i < Py_ARRAY_LENGTH(classes); i++)
        if (PyModule_AddType(module, (PyTypeObject *)classes[i].type) < 0)
            return false;
    return PyModule_AddType(module, (PyTypeObject *)base_error) == 0 &&
           PyModule_AddType(module, (PyTypeObject *)cleanup_warning) == 0;
}
