/* Arrays that come through DLPack: its C exchange table, or __dlpack__. */
#include "protocols/read_dlpack.h"

#include "core/owner.h"
#include "core/stream_name.h"
#include "protocols/read.h"

static cupact_type type_of(dl_element element) {
    for (cupact_type type = CUPACT_OPAQUE - 1; type > CUPACT_UNTYPED; type--)
        if (dl_element_of(type).code == element.code && dl_element_of(type).bits == element.bits)
            return type;
    return CUPACT_OPAQUE;
}

bool py_describe_tensor(py_call *call, py_array *slot, PyObject *value, const dl_tensor *tensor) {
    cupact_array *array = &slot->array;
    if (tensor->device_kind == DL_CUDA)
        array->memory = CUPACT_MEMORY_DEVICE;
    else if (tensor->device_kind == DL_CUDA_HOST || tensor->device_kind == DL_CUDA_MANAGED)
        array->memory = CUPACT_MEMORY_PINNED;
    else if (tensor->device_kind == DL_CPU)
        array->memory = CUPACT_MEMORY_PAGEABLE;
    else
        return py_refuse_array(call, slot, value, "on a device that is not CUDA's");
    array->address = (char *)tensor->data + tensor->byte_offset;
    array->device = tensor->device;
    array->type = type_of(tensor->element);
    size_t bits = (size_t)tensor->element.bits * tensor->element.lanes;
    bool is_packed = bits % 8 && !slot->is_padded;
    py_set_layout(slot, is_packed ? bits : (bits + 7) / 8, tensor->dimensions, tensor->shape,
                  tensor->strides);
    if (is_packed) {
        /* A last byte that is only partly the array's is a gap too. */
        array->has_gaps |= array->bytes % 8 != 0;
        array->bytes = (array->bytes + 7) / 8;
        slot->permutation = 0;
    }
    return array->memory != CUPACT_MEMORY_PAGEABLE || py_find_pinned(array);
}

/* An export, with the array that it came from. Nothing else tells whether the caller still has the
 * memory (CLEAN-11). */
typedef struct taken_export {
    dl_versioned *versioned;
    dl_unversioned *unversioned;
    PyObject *array;
    Py_ssize_t inner_references; /* How many the export itself has to the array. */
} taken_export;

static void call_deleter(const taken_export *taken) {
    if (taken->versioned && taken->versioned->deleter)
        taken->versioned->deleter(taken->versioned);
    if (taken->unversioned && taken->unversioned->deleter)
        taken->unversioned->deleter(taken->unversioned);
}

static void end_export(void *data) {
    taken_export *taken = data;
    call_deleter(taken);
    Py_DECREF(taken->array);
    free(taken);
}

const void *py_exported_object(cupact_owner owner) {
    const taken_export *taken = owner.release == end_export ? owner.data : nullptr;
    if (!taken || taken->inner_references < 0 || taken->inner_references > 1)
        return nullptr;
    return (char *)taken->array + taken->inner_references;
}

static bool take(py_call *call, py_array *slot, PyObject *value, taken_export found) {
    taken_export *taken = malloc(sizeof *taken);
    if (!taken) {
        call_deleter(&found);
        return PyErr_NoMemory();
    }
    *taken = found;
    taken->inner_references = Py_REFCNT(value) - slot->references_before;
    taken->array = py_owner(value).data;
    py_keep(slot, (cupact_owner){taken, end_export});
    if (!found.versioned)
        return py_describe_tensor(call, slot, value, &found.unversioned->tensor);
    if (found.versioned->major != DL_MAJOR_VERSION)
        return py_refuse_array(call, slot, value, "of an unknown DLPack version");
    /* What a kernel wrote to a copy would be lost. */
    slot->array.read_only |= (found.versioned->flags & (DL_READ_ONLY | DL_IS_COPY)) != 0;
    slot->is_padded = found.versioned->flags & DL_IS_PADDED;
    return py_describe_tensor(call, slot, value, &found.versioned->tensor);
}

bool py_refuse_export(py_call *call, py_array *slot, PyObject *value, PyObject *expected) {
    if (!PyErr_ExceptionMatches(expected))
        return false;
    PyObject *type = nullptr, *error = nullptr, *traceback = nullptr;
    PyErr_Fetch(&type, &error, &traceback);
    PyObject *why = PyUnicode_FromFormat("that cannot be exported: %S", error);
    const char *text = why ? PyUnicode_AsUTF8(why) : nullptr;
    bool refused = text && py_refuse_array(call, slot, value, text);
    Py_XDECREF(why);
    Py_XDECREF(type);
    Py_XDECREF(error);
    Py_XDECREF(traceback);
    return refused;
}

