#pragma once

#include "core/base.h"

/* What borrowed(), strided() and keeping() return. */
typedef struct py_passed {
    PyObject_HEAD PyObject *array;
    PyObject *extras; /* The arrays of keeping(), or NULL. */
    bool borrowed;
    bool strided;
} py_passed;

extern PyTypeObject py_passed_type;
extern PyMethodDef py_passed_functions[];
