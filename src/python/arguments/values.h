#pragma once

#include "core/call.h"

/* Sets the call's arguments. */
bool py_convert_all(py_call *call, PyObject *const *values, size_t count);
bool py_convert_number(py_call *call, PyObject *value, cupact_arg *arg);
