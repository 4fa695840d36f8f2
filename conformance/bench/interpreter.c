/* What any CPython extension pays. These are called with the GIL held. */
#include <Python.h>

#include "dlpack.h"
#include "native.h"

static PyObject *do_nothing(PyObject *Py_UNUSED(self), PyObject *const *Py_UNUSED(args),
                            Py_ssize_t Py_UNUSED(count)) {
    Py_RETURN_NONE;
}

/* It reads no argument and does not spin: the least that gives up the GIL for a launch. */
static PyObject *launch(PyObject *self, PyObject *const *Py_UNUSED(args),
                        Py_ssize_t Py_UNUSED(count)) {
    target *to = PyCapsule_GetPointer(self, nullptr);
    PyThreadState *state = PyEval_SaveThread();
    CUresult result = bare_launch(to);
    PyEval_RestoreThread(state);
    if (result)
        return PyErr_Format(PyExc_RuntimeError, "cuLaunchKernel gave %d", result);
    Py_RETURN_NONE;
}

PyObject *empty_function(target *Py_UNUSED(to)) {
    static PyMethodDef method = {"nothing", _PyCFunction_CAST(do_nothing), METH_FASTCALL, nullptr};
    return PyCFunction_New(&method, nullptr);
}

PyObject *bare_launcher(target *to) {
    static PyMethodDef method = {"launch", _PyCFunction_CAST(launch), METH_FASTCALL, nullptr};
    PyObject *capsule = PyCapsule_New(to, nullptr, nullptr);
    PyObject *function = capsule ? PyCFunction_New(&method, capsule) : nullptr;
    Py_XDECREF(capsule);
    return function;
}

void release_and_retake(int count) {
    for (int i = 0; i < count; i++)
        PyEval_RestoreThread(PyEval_SaveThread());
}

static const dl_exchange_table *table_in(PyObject *capsule) {
    return PyCapsule_GetPointer(capsule, "dlpack_exchange_api");
}

void export_views(PyObject *capsule, PyObject *array, int count) {
    const dl_exchange_table *table = table_in(capsule);
    dl_tensor view;
    while (table && count-- && table->export_view(array, &view) == 0) {
    }
}

void export_and_drop(PyObject *capsule, PyObject *array, int count) {
    const dl_exchange_table *table = table_in(capsule);
    dl_versioned *owned = nullptr;
    while (table && count-- && table->export_owned(array, &owned) == 0)
        owned->deleter(owned);
}

void ask_for_streams(PyObject *capsule, PyObject *Py_UNUSED(array), int count) {
    const dl_exchange_table *table = table_in(capsule);
    void *stream = nullptr;
    while (table && count-- && table->current_stream(DL_CUDA, 0, &stream) == 0) {
    }
}
