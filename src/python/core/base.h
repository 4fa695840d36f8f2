/* What the module's files share. A function that returns false or NULL has set an exception.
 * The runtime is called with the GIL held, and releases it itself around the driver. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "docstrings.h"

#include <cupact.h>
#include <stdatomic.h>

#if PY_VERSION_HEX < 0x030D0000
#define PyObject_GetOptionalAttr _PyObject_LookupAttr
#define PyThreadState_GetUnchecked _PyThreadState_UncheckedGet
#define Py_IsFinalizing _Py_IsFinalizing
#define _PyType_LookupRef(type, name) Py_XNewRef(_PyType_Lookup(type, name))
#endif

/* The docstrings come from the stub, cupact/_native.pyi. A function's class is `cupact`. */
#define METHOD(class, name, function, flags)                                                       \
    {#name, (PyCFunction)(void (*)(void))(function), flags, DOC_##class##_##name}
#define GETTER(class, name, function) {#name, function, nullptr, DOC_##class##_##name, nullptr}
#define KEYWORDS(...) ((char *[]){__VA_ARGS__, nullptr})
#define WITH_KEYWORDS (METH_VARARGS | METH_KEYWORDS)
#define TYPE_HEAD .ob_base = {PyObject_HEAD_INIT(nullptr) 0}

#define NAMES(X)                                                                                   \
    X(__cuda_array_interface__)                                                                    \
    X(__cuda_stream__)                                                                             \
    X(__dlpack__)                                                                                  \
    X(__dlpack_c_exchange_api__)                                                                   \
    X(__dlpack_device__)                                                                           \
    X(__name__)                                                                                    \
    X(_c_contiguous)                                                                               \
    X(_cupact_note)                                                                                \
    X(cuda_stream)                                                                                 \
    X(cupy)                                                                                        \
    X(data)                                                                                        \
    X(data_ptr)                                                                                    \
    X(device_id)                                                                                   \
    X(device_index)                                                                                \
    X(dtype)                                                                                       \
    X(export)                                                                                      \
    X(is_conj)                                                                                     \
    X(is_in_use)                                                                                   \
    X(is_neg)                                                                                      \
    X(itemsize)                                                                                    \
    X(launch_host_func)                                                                            \
    X(mask)                                                                                        \
    X(mem)                                                                                         \
    X(ndim)                                                                                        \
    X(num)                                                                                         \
    X(num_arguments)                                                                               \
    X(ptr)                                                                                         \
    X(record_stream)                                                                               \
    X(resizable)                                                                                   \
    X(shape)                                                                                       \
    X(size)                                                                                        \
    X(stream)                                                                                      \
    X(streams)                                                                                     \
    X(strides)                                                                                     \
    X(torch)                                                                                       \
    X(type)                                                                                        \
    X(typestr)                                                                                     \
    X(untyped_storage)

/* Made at import and never changed (PACK-1). */
extern struct py_names {
#define DECLARE(name) PyObject *name;
    NAMES(DECLARE)
#undef DECLARE
} py_names;
extern PyObject *py_modules; /* sys.modules */

/* The classes that lower layers must recognize. Import sets them, and they never change. */
extern struct py_classes {
    PyTypeObject *buffer, *executable, *graph, *stream;
} py_classes;

bool py_names_create(void);
