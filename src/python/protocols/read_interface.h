#pragma once

#include "core/call.h"

bool py_read_interface(py_call *call, py_array *slot, PyObject *value, PyObject *interface);
