#pragma once

#include "core/base.h"

extern PyTypeObject py_completion_type;

PyObject *py_on_completion(PyObject *stream, PyObject *args, PyObject *keywords);
