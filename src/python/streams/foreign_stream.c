/* Reads other libraries' stream objects. */
#include "streams/foreign_stream.h"

#include "core/convert.h"
#include "core/shared_stream.h"
#include "frameworks/table.h"

static bool has(PyObject *object, PyObject *name) {
    return PyObject_HasAttr(object, name) == 1;
}

static bool read_protocol(PyObject *object, void **handle) {
    PyObject *answer = PyObject_CallMethodNoArgs(object, py_names.__cuda_stream__);
    int version = 0;
    bool read = answer && PyArg_Parse(answer, "(iO&);__cuda_stream__ must return (0, handle)",
                                      &version, py_to_address, handle);
    Py_XDECREF(answer);
    if (read && version != 0)
        PyErr_Format(PyExc_ValueError, "__cuda_stream__ is of version %d, not 0", version);
    return read && version == 0;
}

static bool read_handle(PyObject *object, void **handle) {
    if (has(object, py_names.cuda_stream)) /* PyTorch */
        return py_address_attribute(object, py_names.cuda_stream, handle);
    if (has(object, py_names.launch_host_func)) /* CuPy */
        return py_address_attribute(object, py_names.ptr, handle);
    if (has(object, py_names.__cuda_stream__))
        return read_protocol(object, handle);
    PyErr_Format(PyExc_TypeError, "expected a stream, not %s%s", Py_TYPE(object)->tp_name,
                 PyLong_Check(object) ? "; for a handle, use cupact.Stream.adopt()" : "");
    return false;
}

bool py_name_foreign_stream(PyObject *object, py_stream_name *name) {
    void *handle = nullptr;
    int64_t device = CUPACT_CURRENT_DEVICE; /* Which is also CuPy's number for "any". */
    if (has(object, py_names.device_index) && !has(object, py_names.cuda_stream)) {
        PyObject *answer = py_frameworks_ask("name_stream", "(O)", object);
        bool is_named = answer && answer != Py_None &&
                        PyArg_Parse(answer, "(O&i)", py_to_address, &handle, &name->device);
        Py_XDECREF(answer);
        *name = py_name_stream(handle, name->device);
        if (is_named || PyErr_Occurred())
            return is_named;
    }
    if (!read_handle(object, &handle))
        return false;
    PyObject *attribute = has(object, py_names.device_index) ? py_names.device_index
                          : has(object, py_names.device_id)  ? py_names.device_id
                                                             : nullptr;
    if (attribute && !py_integer_attribute(object, attribute, &device))
        return false;
    *name = py_name_stream(handle, (int)device);
    return true;
}

PyObject *py_stream(PyObject *object) {
    if (Py_IS_TYPE(object, py_classes.stream))
        return Py_NewRef(object);
    py_stream_name name = {};
    return py_name_foreign_stream(object, &name) ? py_shared_stream(name) : nullptr;
}
