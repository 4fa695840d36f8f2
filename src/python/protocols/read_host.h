#pragma once

#include "core/call.h"

bool py_read_host_memory(py_array *slot, PyObject *value);
