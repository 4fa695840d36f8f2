/* The array protocols. Each reader fills in the array and gives it an owner, or refuses it. */
#pragma once

#include "call.h"

struct dl_exchange_table;
struct dl_tensor;

/* Hands the owner to the runtime, unless the array is borrowed. */
static inline void py_keep(py_array *slot, cupact_owner owner) {
    *(slot->borrowed ? &slot->temporary : &slot->array.owner) = owner;
}

/* Takes the producer from the call's first array, if that is of the same library and device. */
static inline bool py_shares_producer(const py_call *call, py_array *slot, const void *library) {
    const py_array *first = call->arrays;
    bool shares = first->library == library && first->producer.device == slot->array.device;
    if (shares)
        slot->producer = first->producer;
    slot->library = library;
    return shares;
}

static inline bool py_is_refused(const py_array *slot) {
    return slot->arg->kind == CUPACT_ARG_UNUSABLE;
}

/* ---- read.c ---- */

bool py_refuse_array(py_call *call, py_array *slot, PyObject *value, const char *why);
/* Strides count elements in the first, and bytes in the other two. NULL or None means row-major. */
void py_set_layout(py_array *slot, size_t element_bytes, int dimensions, const int64_t *shape,
                   const int64_t *strides);
void py_set_byte_layout(py_array *slot, int64_t element_bytes, int dimensions, const int64_t *shape,
                        const int64_t *strides);
bool py_read_layout(py_array *slot, int64_t element_bytes, PyObject *shape, PyObject *strides);
/* Asks the driver about host memory, since libraries do not say whether theirs is pinned. */
bool py_find_pinned(cupact_array *array);

/* ---- read_dlpack.c ---- */

bool py_has_dlpack(PyTypeObject *type);
/* The type's table, if it has one that we can read. NULL is not an error. */
const struct dl_exchange_table *py_exchange_table(PyTypeObject *type);
bool py_read_exchange_table(py_call *call, py_array *slot, PyObject *value,
                            const struct dl_exchange_table *table);
/* Sets the array's producer from its library's table. */
bool py_read_table_stream(py_array *slot, const struct dl_exchange_table *table);
/* __dlpack__ wants to know the stream. This finds only the device, and leaves the array waiting. */
bool py_prepare_dlpack(py_array *slot, PyObject *value);
/* `consumer` is the stream that must wait for the array, or NULL. */
bool py_read_dlpack(py_call *call, py_array *slot, void *consumer);
bool py_read_capsule(py_call *call, py_array *slot, PyObject *value, PyObject *capsule);
bool py_describe_tensor(py_call *call, py_array *slot, PyObject *value,
                        const struct dl_tensor *tensor);
/* Turns a library's refusal to export into ours, which names the parameter. */
bool py_refuse_export(py_call *call, py_array *slot, PyObject *value, PyObject *expected);
/* For the runtime's owner hooks: what tells whether an exported array is still held, or NULL. */
const void *py_exported_object(cupact_owner owner);

/* ---- read_interface.c, read_host.c ---- */

bool py_read_interface(py_call *call, py_array *slot, PyObject *value, PyObject *interface);
bool py_read_host_memory(py_array *slot, PyObject *value);
