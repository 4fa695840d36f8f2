/* The layouts of the objects that wrap the runtime's. */
#pragma once

#include "core/base.h"

/* It keeps its reference until it is deallocated, so that close() may race with any use. */
typedef struct py_object {
    PyObject_HEAD void *handle;
    PyObject *weak_references;
    PyObject *links; /* For cycles.c: a dictionary by node, or NULL. */
} py_object;

static inline void *py_handle(PyObject *object) {
    return ((py_object *)object)->handle;
}

typedef struct py_buffer {
    py_object object;
    cupact_array array;
    /* For __cuda_array_interface__: a capsule for each importing stream. */
    _Atomic(PyObject *) loans;
} py_buffer;

/* A Stream. One that cupact has made is in a list. */
typedef struct py_own_stream {
    py_object object;
    struct py_own_stream *next, **link;
} py_own_stream;

typedef struct py_graph {
    py_object object;
    /* While it is in capture.c's list: */
    struct py_graph *older;
    cupact_stream *stream;
    uint64_t thread;
    PyObject *joined; /* The frameworks' side of the capture, or NULL. */
} py_graph;
