/* Small conversions: numbers, devices, addresses and element types. */
#include "core/convert.h"

bool py_to_unsigned(PyObject *value, const char *what, uint64_t least, uint64_t most,
                    uint64_t *number) {
    if (PyLong_CheckExact(value)) {
        *number = PyLong_AsUnsignedLong(value);
    } else if (PyIndex_Check(value)) {
        PyObject *integer = PyNumber_Index(value);
        if (!integer)
            return false;
        *number = PyLong_AsUnsignedLong(integer);
        Py_DECREF(integer);
    } else {
        PyErr_Format(PyExc_TypeError, "%s must be an int, not %s", what, Py_TYPE(value)->tp_name);
        return false;
    }
    if (*number >= least && *number <= most && !(*number == UINT64_MAX && PyErr_Occurred()))
        return true;
    PyErr_Clear();
    PyErr_Format(PyExc_ValueError, "%s must be from %lu to %lu, not %R", what, least, most, value);
    return false;
}

int py_to_device(PyObject *value, void *device) {
    uint64_t number = 0;
    if (value != Py_None && !py_to_unsigned(value, "a device", 0, INT_MAX, &number))
        return false;
    *(int *)device = value == Py_None ? CUPACT_CURRENT_DEVICE : (int)number;
    return true;
}

int py_to_address(PyObject *value, void *address) {
    uint64_t number = 0;
    if (!py_to_unsigned(value, "an address or handle", 0, UINT64_MAX, &number))
        return false;
    memcpy(address, &number, sizeof number);
    return true;
}

bool py_integer_attribute(PyObject *object, PyObject *name, int64_t *number) {
    PyObject *value = PyObject_GetAttr(object, name);
    if (!value)
        return false;
    *number = PyLong_AsLong(value);
    Py_DECREF(value);
    return *number != -1 || !PyErr_Occurred();
}

bool py_address_attribute(PyObject *object, PyObject *name, void **address) {
    PyObject *value = PyObject_GetAttr(object, name);
    bool read = value && py_to_address(value, address);
    Py_XDECREF(value);
    return read;
}

bool py_is_from(PyObject *object, const char *prefix) {
    for (const PyTypeObject *type = Py_TYPE(object); type; type = type->tp_base)
        if (type->tp_name[0] == prefix[0] && strncmp(type->tp_name, prefix, strlen(prefix)) == 0)
            return true;
    return false;
}

int py_kind_of_type(cupact_type type) {
    static const char kinds[CUPACT_OPAQUE + 1] = {
        [CUPACT_BOOL] = 'b',      [CUPACT_INT8] = 'i',       [CUPACT_INT16] = 'i',
        [CUPACT_INT32] = 'i',     [CUPACT_INT64] = 'i',      [CUPACT_UINT8] = 'u',
        [CUPACT_UINT16] = 'u',    [CUPACT_UINT32] = 'u',     [CUPACT_UINT64] = 'u',
        [CUPACT_FLOAT16] = 'f',   [CUPACT_FLOAT32] = 'f',    [CUPACT_FLOAT64] = 'f',
        [CUPACT_COMPLEX64] = 'c', [CUPACT_COMPLEX128] = 'c',
    };
    return kinds[type];
}

cupact_type py_type_of_kind(int kind, size_t bytes) {
    for (cupact_type type = CUPACT_OPAQUE - 1; kind && type > CUPACT_UNTYPED; type--)
        if (py_kind_of_type(type) == kind && cupact_type_size(type) == bytes)
            return type;
    return CUPACT_OPAQUE;
}

int py_kind_of_format(const char *format, Py_ssize_t bytes) {
    static const char *const letters[] = {"b?", "ibhilqnc", "uBHILQN", "fefd", "pP&Xz", "VT"};
    format += strspn(format, "@=<");
    if (format[0] == 'Z')
        return format[1] ? 'c' : 'p';
    /* How ctypes shows a union or a packed struct, and NumPy raw bytes. */
    if ((format[0] == 'B' && bytes > 1) || format[strspn(format, "0123456789")] == 'x')
        return 'V';
    for (size_t i = 0; format[0] && i < Py_ARRAY_LENGTH(letters); i++)
        if (strchr(letters[i] + 1, format[0]))
            return letters[i][0];
    return 0;
}

/* The name may follow a module's, as in "torch.float32". */
static cupact_type type_named(const char *name) {
    const char *dot = strrchr(name, '.');
    name = dot ? dot + 1 : name;
    if (strcasecmp(name, "float8_e4m3fn") == 0)
        return CUPACT_FLOAT8_E4M3;
    for (cupact_type type = CUPACT_BOOL; type < CUPACT_OPAQUE; type++)
        if (strcasecmp(name, cupact_type_name(type)) == 0)
            return type;
    return CUPACT_OPAQUE;
}

cupact_type py_type_of_class(const PyTypeObject *scalar) {
    static const char prefix[] = "ml_dtypes.";
    /* Its float8_e4m3 has infinities, unlike CUDA's, which it calls float8_e4m3fn. */
    if (strncmp(scalar->tp_name, prefix, strlen(prefix)) != 0 ||
        strcmp(scalar->tp_name + strlen(prefix), "float8_e4m3") == 0)
        return CUPACT_OPAQUE;
    return type_named(scalar->tp_name);
}

int py_to_type(PyObject *value, void *type) {
    *(cupact_type *)type = CUPACT_UNTYPED;
    if (value == Py_None)
        return true;
    PyObject *text =
        PyType_Check(value) ? PyType_GetName((PyTypeObject *)value) : PyObject_Str(value);
    const char *name = text ? PyUnicode_AsUTF8(text) : nullptr;
    if (name && (*(cupact_type *)type = type_named(name)) == CUPACT_OPAQUE)
        PyErr_Format(PyExc_ValueError,
                     "%R is not an element type: give one with its size, such as \"float32\" or "
                     "\"int64\", or None for raw memory",
                     value);
    Py_XDECREF(text);
    return !PyErr_Occurred();
}
