#pragma once

#include "core/base.h"

bool py_cycles_prepare(void);
int py_traverse_wrapper(PyObject *self, visitproc visit, void *arg);
int py_clear_wrapper(PyObject *self);
void py_unlink_wrapper(PyObject *self);
/* These cannot fail, and must not be called with an exception set. One of the last two follows each
 * call that gives nodes other work or ends them. NULL means all nodes. */
void py_link_wrapper(PyObject *self);
void py_link_nodes(PyObject *self, const cupact_node *nodes, size_t count);
void py_unlink_nodes(PyObject *self, const cupact_node *nodes, size_t count);
