#pragma once

#include "core/base.h"

/* A new reference to `object`, or no owner for NULL and None. */
cupact_owner py_owner(PyObject *object);
/* Whether it has more references than these. It only reads, and needs no GIL. */
bool py_is_held(const PyObject *object, size_t references);
/* The object, borrowed, if the owner is a plain reference to one. Otherwise NULL. */
PyObject *py_owned_object(cupact_owner owner);
/* An owner whose data is a tuple of `first` and the rest. */
bool py_tuple_owner(PyObject *first, PyObject *const *rest, size_t count, cupact_owner *owner);
/* Releases an owner that the runtime did not take. A pending exception is kept. */
void py_disown(cupact_owner owner);
/* Like py_ok(), for a call that was offered `owner`. */
bool py_taken(cupact_status status, cupact_owner owner);
