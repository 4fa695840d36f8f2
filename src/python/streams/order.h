/* One of these follows the conversion of a call's arguments. */
#pragma once

#include "core/call.h"

/* Sets the call's stream, and orders it with the frameworks' streams. `named` may be NULL. */
bool py_call_choose_stream(py_call *call, cupact_stream *named);
/* The same for any kind of stream, None or NULL. */
bool py_call_on(py_call *call, PyObject *named);
/* For arrays that are used later, as in a graph. */
bool py_call_without_stream(py_call *call);
