#pragma once

#include "core/base.h"

extern PyTypeObject py_buffer_type;

/* Takes over the reference to `buffer`, even if it fails. */
PyObject *py_wrap_buffer(cupact_buffer *buffer, cupact_type type);
