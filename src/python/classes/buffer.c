/* Buffer: a run of elements in device or pinned memory. */
#include "classes/buffer.h"

#include "arguments/arrays.h"
#include "classes/export.h"
#include "core/call.h"
#include "core/convert.h"
#include "core/errors.h"
#include "core/object.h"
#include "core/owner.h"
#include "core/wrappers.h"
#include "streams/order.h"
#include "streams/sharing.h"

static const cupact_array *array_of(PyObject *self) {
    return &((py_buffer *)self)->array;
}

PyObject *py_wrap_buffer(cupact_buffer *buffer, cupact_type type) {
    py_buffer *self = (py_buffer *)py_wrap(&py_buffer_type, buffer);
    if (!self)
        return nullptr;
    self->array = *cupact_buffer_array(buffer);
    self->array.type = type;
    if (self->array.bytes % cupact_type_size(type) == 0)
        return (PyObject *)self;
    PyErr_Format(PyExc_ValueError, "%zu bytes are not a whole number of %s elements",
                 self->array.bytes, cupact_type_name(type));
    Py_DECREF(self);
    return nullptr;
}

static bool to_bytes(PyObject *count, cupact_type type, size_t *bytes) {
    uint64_t number = 0;
    size_t size = cupact_type_size(type);
    bool valid = py_to_unsigned(count, "the count", 0, PY_SSIZE_T_MAX / size, &number);
    *bytes = number * size;
    return valid;
}

static cupact_memory memory_kind(bool pinned) {
    return pinned ? CUPACT_MEMORY_PINNED : CUPACT_MEMORY_DEVICE;
}

static PyObject *buffer_new(PyTypeObject *Py_UNUSED(class), PyObject *args, PyObject *keywords) {
    PyObject *count = nullptr;
    cupact_type type = CUPACT_UNTYPED;
    int device = CUPACT_CURRENT_DEVICE, pinned = false;
    size_t bytes = 0;
    cupact_buffer *buffer = nullptr;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O|O&$O&p:Buffer",
                                     KEYWORDS("count", "dtype", "device", "pinned"), &count,
                                     py_to_type, &type, py_to_device, &device, &pinned) ||
        !to_bytes(count, type, &bytes) ||
        !py_ok(cupact_buffer_create(device, memory_kind(pinned), bytes, &buffer)))
        return nullptr;
    return py_wrap_buffer(buffer, type);
}

static bool adopt_memory(py_call *call, PyObject *value, cupact_buffer **buffer) {
    const cupact_array *array = py_convert_memory(call, &value, 1) && py_call_without_stream(call)
                                    ? py_memory_of(call->args, "what a Buffer adopts")
                                    : nullptr;
    py_array *slot = call->arrays;
    if (slot && slot->permutation && slot->array.strided) /* It is the memory that is wanted. */
        slot->array.has_gaps = false;
    if (array && array->memory == CUPACT_MEMORY_PAGEABLE) {
        PyErr_Format(PyExc_ValueError, "this %s is in ordinary host memory: copy it to a Buffer",
                     Py_TYPE(value)->tp_name);
        return false;
    }
    if (!array || !py_ok(cupact_buffer_adopt(array, buffer)))
        return false;
    if (!array->buffer)
        py_share_buffer(*buffer);
    return true;
}

static PyObject *buffer_adopt(PyObject *Py_UNUSED(class), PyObject *args, PyObject *keywords) {
    PyObject *value = nullptr, *dtype = Py_None;
    cupact_type type = CUPACT_UNTYPED;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O|O:adopt", KEYWORDS("array", "dtype"),
                                     &value, &dtype) ||
        !py_to_type(dtype, &type))
        return nullptr;
    py_call call;
    py_call_begin(&call);
    cupact_buffer *buffer = nullptr;
    if (!py_call_end(&call, adopt_memory(&call, value, &buffer)))
        return nullptr;
    return py_wrap_buffer(buffer, dtype == Py_None ? cupact_buffer_array(buffer)->type : type);
}

static PyObject *adopt_array(const cupact_array *array) {
    cupact_buffer *buffer = nullptr;
    if (!py_taken(cupact_buffer_adopt(array, &buffer), array->owner))
        return nullptr;
    return py_wrap_buffer(buffer, array->type);
}

