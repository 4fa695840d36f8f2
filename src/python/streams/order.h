/* What follows the conversion of a call's arguments. */
#pragma once

#include "core/call.h"

/* Sets the call's stream, and orders it with the frameworks' streams. `named` may be NULL. */
bool py_call_choose_stream(py_call *call, cupact_stream *named);
/* It must follow if the call then `has_deferred`. If it sets `detached`, it has left the GIL
 * released, so that a launch need not release it again. */
bool py_call_keep_deferred(py_call *call, PyThreadState **detached);
/* Both of those, for any kind of stream, None or NULL. */
bool py_call_on(py_call *call, PyObject *named);
/* For arrays that are used later, as in a graph. */
bool py_call_without_stream(py_call *call);
