#pragma once

#include "core/stream_name.h"

/* The device is CUPACT_CURRENT_DEVICE if the object does not tell. */
bool py_name_foreign_stream(PyObject *object, py_stream_name *name);
/* A Stream for any kind of stream. */
PyObject *py_stream(PyObject *object);