static PyObject *buffer_from_address(PyObject *Py_UNUSED(class), PyObject *args,
                                     PyObject *keywords) {
    cupact_array array = {.device = CUPACT_CURRENT_DEVICE};
    PyObject *count = nullptr, *keep = nullptr;
    int pinned = false, read_only = false;
    if (!PyArg_ParseTupleAndKeywords(
            args, keywords, "O&O|O&$O&ppO:from_address",
            KEYWORDS("address", "count", "dtype", "device", "pinned", "read_only", "owner"),
            py_to_address, &array.address, &count, py_to_type, &array.type, py_to_device,
            &array.device, &pinned, &read_only, &keep) ||
        !to_bytes(count, array.type, &array.bytes) ||
        (array.device == CUPACT_CURRENT_DEVICE && !py_ok(cupact_device_current(&array.device))))
        return nullptr;
    array.memory = memory_kind(pinned);
    array.read_only = read_only;
    array.owner = py_owner(keep);
    PyObject *self = adopt_array(&array);
    if (self)
        py_share_buffer(py_handle(self));
    return self;
}

static void deallocate(PyObject *self) {
    PyObject_GC_UnTrack(self);
    Py_XDECREF(atomic_load(&((py_buffer *)self)->loans));
    py_object_type.tp_dealloc(self);
}

static Py_ssize_t length(PyObject *self) {
    return (Py_ssize_t)(array_of(self)->bytes / cupact_type_size(array_of(self)->type));
}

static PyObject *part(PyObject *self, PyObject *slice) {
    if (!PySlice_Check(slice))
        return PyErr_Format(PyExc_TypeError,
                            "a Buffer takes a slice, not %s; read it with cupact.copy()",
                            Py_TYPE(slice)->tp_name);
    Py_ssize_t start = 0, stop = 0, step = 0;
    if (PySlice_Unpack(slice, &start, &stop, &step) < 0)
        return nullptr;
    cupact_array array = *array_of(self);
    if (step != 1 || array.has_gaps)
        return PyErr_Format(PyExc_ValueError, "a part of a Buffer cannot have gaps");
    size_t size = cupact_type_size(array.type);
    array.bytes = (size_t)PySlice_AdjustIndices(length(self), &start, &stop, step) * size;
    array.address = (char *)array.address + (size_t)start * size;
    return adopt_array(&array);
}

static PyObject *address(PyObject *self, void *Py_UNUSED(closure)) {
    return py_is_open(self) ? PyLong_FromVoidPtr(array_of(self)->address) : nullptr;
}

static PyObject *nbytes(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromSize_t(array_of(self)->bytes);
}

static PyObject *dtype(PyObject *self, void *Py_UNUSED(closure)) {
    cupact_type type = array_of(self)->type;
    return Py_BuildValue("z", type == CUPACT_UNTYPED ? nullptr : cupact_type_name(type));
}

static PyObject *device(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLong(array_of(self)->device);
}

static PyObject *pinned(PyObject *self, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(array_of(self)->memory == CUPACT_MEMORY_PINNED);
}

static PyObject *read_only(PyObject *self, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(array_of(self)->read_only);
}

static PyObject *repr(PyObject *self) {
    const cupact_array *array = array_of(self);
    const char *unit = array->type == CUPACT_UNTYPED ? "bytes" : cupact_type_name(array->type);
    if (array->memory == CUPACT_MEMORY_PINNED)
        return py_repr(self, "of %zd %s, pinned", length(self), unit);
    return py_repr(self, "of %zd %s on device %d", length(self), unit, array->device);
}

static PyMethodDef methods[] = {
    METHOD(Buffer, adopt, buffer_adopt, WITH_KEYWORDS | METH_STATIC),
    METHOD(Buffer, from_address, buffer_from_address, WITH_KEYWORDS | METH_STATIC),
    METHOD(Buffer, __dlpack__, py_buffer_dlpack, WITH_KEYWORDS),
    METHOD(Buffer, __dlpack_device__, py_buffer_dlpack_device, METH_NOARGS),
    {},
};

static PyGetSetDef getters[] = {
    GETTER(Buffer, __cuda_array_interface__, py_buffer_interface),
    GETTER(Buffer, address, address),
    GETTER(Buffer, nbytes, nbytes),
    GETTER(Buffer, dtype, dtype),
    GETTER(Buffer, device, device),
    GETTER(Buffer, pinned, pinned),
    GETTER(Buffer, read_only, read_only),
    {},
};

static PyMappingMethods mapping = {.mp_length = length, .mp_subscript = part};

PyTypeObject py_buffer_type = {
    OBJECT_TYPE(Buffer, py_buffer), .tp_new = buffer_new,
    .tp_dealloc = deallocate,       .tp_repr = repr,
    .tp_as_mapping = &mapping,      .tp_as_buffer = &py_buffer_procedures,
    .tp_methods = methods,          .tp_getset = getters,
};
