#pragma once

#include "core/base.h"

extern PyTypeObject py_object_type;

#define OBJECT_TYPE(name, layout)                                                                  \
    TYPE_HEAD, .tp_name = "cupact." #name, .tp_basicsize = sizeof(layout),                         \
        .tp_flags = Py_TPFLAGS_DEFAULT, .tp_base = &py_object_type, .tp_doc = DOC_##name

/* Takes over the reference to `handle`, even if it fails. */
PyObject *py_wrap(PyTypeObject *type, void *handle);
PyObject *py_self(PyObject *self, PyObject *Py_UNUSED(args));
/* The methods of a class that has nothing to copy. */
#define SHARED_BY_COPIES(class)                                                                    \
    METHOD(class, __copy__, py_self, METH_NOARGS), METHOD(class, __deepcopy__, py_self, METH_O)
/* "<cupact.Type details>", with a mark if it is closed. */
PyObject *py_repr(PyObject *self, const char *format, ...);
