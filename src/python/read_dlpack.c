/* Arrays that come through DLPack: its C exchange table, or __dlpack__. */
#include "call.h"
#include "dlpack.h"

static cupact_type type_of(dl_element element) {
    for (cupact_type type = CUPACT_OPAQUE - 1; type > CUPACT_UNTYPED; type--)
        if (dl_element_of(type).code == element.code && dl_element_of(type).bits == element.bits)
            return type;
    return CUPACT_OPAQUE;
}

static bool describe(py_call *call, py_array *slot, PyObject *value, const dl_tensor *tensor) {
    cupact_array *array = &slot->array;
    if (tensor->device_kind == DL_CUDA)
        array->memory = CUPACT_MEMORY_DEVICE;
    else if (tensor->device_kind == DL_CUDA_HOST || tensor->device_kind == DL_CUDA_MANAGED)
        array->memory = CUPACT_MEMORY_PINNED;
    else if (tensor->device_kind == DL_CPU)
        array->memory = CUPACT_MEMORY_PAGEABLE;
    else
        return py_refuse(call, slot->arg, value, "on a device that is not CUDA's");
    array->address = (char *)tensor->data + tensor->byte_offset;
    array->device = tensor->device;
    array->type = type_of(tensor->element);
    size_t element_bytes = ((size_t)tensor->element.bits * tensor->element.lanes + 7) / 8;
    cupact_array_set_layout(array, element_bytes, tensor->dimensions, tensor->shape,
                            tensor->strides);
    return true;
}

static void delete_versioned(void *data) {
    dl_versioned *managed = data;
    if (managed->deleter)
        managed->deleter(managed);
}

static void delete_unversioned(void *data) {
    dl_unversioned *managed = data;
    if (managed->deleter)
        managed->deleter(managed);
}

static bool take_versioned(py_call *call, py_array *slot, PyObject *value, dl_versioned *managed) {
    py_keep(slot, (cupact_owner){managed, delete_versioned});
    if (managed->major != DL_MAJOR_VERSION)
        return py_refuse(call, slot->arg, value, "of an unknown DLPack version");
    /* What a kernel wrote to a copy would be lost. */
    slot->array.read_only = managed->flags & (DL_READ_ONLY | DL_IS_COPY);
    return describe(call, slot, value, &managed->tensor);
}

/* Turns a library's refusal to export into ours, which names the parameter. */
static bool refuse_export(py_call *call, py_array *slot, PyObject *value, PyObject *expected) {
    if (!PyErr_ExceptionMatches(expected))
        return false;
    PyObject *type = NULL, *error = NULL, *traceback = NULL;
    PyErr_Fetch(&type, &error, &traceback);
    PyObject *why = PyUnicode_FromFormat("that cannot be exported: %S", error);
    const char *text = why ? PyUnicode_AsUTF8(why) : NULL;
    bool refused = text && py_refuse(call, slot->arg, value, text);
    Py_XDECREF(why);
    Py_XDECREF(type);
    Py_XDECREF(error);
    Py_XDECREF(traceback);
    return refused;
}

const dl_exchange_table *py_exchange_table(PyTypeObject *type) {
    static const char name[] = "dlpack_exchange_api";
    PyObject *capsule = _PyType_LookupRef(type, py_names.__dlpack_c_exchange_api__);
    if (!capsule)
        return NULL;
    const dl_exchange_table *table = PyCapsule_GetPointer(capsule, name);
    if (!table)
        PyErr_Clear(); /* An earlier draft of the protocol, or a subclass that opts out. */
    Py_DECREF(capsule);
    while (table && table->major != DL_MAJOR_VERSION)
        table = table->older;
    return table;
}

/* PyTorch leaves a conjugate's memory as it was, and its table does not tell. */
static bool refuse_conjugate(py_call *call, py_array *slot, PyObject *value) {
    if (slot->array.type != CUPACT_COMPLEX64 && slot->array.type != CUPACT_COMPLEX128)
        return true;
    PyObject *answer = PyObject_CallMethodNoArgs(value, py_names.is_conj);
    Py_XDECREF(answer);
    if (answer == Py_True)
        return py_refuse(call, slot->arg, value, "that is lazily conjugated: use resolve_conj()");
    return answer != NULL;
}