bool py_has_dlpack(PyTypeObject *type) {
    PyObject *method = _PyType_LookupRef(type, py_names.__dlpack__);
    Py_XDECREF(method);
    return method != nullptr;
}

const dl_exchange_table *py_exchange_table(PyTypeObject *type) {
    static const char name[] = "dlpack_exchange_api";
    PyObject *capsule = _PyType_LookupRef(type, py_names.__dlpack_c_exchange_api__);
    if (!capsule)
        return nullptr;
    const dl_exchange_table *table = PyCapsule_GetPointer(capsule, name);
    if (!table)
        PyErr_Clear(); /* An earlier draft of the protocol, or a subclass that opts out. */
    Py_DECREF(capsule);
    while (table && table->major != DL_MAJOR_VERSION)
        table = table->older;
    return table;
}

bool py_read_table_stream(py_array *slot, const dl_exchange_table *table) {
    void *stream = nullptr;
    if (table->current_stream(DL_CUDA, slot->array.device, &stream))
        return false;
    slot->producer = py_name_stream(stream, slot->array.device);
    return true;
}

bool py_read_exchange_table(py_call *call, py_array *slot, PyObject *value,
                            const dl_exchange_table *table) {
    taken_export found = {};
    slot->references_before = Py_REFCNT(value);
    if (table->export_owned(value, &found.versioned) != 0)
        return py_refuse_export(call, slot, value, PyExc_BufferError);
    if (!take(call, slot, value, found))
        return false;
    return py_is_refused(slot) || slot->array.memory != CUPACT_MEMORY_DEVICE ||
           py_shares_producer(call, slot, table) || py_read_table_stream(slot, table);
}

bool py_prepare_dlpack(py_array *slot, PyObject *value) {
    PyObject *where = PyObject_CallMethodNoArgs(value, py_names.__dlpack_device__);
    int kind = 0;
    slot->is_waiting =
        where && PyArg_Parse(where, "(ii);__dlpack_device__ must return two integers", &kind,
                             &slot->array.device);
    slot->takes_stream = kind == DL_CUDA || kind == DL_CUDA_MANAGED;
    slot->array.memory = kind == DL_CUDA ? CUPACT_MEMORY_DEVICE : CUPACT_MEMORY_PAGEABLE;
    Py_XDECREF(where);
    return slot->is_waiting;
}

static PyObject *stream_argument(const py_array *slot, void *consumer) {
    if (!slot->takes_stream || (!consumer && slot->needs_real_stream))
        Py_RETURN_NONE;
    return consumer ? PyLong_FromVoidPtr(consumer) : PyLong_FromLong(-1);
}

static PyObject *export_capsule(const py_array *slot, void *consumer) {
    PyObject *value = slot->value;
    PyObject *keywords = Py_BuildValue("{sNs(ii)}", "stream", stream_argument(slot, consumer),
                                       "max_version", DL_MAJOR_VERSION, 0);
    PyObject *method = keywords ? PyObject_GetAttr(value, py_names.__dlpack__) : nullptr;
    PyObject *capsule = method ? PyObject_VectorcallDict(method, nullptr, 0, keywords) : nullptr;
    if (method && !capsule && PyErr_ExceptionMatches(PyExc_TypeError)) {
        PyErr_Clear(); /* The protocol's way to meet a producer older than max_version. */
        if (PyDict_DelItemString(keywords, "max_version") == 0)
            capsule = PyObject_VectorcallDict(method, nullptr, 0, keywords);
    }
    Py_XDECREF(method);
    Py_XDECREF(keywords);
    return capsule;
}

bool py_read_capsule(py_call *call, py_array *slot, PyObject *value, PyObject *capsule) {
    taken_export found = {};
    if (PyCapsule_IsValid(capsule, "dltensor_versioned"))
        found.versioned = PyCapsule_GetPointer(capsule, "dltensor_versioned");
    else if (PyCapsule_IsValid(capsule, "dltensor"))
        found.unversioned = PyCapsule_GetPointer(capsule, "dltensor");
    else
        return py_refuse_array(call, slot, value, "whose __dlpack__ gave no DLPack capsule");
    PyCapsule_SetName(capsule, found.versioned ? "used_dltensor_versioned" : "used_dltensor");
    return take(call, slot, value, found);
}

bool py_read_dlpack(py_call *call, py_array *slot, void *consumer) {
    slot->is_waiting = false;
    slot->references_before = Py_REFCNT(slot->value);
    PyObject *capsule = export_capsule(slot, consumer);
    if (!capsule)
        return py_refuse_export(call, slot, slot->value, PyExc_BufferError);
    bool taken = py_read_capsule(call, slot, slot->value, capsule);
    Py_DECREF(capsule);
    return taken;
}
