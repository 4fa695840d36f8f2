#pragma once

#include "core/call.h"
#include "protocols/dlpack.h"

bool py_has_dlpack(PyTypeObject *type);
/* The type's table, if it has one that we can read. NULL is not an error. */
const dl_exchange_table *py_exchange_table(PyTypeObject *type);
bool py_read_exchange_table(py_call *call, py_array *slot, PyObject *value,
                            const dl_exchange_table *table);
/* Sets the array's producer from its library's table. */
bool py_read_table_stream(py_array *slot, const dl_exchange_table *table);
/* __dlpack__ wants to know the stream. This finds only the device, and leaves the array waiting. */
bool py_prepare_dlpack(py_array *slot, PyObject *value);
/* `consumer` is the stream that must wait for the array, or NULL. */
bool py_read_dlpack(py_call *call, py_array *slot, void *consumer);
bool py_read_capsule(py_call *call, py_array *slot, PyObject *value, PyObject *capsule);
bool py_describe_tensor(py_call *call, py_array *slot, PyObject *value, const dl_tensor *tensor);
/* Turns a library's refusal to export into ours, which names the parameter. */
bool py_refuse_export(py_call *call, py_array *slot, PyObject *value, PyObject *expected);
/* For the runtime's owner hooks: what tells whether an exported array is still held, or NULL. */
const void *py_exported_object(cupact_owner owner);
