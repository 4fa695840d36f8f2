/* CuPy's arrays are read by their fields, or else their attributes. Both cost less than either of
 * its protocols, and make no driver call under the GIL. Its pool cannot be told of other streams,
 * so work keeps a reference to the allocation. */
#include "frameworks/cupy.h"

#include "core/call.h"
#include "core/convert.h"
#include "core/owner.h"
#include "protocols/read.h"

static bool has_array(PyObject *value) {
    return py_is_from(value, "cupy._core.core._ndarray_base");
}

static bool read_other_dtype(PyObject *dtype, cupact_type *type, int64_t *element_bytes) {
    PyObject *scalar = PyObject_GetAttr(dtype, py_names.type);
    bool is_class = scalar && PyType_Check(scalar);
    *type = is_class ? py_type_of_class((PyTypeObject *)scalar) : CUPACT_OPAQUE;
    Py_XDECREF(scalar);
    return scalar && py_integer_attribute(dtype, py_names.itemsize, element_bytes);
}

/* By NumPy's number for the type, which is part of its binary interface. */
static cupact_type type_numbered(int64_t number) {
    static const cupact_type types[] = {
        [0] = CUPACT_BOOL,     [1] = CUPACT_INT8,       [2] = CUPACT_UINT8,
        [3] = CUPACT_INT16,    [4] = CUPACT_UINT16,     [5] = CUPACT_INT32,
        [6] = CUPACT_UINT32,   [7] = CUPACT_INT64,      [8] = CUPACT_UINT64,
        [9] = CUPACT_INT64,    [10] = CUPACT_UINT64,    [11] = CUPACT_FLOAT32,
        [12] = CUPACT_FLOAT64, [14] = CUPACT_COMPLEX64, [15] = CUPACT_COMPLEX128,
        [23] = CUPACT_FLOAT16,
    };
    return (uint64_t)number < Py_ARRAY_LENGTH(types) ? types[number] : CUPACT_UNTYPED;
}

static bool read_type(PyObject *value, cupact_type *type, int64_t *element_bytes) {
    PyObject *dtype = PyObject_GetAttr(value, py_names.dtype);
    int64_t number = 0;
    bool read = dtype && py_integer_attribute(dtype, py_names.num, &number);
    *type = type_numbered(number);
    *element_bytes = (int64_t)cupact_type_size(*type);
    read = read && (*type != CUPACT_UNTYPED || read_other_dtype(dtype, type, element_bytes));
    Py_XDECREF(dtype);
    return read;
}

static bool read_layout(PyObject *value, py_array *slot, int64_t element_bytes) {
    int64_t row_major = 0, count = 0;
    if (!py_integer_attribute(value, py_names._c_contiguous, &row_major) ||
        !py_integer_attribute(value, py_names.size, &count))
        return false;
    slot->array.bytes = (size_t)(count * element_bytes);
    if (row_major)
        return true;
    PyObject *shape = PyObject_GetAttr(value, py_names.shape);
    PyObject *strides = shape ? PyObject_GetAttr(value, py_names.strides) : nullptr;
    bool read = strides && py_read_layout(slot, element_bytes, shape, strides);
    Py_XDECREF(strides);
    Py_XDECREF(shape);
    return read;
}

/* A view counts for the whole allocation. Memory from elsewhere may not know its size. */
static bool keep_allocation(py_array *slot, PyObject *pointer) {
    PyObject *allocation = PyObject_GetAttr(pointer, py_names.mem);
    int64_t bytes = 0;
    bool kept = allocation && py_integer_attribute(allocation, py_names.size, &bytes);
    slot->array.owned_bytes = Py_MAX((size_t)bytes, slot->array.bytes);
    py_keep(slot, py_owner(allocation));
    Py_XDECREF(allocation);
    return kept;
}

static bool read_attributes(py_array *slot, PyObject *value) {
    cupact_array *array = &slot->array;
    int64_t device = 0, element_bytes = 0;
    PyObject *pointer = PyObject_GetAttr(value, py_names.data);
    bool read = pointer && py_address_attribute(pointer, py_names.ptr, &array->address) &&
                py_integer_attribute(pointer, py_names.device_id, &device) &&
                read_type(value, &array->type, &element_bytes) &&
                read_layout(value, slot, element_bytes) &&
                (slot->borrowed || keep_allocation(slot, pointer));
    Py_XDECREF(pointer);
    array->device = (int)device;
    return read;
}

#define FIELD(type, object, place) (*(type *)((char *)(object) + (place)))

/* False unless the array is row-major, and of one of NumPy's own types. */
static bool read_fields(py_array *slot, PyObject *value, const py_field_places *at) {
    PyObject *pointer = FIELD(PyObject *, value, at->pointer);
    if (pointer == Py_None || !FIELD(int, value, at->is_row_major))
        return false;
    cupact_array *array = &slot->array;
    PyObject *allocation = FIELD(PyObject *, pointer, at->allocation);
    array->type = type_numbered(FIELD(int, FIELD(PyObject *, value, at->dtype), at->type_number));
    if (array->type == CUPACT_UNTYPED || allocation == Py_None)
        return false;
    array->address = FIELD(void *, pointer, at->address);
    array->device = FIELD(int, pointer, at->device);
    array->bytes = FIELD(size_t, value, at->size) * cupact_type_size(array->type);
    array->owned_bytes = Py_MAX(FIELD(size_t, allocation, at->allocation_bytes), array->bytes);
    array->owner = py_owner(slot->borrowed ? nullptr : allocation);
    return true;
}

static bool read_array(py_call *call, py_array *slot, PyObject *value) {
    py_loaded *cupy = py_cupy.loaded;
    bool is_plain = cupy && cupy->array_type == (PyObject *)Py_TYPE(value);
    if (!(is_plain && cupy->places.pointer && read_fields(slot, value, &cupy->places)) &&
        !read_attributes(slot, value))
        return false;
    if (py_shares_producer(call, slot, &py_cupy))
        return true;
    return ((is_plain && cupy->is_in_use) || py_framework_in_use(&py_cupy, &cupy)) &&
           (!cupy || py_framework_stream(cupy, slot->array.device, &slot->producer));
}

py_framework py_cupy = {.name = &py_names.cupy, .has_array = has_array, .read = read_array};
