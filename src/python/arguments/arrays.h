#pragma once

#include "core/call.h"

/* 1 if the value is an array, which `arg` now describes or refuses; 0 if not; -1 for an error. */
int py_convert_array(py_call *call, PyObject *value, cupact_arg *arg, size_t position);
/* For an array of keeping(). */
bool py_convert_extra(py_call *call, PyObject *value, cupact_arg *arg, size_t position);
/* For copy, fill and adopt, which also take host memory. It sets the call's arguments, which are
 * complete after the stream step. */
bool py_convert_memory(py_call *call, PyObject *const *values, size_t count);
/* The array of such an argument; `role` is for the message if it has none. */
const cupact_array *py_memory_of(const cupact_arg *arg, const char *role);
