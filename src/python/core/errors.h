#pragma once

#include "core/base.h"

bool py_errors_create(void);
bool py_errors_add(PyObject *module);
PyObject *py_error_class(cupact_status status);
/* The exception for this thread's latest failure. */
PyObject *py_exception(cupact_status status);
[[gnu::cold, gnu::noinline]] void py_raise(cupact_status status);
/* For what the runtime does not check itself, such as handing out an address (OBJ-6). */
bool py_is_open(PyObject *object);

static inline bool py_ok(cupact_status status) {
    if (status != CUPACT_OK)
        py_raise(status);
    return status == CUPACT_OK;
}

static inline PyObject *py_none(cupact_status status) {
    return py_ok(status) ? Py_NewRef(Py_None) : nullptr;
}
