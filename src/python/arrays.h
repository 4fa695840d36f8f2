/* From Python values to the runtime's arguments, and the stream that they go to. */
#pragma once

#include "call.h"

/* ---- arrays.c ---- */

/* 1 if the value is an array, which `arg` now describes or refuses; 0 if not; -1 for an error. */
int py_convert_array(py_call *call, PyObject *value, cupact_arg *arg, size_t position);
/* For an array of keeping(). */
bool py_convert_extra(py_call *call, PyObject *value, cupact_arg *arg, size_t position);
/* For copy, fill and adopt, which also take host memory. It sets the call's arguments, which are
 * complete after the stream step. */
bool py_convert_memory(py_call *call, PyObject *const *values, size_t count);
/* The array of such an argument; `role` is for the message if it has none. */
const cupact_array *py_memory_of(const cupact_arg *arg, const char *role);

/* ---- values.c ---- */

/* Sets the call's arguments. */
bool py_convert_all(py_call *call, PyObject *const *values, size_t count);
bool py_convert_number(py_call *call, PyObject *value, cupact_arg *arg);

/* ---- order.c: one of the first three follows the conversions ---- */

/* Sets the call's stream, and orders it with the frameworks' streams. `named` may be NULL. */
bool py_call_choose_stream(py_call *call, cupact_stream *named);
/* The same for any kind of stream, None or NULL. */
bool py_call_on(py_call *call, PyObject *named);
/* For arrays that are used later, as in a graph. */
bool py_call_without_stream(py_call *call);
/* Set once any graph may use memory that a framework works on. */
extern atomic_bool py_graphs_share_memory;
/* Notes that a framework may work on the buffer's memory. */
void py_share_buffer(cupact_buffer *buffer);
