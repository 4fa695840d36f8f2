/* The case's payloads, arrays and work, as the objects of cupact_bridge. */
#include "bridge.h"

/* Calls one of the glue's makers, which take over each "N". */
#define MAKE(name, ...) required(PyObject_CallMethod(glue, name, __VA_ARGS__))

static PyObject *run_payload(PyObject *capsule, PyObject *args) {
    PyObject *cause = PyTuple_Size(args) ? PyTuple_GetItem(args, 0) : Py_None;
    PyObject *words = cause == Py_None ? nullptr : required(PyObject_Str(cause));
    const char *text = words ? PyUnicode_AsUTF8AndSize(words, nullptr) : nullptr;
    if (words && !text)
        required(nullptr);
    conform_payload *payload = PyCapsule_GetPointer(capsule, nullptr);
    int fails = payload->run(payload, text);
    Py_DecRef(words);
    if (!fails)
        return Py_NewRef(Py_None);
    PyObject *failure = required(PyObject_GetAttrString(glue, "CallbackError"));
    PyErr_SetString(failure, "the case's callback fails on purpose");
    Py_DecRef(failure);
    return nullptr;
}

/* An exception may be on its way, and the case may call the adapter from here. */
static void release_payload(PyObject *capsule) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    conform_payload *payload = PyCapsule_GetPointer(capsule, nullptr);
    payload->release(payload);
    PyErr_Restore(type, value, traceback);
}

/* It runs no bytecode, so the case sees the lock just as the library left it. */
PyObject *from_payload(conform_payload *payload) {
    static PyMethodDef definition = {"payload", run_payload, METH_VARARGS, nullptr};
    if (!payload)
        return Py_NewRef(Py_None);
    PyObject *capsule = unbound(required(PyCapsule_New(payload, nullptr, release_payload)));
    PyObject *function = required(PyCFunction_NewEx(&definition, capsule, nullptr));
    Py_DecRef(capsule);
    if (payload->keeps)
        function = MAKE("keeping", "NO", unbound(function), payload->keeps);
    return unbound(function);
}

PyObject *from_array(const conform_array *array) {
    return unbound(MAKE("array", "kkkiiiNNkk", array->address, array->length, array->stride,
                        array->type, array->memory, array->device, from_payload(array->owner),
                        PyCFunction_NewEx(&export_definition, nullptr, nullptr), array->stream,
                        array->order_before));
}

static PyObject *from_scalar(const conform_arg *arg) {
    static const ssize_t sizes[] = {
        [CONFORM_BOOL] = 1,    [CONFORM_INT8] = 1,      [CONFORM_INT16] = 2,
        [CONFORM_INT32] = 4,   [CONFORM_INT64] = 8,     [CONFORM_UINT8] = 1,
        [CONFORM_UINT16] = 2,  [CONFORM_UINT32] = 4,    [CONFORM_UINT64] = 8,
        [CONFORM_FLOAT16] = 2, [CONFORM_BFLOAT16] = 2,  [CONFORM_FLOAT32] = 4,
        [CONFORM_FLOAT64] = 8, [CONFORM_COMPLEX64] = 8, [CONFORM_COMPLEX128] = 16,
    };
    return MAKE("scalar", "iNI", arg->type, PyBytes_FromStringAndSize(arg->data, sizes[arg->type]),
                arg->subtype);
}

static PyObject *from_argument(const conform_arg *arg) {
    switch (arg->kind) {
    case CONFORM_ARG_SCALAR:
        return from_scalar(arg);
    case CONFORM_ARG_INTEGER:
        return Py_BuildValue("l", arg->integer);
    case CONFORM_ARG_REAL:
        return Py_BuildValue("d", arg->real);
    case CONFORM_ARG_STRUCT:
        return PyBytes_FromStringAndSize(arg->data, (ssize_t)arg->bytes);
    case CONFORM_ARG_ADDRESS:
        return MAKE("Address", "k", arg->data);
    case CONFORM_ARG_BUFFER:
        return Py_NewRef((PyObject *)arg->buffer);
    case CONFORM_ARG_ARRAY:
        return from_array(arg->array);
    default:
        return MAKE("Convertible", "lN", arg->integer, from_payload(arg->payload));
    }
}

static PyObject *from_launch(const conform_work *work) {
    PyObject *args = required(PyTuple_New((ssize_t)work->count));
    for (size_t i = 0; i < work->count; i++)
        PyTuple_SetItem(args, (ssize_t)i, required(from_argument(&work->args[i])));
    const conform_config *config = &work->config;
#define THREE(sizes) (sizes)[0], (sizes)[1], (sizes)[2]
    PyObject *shape = MAKE("config", "(III)(III)(III)Iiii", THREE(config->grid),
                           THREE(config->block), THREE(config->cluster), config->shared_bytes,
                           config->priority, config->cooperative, config->dependent);
    return MAKE("Launch", "ONN", work->object, shape, args);
}

PyObject *from_work(const conform_work *work) {
    switch (work->kind) {
    case CONFORM_KERNEL:
        return from_launch(work);
    case CONFORM_HOST:
        return MAKE("HostFunction", "(N)", from_payload(work->payload));
    case CONFORM_COPY:
        return MAKE("Copy", "OO", work->object, work->from);
    case CONFORM_FILL:
        return MAKE("Fill", "Oi", work->object, work->value);
    default:
        return MAKE("RunGraph", "(O)", work->object);
    }
}
