#pragma once

#include "core/call.h"

/* Works for graph nodes, whose owners all go to the runtime or all come back. */
typedef struct py_works {
    py_call call;
    cupact_work *works;
    cupact_node *nodes;
    size_t count;
} py_works;

bool py_works_begin(py_works *batch, size_t capacity);
/* Appends `what` called with `args`, which must last until the end. `node` may be NULL. */
bool py_works_add(py_works *batch, PyObject *node, PyObject *what, PyObject *const *args,
                  size_t count);
/* The same for a node, a work and its arguments in a row. */
bool py_works_add_edit(py_works *batch, PyObject *const *items, Py_ssize_t count);
PyObject *py_works_end(py_works *batch, bool accepted);
int py_to_node(PyObject *value, void *node);
