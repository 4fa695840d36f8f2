#pragma once

#include "core/base.h"

bool py_is_callable(PyObject *value, const char *role);
void py_run_callback(PyObject *function, PyObject *const *args, size_t count);
/* The data is the function, or a tuple of it and its arguments. */
int py_run_host_function(void *data);

extern PyTypeObject py_listener_type, *py_notice_type;
extern PyStructSequence_Desc py_notice_fields;
extern PyMethodDef py_listener_functions[];
