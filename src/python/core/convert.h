#pragma once

#include "core/base.h"

/* Converters for "O&". */
int py_to_device(PyObject *value, void *device);
int py_to_address(PyObject *value, void *address);
int py_to_type(PyObject *value, void *type);

bool py_to_unsigned(PyObject *value, const char *what, uint64_t least, uint64_t most,
                    uint64_t *number);
bool py_integer_attribute(PyObject *object, PyObject *name, int64_t *number);
bool py_address_attribute(PyObject *object, PyObject *name, void **address);
/* Whether the name of the object's type, or of one of its bases, starts with `prefix`. */
bool py_is_from(PyObject *object, const char *prefix);
/* By NumPy's letter for a kind of number. */
cupact_type py_type_of_kind(int kind, size_t bytes);
int py_kind_of_type(cupact_type type);
/* NumPy's letter for a format of the struct module; 'p' for a pointer and 'V' for a struct. */
int py_kind_of_format(const char *format, Py_ssize_t bytes);
/* The types that NumPy lacks, by their scalar class; CUPACT_OPAQUE for any other. */
cupact_type py_type_of_class(const PyTypeObject *scalar);
