/* A reader fills in the array and gives it an owner, or refuses it. */
#pragma once

#include "core/call.h"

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

bool py_refuse_array(py_call *call, py_array *slot, PyObject *value, const char *why);
/* Strides count elements in the first, and bytes in the other two. NULL or None means row-major. */
void py_set_layout(py_array *slot, size_t element_bytes, int dimensions, const int64_t *shape,
                   const int64_t *strides);
void py_set_byte_layout(py_array *slot, int64_t element_bytes, int dimensions, const int64_t *shape,
                        const int64_t *strides);
bool py_read_layout(py_array *slot, int64_t element_bytes, PyObject *shape, PyObject *strides);
/* Asks the driver about host memory, since libraries do not say whether theirs is pinned. */
bool py_find_pinned(cupact_array *array);
