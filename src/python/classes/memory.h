#pragma once

#include "core/call.h"

PyObject *py_copy(PyObject *module, PyObject *args, PyObject *keywords);
PyObject *py_fill(PyObject *module, PyObject *args, PyObject *keywords);
extern PyMethodDef py_memory_functions[];

/* These include the stream step: `stream` is None for none named, and NULL in a graph. */
bool py_describe_copy(py_call *call, PyObject *to, PyObject *from, PyObject *stream,
                      cupact_work *work);
bool py_describe_fill(py_call *call, PyObject *to, PyObject *value, PyObject *stream,
                      cupact_work *work);
