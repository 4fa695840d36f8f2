/* One call's arguments on their way to the runtime. It lives on the caller's stack, so a
 * conversion that launches does not disturb it (PACK-2). */
#pragma once

#include "module.h"

#include <stdalign.h>

/* Another library's array, or a Buffer with options. */
typedef struct py_array {
    cupact_array array;
    cupact_arg *arg;
    struct py_array *next;
    cupact_owner temporary;  /* Released as the call ends. */
    PyObject *waiting;       /* To be exported through __dlpack__ once the stream is known. */
    py_stream_name producer; /* The stream that its library is using; no handle if unknown. */
    const void *library; /* Stands for that library, if its stream is the same for all arrays. */
    size_t position;
    bool borrowed;
} py_array;

typedef enum py_protocol {
    PROTOCOL_NONE,
    PROTOCOL_BUFFER,
    PROTOCOL_TORCH,
    PROTOCOL_TABLE,
    PROTOCOL_CUPY,
    PROTOCOL_DLPACK,
    PROTOCOL_NUMPY /* DLPack, unless it is a single value. */
} py_protocol;

/* How the instances of one type are read. */
typedef struct py_reader {
    PyTypeObject *type;
    py_protocol protocol;
    const struct dl_exchange_table *table;
} py_reader;

typedef struct py_call {
    py_reader reader; /* The latest, since a call's arrays are mostly of one type. */
    py_array *arrays;
    py_array **last;
    py_array **unexported; /* No array before this one is waiting. */
    cupact_stream *stream;
    cupact_stream *retained;
    PyObject *held;        /* Like `retained`, it keeps `stream`. */
    cupact_kernel *kernel; /* For messages; may be NULL. */
    char *free;
    size_t room;
    void *blocks; /* Memory beyond `space`, as a list. */
    alignas(max_align_t) char space[4096];
} py_call;

/* ---- call.c ---- */

static inline void py_call_begin(py_call *call) {
    call->arrays = NULL;
    call->last = call->unexported = &call->arrays;
    call->stream = call->retained = NULL;
    call->held = NULL;
    call->reader.type = NULL;
    call->kernel = NULL;
    call->free = call->space;
    call->room = sizeof call->space;
    call->blocks = NULL;
}

/* Memory that lasts until the call ends. */
void *py_call_take(py_call *call, size_t bytes);
/* `accepted` tells whether the runtime took the owners, and is returned. */
bool py_call_end(py_call *call, bool accepted);

static inline PyObject *py_call_result(py_call *call, bool accepted) {
    return py_call_end(call, accepted) ? Py_NewRef(Py_None) : NULL;
}

/* Makes the argument one that the runtime refuses, naming its parameter. */
bool py_refuse(py_call *call, cupact_arg *arg, PyObject *value, const char *why);

/* ---- order.c: one of these follows the conversions ---- */

/* Sets the call's stream, ordered after the arrays' producers. `named` may be NULL. */
bool py_call_choose_stream(py_call *call, cupact_stream *named);
/* The same for any kind of stream, None or NULL. */
bool py_call_on(py_call *call, PyObject *named);
/* For arrays that are used later, as in a graph. */
bool py_call_without_stream(py_call *call);

/* ---- values.c ---- */

cupact_arg *py_convert_all(py_call *call, PyObject *const *values, size_t count);

/* ---- arrays.c ---- */

/* 1 if the value is an array, which `arg` now describes or refuses; 0 if not; -1 for an error. */
int py_convert_array(py_call *call, PyObject *value, cupact_arg *arg, size_t position);
/* For copy, fill and adopt, which also take host memory. It is complete after the stream step. */
cupact_arg *py_convert_memory(py_call *call, PyObject *value, size_t position);
/* The array of such an argument; `role` is for the message if it has none. */
const cupact_array *py_memory_of(const cupact_arg *arg, const char *role);

/* ---- The protocols. Each fills in the array and gives it an owner, or refuses its arg. ---- */

/* Hands the owner to the runtime, unless the array is borrowed. */
void py_keep(py_array *slot, cupact_owner owner);
/* Takes the producer from the call's first array, if that is of the same library and device. */
static inline bool py_shares_producer(const py_call *call, py_array *slot, const void *library) {
    const py_array *first = call->arrays;
    bool shares = first->library == library && first->producer.device == slot->array.device;
    if (shares)
        slot->producer = first->producer;
    slot->library = library;
    return shares;
}
/* The type's table, if it has one that we can read. NULL is not an error. */
const struct dl_exchange_table *py_exchange_table(PyTypeObject *type);
bool py_read_exchange_table(py_call *call, py_array *slot, PyObject *value, py_reader reader);
/* `consumer` is the stream that must wait for the array, or NULL. */
bool py_read_dlpack(py_call *call, py_array *slot, PyObject *value, void *consumer);
bool py_read_cupy(const py_call *call, py_array *slot, PyObject *value);
bool py_read_interface(py_call *call, py_array *slot, PyObject *value, PyObject *interface);

/* ---- memory.c ---- */

/* These include the stream step: `stream` is None for none named, and NULL in a graph. */
bool py_describe_copy(py_call *call, PyObject *to, PyObject *from, PyObject *stream,
                      cupact_work *work);
bool py_describe_fill(py_call *call, PyObject *to, PyObject *value, PyObject *stream,
                      cupact_work *work);

/* ---- work.c ---- */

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
