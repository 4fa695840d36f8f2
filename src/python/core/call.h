/* One call's arguments on their way to the runtime. It lives on the caller's stack, so a
 * conversion that launches does not disturb it (PACK-2). */
#pragma once

#include "core/stream_name.h"

/* Another library's array, or a Buffer with options. */
typedef struct py_array {
    cupact_array array;
    cupact_arg *arg;
    struct py_array *next;
    PyObject *value;
    const struct py_framework *framework; /* May be NULL. */
    cupact_owner temporary;               /* Released as the call ends, like the next two. */
    PyObject *storage, *note;             /* A PyTorch tensor's. */
    py_stream_name producer; /* The stream that its library is using; no handle if unknown. */
    const void *library; /* Stands for that library, if its stream is the same for all arrays. */
    /* If its elements are dense but not in row-major order, a hash of their order. Otherwise 0. */
    uint64_t permutation;
    size_t position;
    Py_ssize_t references_before; /* To the value, before its export. */
    bool borrowed;
    bool is_padded;         /* Each element of less than a byte has a whole one. */
    bool is_extra;          /* It came in keeping(). */
    bool is_deferred;       /* Its framework keeps it once the GIL has been released. */
    bool is_waiting;        /* To be exported through __dlpack__ once the stream is known. */
    bool takes_stream;      /* Its __dlpack__ can order a stream. */
    bool needs_real_stream; /* Its __dlpack__ cannot be told to order nothing. */
} py_array;

typedef enum py_protocol {
    PROTOCOL_NONE,
    PROTOCOL_BUFFER,
    PROTOCOL_FRAMEWORK,
    PROTOCOL_TABLE,
    PROTOCOL_DLPACK,
    PROTOCOL_NUMPY /* DLPack, unless it is a single value. */
} py_protocol;

/* How the instances of one type are read. */
typedef struct py_reader {
    PyTypeObject *type;
    py_protocol protocol;
    const struct py_framework *framework;
    const struct dl_exchange_table *table;
} py_reader;

/* A Stream that must wait for the call's work. */
typedef struct py_follower {
    struct py_follower *next;
    PyObject *stream;
} py_follower;

#define CAPTURE_NOT_ASKED UINT64_MAX

typedef struct py_call {
    py_reader reader; /* The latest, since a call's arrays are mostly of one type. */
    cupact_arg *args; /* Of its latest work. */
    size_t count, extra_count;
    py_array *arrays;
    py_array **last;
    py_array **unexported; /* The first array of its latest work. */
    int device;            /* Of its event or executable, or CUPACT_CURRENT_DEVICE. */
    bool shares_memory;    /* A framework may have work on something that it uses. */
    bool has_deferred;
    cupact_stream *stream;
    uint64_t capture; /* The number of the stream's capture, or 0. */
    cupact_stream *own_capture;
    PyObject *held; /* It keeps `stream`. */
    py_follower *followers;
    cupact_kernel *kernel; /* For messages; may be NULL. */
    char *free;
    size_t room;
    void *blocks; /* Memory beyond `space`, as a list. */
    alignas(max_align_t) char space[4096];
} py_call;

static inline void py_call_begin(py_call *call) {
    call->arrays = nullptr;
    call->last = call->unexported = &call->arrays;
    call->count = call->extra_count = 0;
    call->device = CUPACT_CURRENT_DEVICE;
    call->shares_memory = call->has_deferred = false;
    call->stream = call->own_capture = nullptr;
    call->capture = CAPTURE_NOT_ASKED;
    call->followers = nullptr;
    call->held = nullptr;
    call->reader.type = nullptr;
    call->kernel = nullptr;
    call->free = call->space;
    call->room = sizeof call->space;
    call->blocks = nullptr;
}

/* Memory that lasts until the call ends. */
void *py_call_take(py_call *call, size_t bytes);
/* `accepted` tells whether the runtime took the owners. False if it did not, or after an error. */
bool py_call_end(py_call *call, bool accepted);

static inline PyObject *py_call_result(py_call *call, bool accepted) {
    return py_call_end(call, accepted) ? Py_NewRef(Py_None) : nullptr;
}

/* Makes the argument one that the runtime refuses, naming its parameter. */
bool py_refuse(py_call *call, cupact_arg *arg, PyObject *value, const char *why);

/* Sets `capture`, once the stream is chosen. It needs no GIL. */
static inline cupact_status py_call_find_capture(py_call *call) {
    if (call->capture == CAPTURE_NOT_ASKED && cupact_stream_handle(call->stream) == LEGACY_STREAM)
        call->capture = 0;
    return call->capture == CAPTURE_NOT_ASKED
               ? cupact_stream_capture_id(call->stream, &call->capture)
               : CUPACT_OK;
}
