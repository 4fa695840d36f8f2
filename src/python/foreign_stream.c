/* Other libraries' streams. The runtime bounds what each of its streams keeps alive, so all
 * launches on one handle go through one Stream. */
#include "module.h"

#define PER_THREAD_STREAM ((void *)2)

enum {
    MAX_SHARED_STREAMS = 4096,
    DEVICE_SHIFT = 56
};

/* By handle and device. They own nothing, so the limit may drop them at any time. */
static PyObject *shared;

bool py_foreign_streams_create(void) {
    shared = PyDict_New();
    return shared != NULL;
}

static PyObject *share(PyObject *key, py_stream_name name) {
    cupact_stream *adopted = NULL;
    if (!py_ok(cupact_stream_adopt(name.handle, name.device, py_owner(NULL), &adopted)))
        return NULL;
    PyObject *stream = py_wrap(&py_stream_type, adopted);
    if (!stream)
        return NULL;
    if (PyDict_Size(shared) >= MAX_SHARED_STREAMS)
        PyDict_Clear(shared);
    return PyObject_CallMethod(shared, "setdefault", "ON", key, stream);
}

PyObject *py_shared_stream(py_stream_name name) {
    /* The driver may give a destroyed stream's handle to a stream of another device. */
    int device = name.device;
    if (device == CUPACT_CURRENT_DEVICE && !py_ok(cupact_device_current(&device)))
        return NULL;
    static _Thread_local char this_thread;
    const void *identity = name.handle == PER_THREAD_STREAM ? &this_thread : name.handle;
    PyObject *key = PyLong_FromUnsignedLong((uintptr_t)identity ^ (uint64_t)device << DEVICE_SHIFT);
    if (!key)
        return NULL;
    PyObject *stream = PyObject_GetItem(shared, key);
    if (!stream && PyErr_ExceptionMatches(PyExc_KeyError)) {
        PyErr_Clear();
        stream = share(key, name);
    }
    Py_DECREF(key);
    return stream;
}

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
    void *handle = NULL;
    int64_t device = CUPACT_CURRENT_DEVICE; /* Which is also CuPy's number for "any". */
    if (!read_handle(object, &handle))
        return false;
    PyObject *attribute = has(object, py_names.device_index) ? py_names.device_index
                          : has(object, py_names.device_id)  ? py_names.device_id
                                                             : NULL;
    if (attribute && !py_integer_attribute(object, attribute, &device))
        return false;
    *name = py_name_stream(handle, (int)device);
    return true;
}

PyObject *py_stream(PyObject *object) {
    if (Py_IS_TYPE(object, &py_stream_type))
        return Py_NewRef(object);
    py_stream_name name;
    return py_name_foreign_stream(object, &name) ? py_shared_stream(name) : NULL;
}
