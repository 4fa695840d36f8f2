/* The libraries that cupact lives beside. Each has a C file for what a launch needs, and a Python
 * helper for the rest. None is ever imported: it counts once the program has loaded it. */
#pragma once

#include "core/call.h"
#include "core/stream_name.h"

/* Where CuPy's objects have their fields, in bytes. */
typedef struct py_field_places {
    int size, is_row_major, dtype, pointer; /* In an array. */
    int address, device, allocation;        /* In its pointer. */
    int allocation_bytes;
    int type_number; /* In a dtype. */
} py_field_places;

/* A framework's module with what its helper found there. It lasts for good. */
typedef struct py_loaded {
    PyObject *module;
    PyObject *helper;
    PyObject *array_type;
    PyObject *current_stream; /* Given a device, it returns a handle or an object with `ptr`. */
    const struct dl_exchange_table *table;
    /* The same in C, for devices from 0 up to the count. */
    intptr_t (*stream_of_device)(int device);
    int device_count;
    py_field_places places; /* All 0 if they are not known. */
    /* Optional. While this dictionary has False for that key, the framework is not in use. */
    PyObject *start_dictionary, *start_key;
    atomic_bool is_in_use;
} py_loaded;

typedef struct py_framework {
    PyObject **name; /* In sys.modules. NULL if it has no current stream, and so no helper. */
    bool (*has_array)(PyObject *value);
    /* Fills in the array and gives it an owner, or refuses it. */
    bool (*read)(py_call *call, py_array *slot, PyObject *value);
    /* Optional. Gives the array its owner once the call's stream is known, or known to be none. */
    bool (*keep)(py_call *call, py_array *slot);
    /* Runs without the GIL, for an array that `keep` has deferred. After false, `keep` is called
     * again. */
    bool (*keep_detached)(const py_array *slot, uint64_t capture);
    _Atomic(py_loaded *) loaded;
    /* Its entry in sys.modules, if a watcher keeps that up to date. It is only compared. */
    _Atomic(const PyObject *) module;
    atomic_bool is_watched;
} py_framework;

/* `*loaded` is NULL unless the program has imported the framework. */
bool py_framework_find(py_framework *framework, py_loaded **loaded);
/* The same, but NULL too until the framework has begun to use CUDA. */
bool py_framework_in_use(py_framework *framework, py_loaded **loaded);
bool py_framework_stream(const py_loaded *loaded, int device, py_stream_name *name);
