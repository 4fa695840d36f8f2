#pragma once

#include "core/base.h"

PyObject *py_buffer_dlpack(PyObject *self, PyObject *args, PyObject *keywords);
PyObject *py_buffer_dlpack_device(PyObject *self, PyObject *Py_UNUSED(args));
PyObject *py_buffer_interface(PyObject *self, void *Py_UNUSED(closure));
extern PyBufferProcs py_buffer_procedures;
