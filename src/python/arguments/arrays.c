/* Finds the protocol that an array speaks. Nothing about a type outlasts the call (PACK-1). */
#include "arguments/arrays.h"

#include "arguments/passed.h"
#include "core/convert.h"
#include "core/wrappers.h"
#include "frameworks/table.h"
#include "protocols/read_dlpack.h"
#include "protocols/read_host.h"
#include "protocols/read_interface.h"

static py_array *add_slot(py_call *call, PyObject *value, cupact_arg *arg, size_t position) {
    py_array *slot = py_call_take(call, sizeof *slot);
    if (!slot)
        return nullptr;
    *slot = (py_array){.arg = arg, .value = value, .position = position};
    arg->kind = CUPACT_ARG_ARRAY;
    arg->as.array = &slot->array;
    *call->last = slot;
    call->last = &slot->next;
    return slot;
}

static void read_buffer(py_array *slot, const py_buffer *buffer) {
    bool strided = slot->array.strided;
    slot->array = buffer->array;
    slot->array.strided |= strided;
    if (slot->borrowed && !cupact_is_closed(buffer->object.handle))
        slot->array.buffer = nullptr;
}

static py_reader find_reader(PyObject *value) {
    py_reader reader = {.type = Py_TYPE(value)};
    if (reader.type == py_classes.buffer)
        reader.protocol = PROTOCOL_BUFFER;
    else if ((reader.framework = py_framework_of(value)))
        reader.protocol = PROTOCOL_FRAMEWORK;
    else if (py_is_from(value, "numpy."))
        reader.protocol = PROTOCOL_NUMPY;
    else if ((reader.table = py_exchange_table(reader.type)))
        reader.protocol = PROTOCOL_TABLE;
    else if (py_has_dlpack(reader.type))
        reader.protocol = PROTOCOL_DLPACK;
    return reader;
}

static bool has_dimensions(PyObject *value) {
    int64_t dimensions = 0;
    if (!py_integer_attribute(value, py_names.ndim, &dimensions))
        PyErr_Clear();
    return dimensions > 0;
}

static int convert_array(py_call *call, const py_passed *passed, cupact_arg *arg, size_t position,
                         bool is_extra) {
    PyObject *value = passed->array, *interface = nullptr;
    if (call->reader.type != Py_TYPE(value))
        call->reader = find_reader(value);
    py_protocol protocol = call->reader.protocol;
    if (protocol == PROTOCOL_NUMPY && !(has_dimensions(value) && py_has_dlpack(Py_TYPE(value))))
        return 0;
    if (protocol == PROTOCOL_NONE) {
        int found = PyObject_GetOptionalAttr(value, py_names.__cuda_array_interface__, &interface);
        if (found <= 0)
            return found;
    }
    py_array *slot = add_slot(call, value, arg, position);
    bool read = slot != nullptr;
    if (slot) {
        slot->borrowed = passed->borrowed;
        slot->array.strided = passed->strided;
        slot->is_extra = is_extra;
        slot->framework = call->reader.framework;
        if (slot->framework)
            read = slot->framework->read(call, slot, value);
        else if (protocol == PROTOCOL_TABLE)
            read = py_read_exchange_table(call, slot, value, call->reader.table);
        else if (protocol == PROTOCOL_BUFFER)
            read_buffer(slot, (py_buffer *)value);
        else if (interface)
            read = py_read_interface(call, slot, value, interface);
        else
            read = py_prepare_dlpack(slot, value);
    }
    Py_XDECREF(interface);
    return read ? 1 : -1;
}

static int unwrap(py_call *call, PyObject *value, cupact_arg *arg, size_t position, bool is_extra) {
    bool is_wrapped = Py_IS_TYPE(value, &py_passed_type) && !((py_passed *)value)->extras;
    py_passed plain = {.array = value};
    const py_passed *passed = is_wrapped ? (py_passed *)value : &plain;
    int found = convert_array(call, passed, arg, position, is_extra);
    if (found || !is_wrapped || is_extra)
        return found;
    return py_refuse(call, arg, passed->array, "in borrowed() or strided(), not an array") ? 1 : -1;
}

int py_convert_array(py_call *call, PyObject *value, cupact_arg *arg, size_t position) {
    return unwrap(call, value, arg, position, false);
}

bool py_convert_extra(py_call *call, PyObject *value, cupact_arg *arg, size_t position) {
    int found = unwrap(call, value, arg, position, true);
    if (found == 0)
        PyErr_Format(PyExc_TypeError, "keeping() keeps arrays, not %s", Py_TYPE(value)->tp_name);
    arg->kind = CUPACT_ARG_KEPT;
    return found > 0;
}

static bool convert_memory(py_call *call, PyObject *value, cupact_arg *arg, size_t position) {
    if (Py_IS_TYPE(value, py_classes.buffer)) {
        *arg = cupact_arg_array(&((py_buffer *)value)->array);
        return true;
    }
    int found = py_is_from(value, "numpy.") ? 0 : py_convert_array(call, value, arg, position);
    if (found)
        return found > 0;
    if (!PyObject_CheckBuffer(value))
        return py_refuse(call, arg, value, "");
    py_array *slot = add_slot(call, value, arg, position);
    return slot && py_read_host_memory(slot, value);
}

bool py_convert_memory(py_call *call, PyObject *const *values, size_t count) {
    cupact_arg *args = call->args = py_call_take(call, count * sizeof *args);
    call->count = count;
    for (size_t i = 0; args && i < count; i++)
        if (!convert_memory(call, values[i], &args[i], i))
            return false;
    return args != nullptr;
}

const cupact_array *py_memory_of(const cupact_arg *arg, const char *role) {
    if (arg->kind == CUPACT_ARG_ARRAY)
        return arg->as.array;
    PyErr_Format(PyExc_TypeError, "%s must be an array, not %s", role, arg->as.description);
    return nullptr;
}
