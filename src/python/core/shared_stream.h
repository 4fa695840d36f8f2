#pragma once

#include "core/stream_name.h"
#include "core/wrappers.h"

bool py_shared_streams_create(void);
/* The one Stream that stands for another library's. */
PyObject *py_shared_stream(py_stream_name name);
/* Its runtime object, mostly without a search. If it sets `held`, that keeps the stream. */
cupact_stream *py_stream_named(py_stream_name name, PyObject **held);
/* The same for a device's legacy stream, which lasts for good. */
cupact_stream *py_legacy_stream(int device);
void py_list_own_stream(py_own_stream *stream);
void py_unlist_own_stream(py_own_stream *stream);
/* If the handle is that of a stream of cupact's, keeps it valid for good. */
bool py_preserve_stream(void *handle);
