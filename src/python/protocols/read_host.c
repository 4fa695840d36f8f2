/* Host memory that comes through Python's buffer protocol. */
#include "protocols/read_host.h"

#include "core/convert.h"
#include "core/owner.h"
#include "protocols/read.h"

/* Bytes and structs are raw memory. Only NumPy means a number by a byte. */
static cupact_type type_of(PyObject *value, const Py_buffer *view) {
    const char *format = view->format + strspn(view->format, "@=<");
    int kind = py_kind_of_format(format, view->itemsize);
    if (kind == 'V' || kind == 'p' || strpbrk(format, "cs") ||
        (format[0] == 'B' && !py_is_from(value, "numpy.")))
        return CUPACT_UNTYPED;
    return py_type_of_kind(kind, (size_t)view->itemsize);
}

bool py_read_host_memory(py_array *slot, PyObject *value) {
    PyObject *memory = PyMemoryView_FromObject(value);
    if (!memory)
        return false;
    const Py_buffer *view = PyMemoryView_GET_BUFFER(memory);
    cupact_array *array = &slot->array;
    array->address = view->buf;
    array->memory = CUPACT_MEMORY_PAGEABLE;
    array->read_only = view->readonly;
    array->type = type_of(value, view);
    py_set_byte_layout(slot, view->itemsize, view->ndim, view->shape, view->strides);
    array->has_gaps |= view->suboffsets != nullptr;
    bool read = PyBytes_Check(value) || py_find_pinned(array);
    /* Work on pageable memory is finished when its call returns. */
    slot->borrowed |= array->memory == CUPACT_MEMORY_PAGEABLE;
    py_keep(slot, py_owner(memory));
    Py_DECREF(memory);
    return read;
}
