/* Arrays that come through __cuda_array_interface__. */
#include "protocols/read_interface.h"

#include "core/convert.h"
#include "core/errors.h"
#include "core/owner.h"
#include "protocols/read.h"

/* A typestr is a byte order, a kind and a size, such as "<f4". */
static bool read_typestr(PyObject *typestr, cupact_type *type, int64_t *element_bytes) {
    const char *text = PyUnicode_Check(typestr) ? PyUnicode_AsUTF8(typestr) : nullptr;
    *element_bytes = text && text[0] && text[1] ? strtol(text + 2, nullptr, 10) : 0;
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
        return py_refuse_array(call, slot, value, "with a mask");
    if (!data || !shape || !typestr || !read_typestr(typestr, &array->type, &element_bytes) ||
        !PyArg_Parse(data, "(O&p)", py_to_address, &array->address, &read_only)) {
        PyErr_Clear();
        return py_refuse_array(
            call, slot, value,
            "whose __cuda_array_interface__ lacks a valid data, shape or typestr");
    }
    array->read_only = read_only;
    py_keep(slot, py_owner(value));
    if (!py_read_layout(slot, element_bytes, shape, PyDict_GetItem(interface, py_names.strides)) ||
        !py_ok(cupact_array_locate(array)))
        return false;
    if (array->bytes == 0) /* It has no device, and no work to wait for. */
        return true;
    slot->producer.device = array->device;
    return !stream || stream == Py_None || py_to_address(stream, &slot->producer.handle);
}

bool py_read_interface(py_call *call, py_array *slot, PyObject *value, PyObject *interface) {
    if (!PyDict_Check(interface))
        return py_refuse_array(call, slot, value, "whose __cuda_array_interface__ is not a dict");
    PyObject *copy = PyDict_Copy(interface); /* Its values last, whatever other code does. */
    bool read = copy && read_dictionary(call, slot, value, copy);
    Py_XDECREF(copy);
    return read;
}