/* A PyTorch tensor can be given other storage at any time, so the storage is what is kept. */
static bool read_tensor(py_call *call, py_array *slot, PyObject *value,
                        const dl_exchange_table *table) {
    dl_tensor tensor;
    if (table->export_view(value, &tensor) != 0)
        return refuse_export(call, slot, value, PyExc_RuntimeError);
    if (!describe(call, slot, value, &tensor) || !refuse_conjugate(call, slot, value))
        return false;
    if (slot->borrowed)
        return true;
    /* Asking the type spares a search of the tensor's dictionary. */
    PyObject *method = _PyType_LookupRef(Py_TYPE(value), py_names.untyped_storage);
    PyObject *storage = method ? PyObject_CallOneArg(method, value)
                               : PyObject_CallMethodNoArgs(value, py_names.untyped_storage);
    Py_ssize_t bytes = storage ? PyObject_Length(storage) : -1;
    slot->array.owned_bytes = (size_t)bytes;
    py_keep(slot, py_owner(storage));
    Py_XDECREF(storage);
    Py_XDECREF(method);
    return bytes >= 0;
}

static bool read_exported(py_call *call, py_array *slot, PyObject *value,
                          const dl_exchange_table *table) {
    dl_versioned *managed = NULL;
    if (table->export_owned(value, &managed) != 0)
        return refuse_export(call, slot, value, PyExc_BufferError);
    return take_versioned(call, slot, value, managed);
}

bool py_read_exchange_table(py_call *call, py_array *slot, PyObject *value, py_reader reader) {
    const dl_exchange_table *table = reader.table;
    bool has_storage = reader.protocol == PROTOCOL_TORCH && table->export_view;
    if (!(has_storage ? read_tensor(call, slot, value, table)
                      : read_exported(call, slot, value, table)))
        return false;
    if (slot->arg->kind != CUPACT_ARG_ARRAY || slot->array.memory != CUPACT_MEMORY_DEVICE ||
        py_shares_producer(call, slot, table))
        return true;
    void *stream = NULL;
    if (table->current_stream(DL_CUDA, slot->array.device, &stream))
        return false;
    slot->producer = py_name_stream(stream, slot->array.device);
    return true;
}

/* JAX's arrays are immutable, which its capsules cannot say, and it takes -1 for a handle. */
static bool is_jax(PyObject *value) {
    return py_is_from(value, "jaxlib.") || py_is_from(value, "jax.");
}

static PyObject *stream_argument(PyObject *value, void *consumer) {
    PyObject *where = PyObject_CallMethodNoArgs(value, py_names.__dlpack_device__);
    PyObject *first = where ? PySequence_GetItem(where, 0) : NULL;
    long kind = first ? PyLong_AsLong(first) : -1;
    Py_XDECREF(first);
    Py_XDECREF(where);
    if (PyErr_Occurred())
        return NULL;
    if ((kind != DL_CUDA && kind != DL_CUDA_MANAGED) || (!consumer && is_jax(value)))
        Py_RETURN_NONE;
    return consumer ? PyLong_FromVoidPtr(consumer) : PyLong_FromLong(-1);
}

static PyObject *export_capsule(PyObject *value, void *consumer) {
    PyObject *keywords = Py_BuildValue("{sNs(ii)}", "stream", stream_argument(value, consumer),
                                       "max_version", DL_MAJOR_VERSION, 0);
    PyObject *method = keywords ? PyObject_GetAttr(value, py_names.__dlpack__) : NULL;
    PyObject *capsule = method ? PyObject_VectorcallDict(method, NULL, 0, keywords) : NULL;
    if (method && !capsule && PyErr_ExceptionMatches(PyExc_TypeError)) {
        PyErr_Clear(); /* The protocol's way to meet a producer older than max_version. */
        if (PyDict_DelItemString(keywords, "max_version") == 0)
            capsule = PyObject_VectorcallDict(method, NULL, 0, keywords);
    }
    Py_XDECREF(method);
    Py_XDECREF(keywords);
    return capsule;
}

static bool take_capsule(py_call *call, py_array *slot, PyObject *value, PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, "dltensor_versioned")) {
        dl_versioned *managed = PyCapsule_GetPointer(capsule, "dltensor_versioned");
        PyCapsule_SetName(capsule, "used_dltensor_versioned");
        return take_versioned(call, slot, value, managed);
    }
    if (!PyCapsule_IsValid(capsule, "dltensor"))
        return py_refuse(call, slot->arg, value, "whose __dlpack__ gave no DLPack capsule");
    dl_unversioned *managed = PyCapsule_GetPointer(capsule, "dltensor");
    PyCapsule_SetName(capsule, "used_dltensor");
    py_keep(slot, (cupact_owner){managed, delete_unversioned});
    slot->array.read_only = is_jax(value);
    return describe(call, slot, value, &managed->tensor);
}

bool py_read_dlpack(py_call *call, py_array *slot, PyObject *value, void *consumer) {
    PyObject *capsule = export_capsule(value, consumer);
    if (!capsule)
        return refuse_export(call, slot, value, PyExc_BufferError);
    bool taken = take_capsule(call, slot, value, capsule);
    Py_DECREF(capsule);
    return taken;
}
