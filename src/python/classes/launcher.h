#pragma once

#include "core/base.h"

typedef struct py_launcher {
    PyObject_HEAD vectorcallfunc call;
    cupact_config config;
    PyObject *kernel;
    PyObject *stream;  /* A Stream, or NULL. */
    PyObject *foreign; /* The other library's stream that `stream` stands for, or NULL. */
    PyObject *weak_references;
} py_launcher;

PyObject *py_kernel_subscript(PyObject *kernel, PyObject *key);
PyObject *py_kernel_configure(PyObject *kernel, PyObject *args, PyObject *keywords);
extern PyTypeObject py_launcher_type;
