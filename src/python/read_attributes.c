/* Arrays that are described by Python values: __cuda_array_interface__, and CuPy's attributes,
 * which cost less than either of its protocols and make no driver call under the GIL. */
#include "call.h"

enum {
    MAX_DIMENSIONS = 64
};

static Py_ssize_t read_integers(PyObject *sequence, int64_t numbers[MAX_DIMENSIONS]) {
    PyObject *tuple = PySequence_Tuple(sequence);
    if (!tuple)
        return -1;
    Py_ssize_t count = PyTuple_GET_SIZE(tuple);
    if (count > MAX_DIMENSIONS)
        PyErr_Format(PyExc_ValueError, "an array has at most %d dimensions", MAX_DIMENSIONS);
    for (Py_ssize_t i = 0; i < count && !PyErr_Occurred(); i++)
        numbers[i] = PyLong_AsLong(PyTuple_GET_ITEM(tuple, i));
    Py_DECREF(tuple);
    return PyErr_Occurred() ? -1 : count;
}

/* Strides count bytes, so the bytes of an element are taken as one more dimension. */
static bool read_layout(cupact_array *array, int64_t element_bytes, PyObject *shape,
                        PyObject *strides) {
    int64_t sizes[MAX_DIMENSIONS + 1], steps[MAX_DIMENSIONS + 1];
    bool row_major = !strides || strides == Py_None;
    Py_ssize_t dimensions = read_integers(shape, sizes);
    if (dimensions < 0)
        return false;
    if (!row_major && read_integers(strides, steps) != dimensions) {
        if (!PyErr_Occurred())
            PyErr_SetString(PyExc_ValueError, "an array's shape and strides differ in length");
        return false;
    }
    sizes[dimensions] = element_bytes;
    steps[dimensions] = 1;
    cupact_array_set_layout(array, 1, (int)dimensions + 1, sizes, row_major ? NULL : steps);
    return true;
}

static bool read_other_dtype(PyObject *dtype, cupact_type *type, int64_t *element_bytes) {
    PyObject *scalar = PyObject_GetAttr(dtype, py_names.type);
    bool is_class = scalar && PyType_Check(scalar);
    *type = is_class ? py_type_of_class((PyTypeObject *)scalar) : CUPACT_OPAQUE;
    Py_XDECREF(scalar);
    return scalar && py_integer_attribute(dtype, py_names.itemsize, element_bytes);
}

