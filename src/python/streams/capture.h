#pragma once

#include "core/base.h"

extern PyTypeObject py_capture_type;

PyObject *py_capture(PyObject *stream, PyObject *Py_UNUSED(args));
PyObject *py_capture_begin(PyObject *stream, PyObject *Py_UNUSED(args));
PyObject *py_capture_end(PyObject *graph, PyObject *Py_UNUSED(args));
PyObject *py_graph_close(PyObject *graph, PyObject *Py_UNUSED(args));
bool py_capture_forget(PyObject *self);
/* Gives a new reference to the stream of this thread's newest open capture, or NULL. */
bool py_open_capture(cupact_stream **stream);
