/* Finds the protocol that an array speaks. Nothing about a type outlasts the call (PACK-1). */
#include "call.h"

static py_array *add_slot(py_call *call, cupact_arg *arg, size_t position) {
    py_array *slot = py_call_take(call, sizeof *slot);
    if (!slot)
        return NULL;
    *slot = (py_array){.arg = arg, .position = position};
    arg->kind = CUPACT_ARG_ARRAY;
    arg->as.array = &slot->array;
    *call->last = slot;
    call->last = &slot->next;
    return slot;
}

void py_keep(py_array *slot, cupact_owner owner) {
    *(slot->borrowed ? &slot->temporary : &slot->array.owner) = owner;
}

static void read_buffer(py_array *slot, const py_buffer *buffer) {
    bool strided = slot->array.strided;
    slot->array = buffer->array;
    slot->array.strided |= strided;
    if (slot->borrowed && !cupact_is_closed(buffer->object.handle))
        slot->array.buffer = NULL;
}

static bool read_host_memory(py_array *slot, PyObject *value) {
    PyObject *memory = PyMemoryView_FromObject(value);
    if (!memory)
        return false;
    const Py_buffer *view = PyMemoryView_GET_BUFFER(memory);
    slot->array = cupact_host_array(view->buf, (size_t)view->len);
    slot->array.read_only = view->readonly;
    slot->array.has_gaps = !PyBuffer_IsContiguous(view, 'A');
    /* Work on pageable memory is finished when its call returns. */
    slot->temporary = py_owner(memory);
    Py_DECREF(memory);
    return true;
}

static bool has_dlpack(PyTypeObject *type) {
    PyObject *method = _PyType_LookupRef(type, py_names.__dlpack__);
    Py_XDECREF(method);
    return method != NULL;
}

static py_reader find_reader(PyObject *value) {
    py_reader reader = {Py_TYPE(value), PROTOCOL_NONE, py_exchange_table(Py_TYPE(value))};
    if (reader.type == &py_buffer_type)
        reader.protocol = PROTOCOL_BUFFER;
    else if (py_is_from(value, "numpy."))
        reader.protocol = PROTOCOL_NUMPY;
    else if (reader.table)
        reader.protocol =
            py_is_from(value, "torch._C.TensorBase") ? PROTOCOL_TORCH : PROTOCOL_TABLE;
    else if (py_is_from(value, "cupy._core.core._ndarray_base"))
        reader.protocol = PROTOCOL_CUPY;
    else if (has_dlpack(reader.type))
        reader.protocol = PROTOCOL_DLPACK;
    return reader;
}

static bool has_dimensions(PyObject *value) {
    int64_t dimensions = 0;
    if (!py_integer_attribute(value, py_names.ndim, &dimensions))
        PyErr_Clear();
    return dimensions > 0;
}

static int convert_array(py_call *call, const py_passed *passed, cupact_arg *arg, size_t position) {
    PyObject *value = passed->array, *interface = NULL;
    if (call->reader.type != Py_TYPE(value))
        call->reader = find_reader(value);
    py_protocol protocol = call->reader.protocol;
    if (protocol == PROTOCOL_NUMPY && !(has_dimensions(value) && has_dlpack(Py_TYPE(value))))
        return 0;
    if (protocol == PROTOCOL_NONE) {
        int found = PyObject_GetOptionalAttr(value, py_names.__cuda_array_interface__, &interface);
        if (found <= 0)
            return found;
    }
    py_array *slot = add_slot(call, arg, position);
    bool read = slot != NULL;
    if (slot) {
        slot->borrowed = passed->borrowed;
        slot->array.strided = passed->strided;
        if (protocol == PROTOCOL_TORCH || protocol == PROTOCOL_TABLE)
            read = py_read_exchange_table(call, slot, value, call->reader);
        else if (protocol == PROTOCOL_CUPY)
            read = py_read_cupy(call, slot, value);
        else if (protocol == PROTOCOL_BUFFER)
            read_buffer(slot, (py_buffer *)value);
        else if (interface)
            read = py_read_interface(call, slot, value, interface);
        else
            slot->waiting = value;
    }
    Py_XDECREF(interface);
    return read ? 1 : -1;
}

int py_convert_array(py_call *call, PyObject *value, cupact_arg *arg, size_t position) {
    if (!Py_IS_TYPE(value, &py_passed_type))
        return convert_array(call, &(py_passed){.array = value}, arg, position);
    const py_passed *passed = (py_passed *)value;
    int found = convert_array(call, passed, arg, position);
    if (found)
        return found;
    return py_refuse(call, arg, passed->array, "in borrowed() or strided(), not an array") ? 1 : -1;
}

cupact_arg *py_convert_memory(py_call *call, PyObject *value, size_t position) {
    cupact_arg *arg = py_call_take(call, sizeof *arg);
    if (!arg)
        return NULL;
    int found = py_is_from(value, "numpy.") ? 0 : py_convert_array(call, value, arg, position);
    if (found)
        return found > 0 ? arg : NULL;
    if (!PyObject_CheckBuffer(value))
        return py_refuse(call, arg, value, "") ? arg : NULL;
    py_array *slot = add_slot(call, arg, position);
    return slot && read_host_memory(slot, value) ? arg : NULL;
}

const cupact_array *py_memory_of(const cupact_arg *arg, const char *role) {
    if (arg->kind == CUPACT_ARG_ARRAY)
        return arg->as.array;
    PyErr_Format(PyExc_TypeError, "%s must be an array, not %s", role, arg->as.description);
    return NULL;
}