static bool read_cupy_type(PyObject *value, cupact_type *type, int64_t *element_bytes) {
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

static bool read_cupy_layout(PyObject *value, cupact_array *array, int64_t element_bytes) {
    int64_t row_major = 0, count = 0;
    if (!py_integer_attribute(value, py_names._c_contiguous, &row_major) ||
        !py_integer_attribute(value, py_names.size, &count))
        return false;
    array->bytes = (size_t)(count * element_bytes);
    if (row_major)
        return true;
    PyObject *shape = PyObject_GetAttr(value, py_names.shape);
    PyObject *strides = shape ? PyObject_GetAttr(value, py_names.strides) : NULL;
    bool read = strides && read_layout(array, element_bytes, shape, strides);
    Py_XDECREF(strides);
    Py_XDECREF(shape);
    return read;
}

static bool read_cupy_stream(int device, py_stream_name *name) {
    PyObject *cupy = PyObject_GetItem(PyImport_GetModuleDict(), py_names.cupy);
    PyObject *cuda = cupy ? PyObject_GetAttr(cupy, py_names.cuda) : NULL;
    PyObject *number = cuda ? PyLong_FromLong(device) : NULL;
    PyObject *stream =
        number ? PyObject_CallMethodOneArg(cuda, py_names.get_current_stream, number) : NULL;
    void *handle = NULL;
    bool read = stream && py_address_attribute(stream, py_names.ptr, &handle);
    *name = py_name_stream(handle, device);
    Py_XDECREF(stream);
    Py_XDECREF(number);
    Py_XDECREF(cuda);
    Py_XDECREF(cupy);
    return read;
}

/* A view counts for the whole allocation. Memory from elsewhere may not know its size. */
static bool keep_cupy_allocation(py_array *slot, PyObject *pointer) {
    PyObject *allocation = PyObject_GetAttr(pointer, py_names.mem);
    int64_t bytes = 0;
    bool kept = allocation && py_integer_attribute(allocation, py_names.size, &bytes);
    slot->array.owned_bytes = Py_MAX((size_t)bytes, slot->array.bytes);
    py_keep(slot, py_owner(allocation));
    Py_XDECREF(allocation);
    return kept;
}

bool py_read_cupy(const py_call *call, py_array *slot, PyObject *value) {
    cupact_array *array = &slot->array;
    int64_t device = 0, element_bytes = 0;
    PyObject *pointer = PyObject_GetAttr(value, py_names.data);
    bool read = pointer && py_address_attribute(pointer, py_names.ptr, &array->address) &&
                py_integer_attribute(pointer, py_names.device_id, &device) &&
                read_cupy_type(value, &array->type, &element_bytes) &&
                read_cupy_layout(value, array, element_bytes) &&
                (slot->borrowed || keep_cupy_allocation(slot, pointer));
    Py_XDECREF(pointer);
    array->device = (int)device;
    return read && (py_shares_producer(call, slot, py_names.cupy) ||
                    read_cupy_stream(array->device, &slot->producer));
}

/* A typestr is a byte order, a kind and a size, such as "<f4". */
static bool read_typestr(PyObject *typestr, cupact_type *type, int64_t *element_bytes) {
    const char *text = PyUnicode_Check(typestr) ? PyUnicode_AsUTF8(typestr) : NULL;
    *element_bytes = text && text[0] && text[1] ? strtol(text + 2, NULL, 10) : 0;
    if (*element_bytes <= 0)
        return false;
    *type = text[0] == '>' ? CUPACT_OPAQUE : py_type_of_kind(text[1], (size_t)*element_bytes);
    return true;
}

static bool read_dictionary(py_call *call, py_array *slot, PyObject *value, PyObject *interface) {
    cupact_array *array = &slot->array;
    PyObject *data = PyDict_GetItem(interface, py_names.data);
    PyObject *shape = PyDict_GetItem(interface, py_names.shape);
    PyObject *typestr = PyDict_GetItem(interface, py_names.typestr);
    PyObject *stream = PyDict_GetItem(interface, py_names.stream);
    PyObject *mask = PyDict_GetItem(interface, py_names.mask);
    int read_only = false;
    int64_t element_bytes = 0;
    if (mask && mask != Py_None)
        return py_refuse(call, slot->arg, value, "with a mask");
    if (!data || !shape || !typestr || !read_typestr(typestr, &array->type, &element_bytes) ||
        !PyArg_Parse(data, "(O&p)", py_to_address, &array->address, &read_only)) {
        PyErr_Clear();
        return py_refuse(call, slot->arg, value,
                         "whose __cuda_array_interface__ lacks a valid data, shape or typestr");
    }
    array->read_only = read_only;
    py_keep(slot, py_owner(value));
    if (!read_layout(array, element_bytes, shape, PyDict_GetItem(interface, py_names.strides)) ||
        !py_ok(cupact_array_locate(array)))
        return false;
    slot->producer.device = array->device;
    return !stream || stream == Py_None || py_to_address(stream, &slot->producer.handle);
}

bool py_read_interface(py_call *call, py_array *slot, PyObject *value, PyObject *interface) {
    if (!PyDict_Check(interface))
        return py_refuse(call, slot->arg, value, "whose __cuda_array_interface__ is not a dict");
    PyObject *copy = PyDict_Copy(interface); /* Its values last, whatever other code does. */
    bool read = copy && read_dictionary(call, slot, value, copy);
    Py_XDECREF(copy);
    return read;
}
