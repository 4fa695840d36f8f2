/* CuPy's arrays are read by their attributes, which cost less than either of its protocols and make
 * no driver call under the GIL. Its pool cannot be told of other streams, so work keeps a reference
 * to the allocation. */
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

static bool read_type(PyObject *value, cupact_type *type, int64_t *element_bytes) {
    /* By NumPy's number for the type, which is part of its binary interface. */
    static const cupact_type numbered[] = {
        [0] = CUPACT_BOOL,     [1] = CUPACT_INT8,       [2] = CUPACT_UINT8,
        [3] = CUPACT_INT16,    [4] = CUPACT_UINT16,     [5] = CUPACT_INT32,
        [6] = CUPACT_UINT32,   [7] = CUPACT_INT64,      [8] = CUPACT_UINT64,
        [9] = CUPACT_INT64,    [10] = CUPACT_UINT64,    [11] = CUPACT_FLOAT32,
        [12] = CUPACT_FLOAT64, [14] = CUPACT_COMPLEX64, [15] = CUPACT_COMPLEX128,
        [23] = CUPACT_FLOAT16,
    };
    PyObject *dtype = PyObject_GetAttr(value, py_names.dtype);
    int64_t number = 0;
    bool read = dtype && py_integer_attribute(dtype, py_names.num, &number);
    *type = (uint64_t)number < Py_ARRAY_LENGTH(numbered) ? numbered[number] : CUPACT_UNTYPED;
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
    PyObject *strides = shape ? PyObject_GetAttr(value, py_names.strides) : NULL;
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

static bool read_array(py_call *call, py_array *slot, PyObject *value) {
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
    if (!read || py_shares_producer(call, slot, &py_cupy))
        return read;
    py_loaded *loaded = NULL;
    return py_framework_find(&py_cupy, &loaded) &&
           (!loaded || py_framework_stream(loaded, array->device, &slot->producer));
}

py_framework py_cupy = {.name = &py_names.cupy, .has_array = has_array, .read = read_array};
