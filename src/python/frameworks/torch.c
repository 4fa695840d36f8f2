/* PyTorch's tensors. Its allocator reuses memory in stream order, and a reference that outlasts a
 * tensor would defeat that. So the allocator is told of the launch's stream, and keeps the memory
 * itself (LAUNCH-5). A reference to the storage is held only where it cannot:
 * - for memory that it did not allocate, or that is pinned;
 * - on a stream that might be destroyed before the allocator records its event there;
 * - in a graph, unless the memory is in the pool of that very capture (GRAPH-2). */
#include "frameworks/torch.h"

#include "core/call.h"
#include "core/convert.h"
#include "core/errors.h"
#include "core/owner.h"
#include "core/shared_stream.h"
#include "core/stream_name.h"
#include "frameworks/torch_native.h"
#include "protocols/dlpack.h"
#include "protocols/read.h"
#include "protocols/read_dlpack.h"

constexpr int KNOWN_SEGMENTS = 8;

/* What is known of one allocation. It is an attribute of the storage, so it goes with that, and its
 * reference count tells the runtime whether the caller still has the memory (CLEAN-11). */
typedef struct storage_note {
    PyObject_HEAD char *base;
    size_t bytes;
    bool is_allocators;
    _Atomic uint64_t recorded[2]; /* The keys of the latest streams that the allocator was told. */
} storage_note;

PyTypeObject py_storage_note_type = {TYPE_HEAD, .tp_name = "cupact._StorageNote",
                                     .tp_basicsize = sizeof(storage_note),
                                     .tp_flags = Py_TPFLAGS_DEFAULT};

static bool has_array(PyObject *value) {
    return py_is_from(value, "torch._C.TensorBase");
}

/* Asking the type spares a search of the object's dictionary. */
static PyObject *call_method(PyObject *object, PyObject *name) {
    PyObject *method = _PyType_LookupRef(Py_TYPE(object), name);
    PyObject *result =
        method ? PyObject_CallOneArg(method, object) : PyObject_CallMethodNoArgs(object, name);
    Py_XDECREF(method);
    return result;
}

/* ---- Reading ---- */

static bool refuse_if(py_call *call, py_array *slot, PyObject *question, const char *why) {
    PyObject *method = nullptr;
    if (PyObject_GetOptionalAttr(slot->value, question, &method) <= 0)
        return !PyErr_Occurred();
    PyObject *answer = PyObject_CallNoArgs(method);
    bool done = answer && (answer != Py_True || py_refuse_array(call, slot, slot->value, why));
    Py_XDECREF(answer);
    Py_DECREF(method);
    return done;
}

/* Before 2.10 there is no table. A capsule serves, if PyTorch is asked to order nothing. */
static bool read_without_table(py_call *call, py_array *slot, const py_loaded *torch) {
    PyObject *capsule = PyObject_CallMethodOneArg(torch->helper, py_names.export, slot->value);
    if (!capsule)
        return py_refuse_export(call, slot, slot->value, PyExc_Exception);
    bool read = py_read_capsule(call, slot, slot->value, capsule);
    Py_DECREF(capsule);
    cupact_owner *owner = slot->borrowed ? &slot->temporary : &slot->array.owner;
    py_disown(*owner);
    *owner = py_owner(nullptr);
    return read;
}

[[gnu::noinline]] static storage_note *make_note(PyObject *storage, size_t bytes) {
    storage_note *note = (storage_note *)PyType_GenericAlloc(&py_storage_note_type, 0);
    PyObject *address = note ? call_method(storage, py_names.data_ptr) : nullptr;
    PyObject *resizable = address && py_to_address(address, &note->base)
                              ? call_method(storage, py_names.resizable)
                              : nullptr;
    if (resizable) {
        note->bytes = bytes;
        note->is_allocators = resizable == Py_True;
    }
    if (!resizable || PyObject_SetAttr(storage, py_names._cupact_note, (PyObject *)note) < 0)
        Py_CLEAR(note);
    Py_XDECREF(resizable);
    Py_XDECREF(address);
    return note;
}

static bool covers(const storage_note *note, const cupact_array *array) {
    size_t offset = (uintptr_t)array->address - (uintptr_t)note->base;
    return note->base && offset <= note->bytes && array->bytes <= note->bytes - offset;
}

/* A tensor can be given other storage at any time, so the call holds on to the one that it saw. */
static bool read_storage(py_call *call, py_array *slot, const py_loaded *torch) {
    PyObject *storage = slot->storage = call_method(slot->value, py_names.untyped_storage);
    Py_ssize_t bytes = storage ? PyObject_Length(storage) : -1;
    if (bytes < 0)
        return py_refuse_export(call, slot, slot->value, PyExc_RuntimeError);
    slot->array.owned_bytes = (size_t)bytes;
    bool is_covered = slot->array.bytes <= (size_t)bytes;
    if (torch && is_covered && slot->array.bytes) {
        if (PyObject_GetOptionalAttr(storage, py_names._cupact_note, &slot->note) < 0)
            return false;
        const storage_note *note = (storage_note *)slot->note;
        if (!note || !Py_IS_TYPE(slot->note, &py_storage_note_type) ||
            note->bytes != (size_t)bytes || !covers(note, &slot->array))
            Py_XSETREF(slot->note, (PyObject *)make_note(storage, (size_t)bytes));
        if (!slot->note)
            return py_refuse_export(call, slot, slot->value, PyExc_RuntimeError);
        is_covered = covers((storage_note *)slot->note, &slot->array);
    }
    return is_covered || py_refuse_array(call, slot, slot->value, "with no memory behind it");
}

static bool read_array(py_call *call, py_array *slot, PyObject *value) {
    py_loaded *torch = py_torch.loaded;
    bool is_plain = torch && torch->array_type == (PyObject *)Py_TYPE(value);
    if (!is_plain && !py_framework_find(&py_torch, &torch))
        return false;
    const dl_exchange_table *table = is_plain ? torch->table : py_exchange_table(Py_TYPE(value));
    if (!torch && !(table && table->export_view))
        return table ? py_read_exchange_table(call, slot, value, table)
                     : py_prepare_dlpack(slot, value);
    dl_tensor tensor;
    if (!(!table || !table->export_view ? read_without_table(call, slot, torch)
          : table->export_view(value, &tensor)
              ? py_refuse_export(call, slot, value, PyExc_RuntimeError)
              : py_describe_tensor(call, slot, value, &tensor)))
        return false;
    if (!py_is_refused(slot) && py_torch_may_be_lazy(torch, value) &&
        !(refuse_if(call, slot, py_names.is_conj,
                    "that is lazily conjugated: use resolve_conj()") &&
          refuse_if(call, slot, py_names.is_neg, "that is lazily negated: use resolve_neg()")))
        return false;
    bool is_on_device = slot->array.memory == CUPACT_MEMORY_DEVICE;
    if (!py_is_refused(slot) && !py_torch_is_allocators(torch, slot) &&
        !read_storage(call, slot, torch))
        return false;
    if (py_is_refused(slot) || !is_on_device || py_shares_producer(call, slot, &py_torch))
        return true;
    return table ? py_read_table_stream(slot, table)
                 : py_framework_stream(torch, slot->array.device, &slot->producer);
}

/* ---- Keeping ---- */

/* The helper's answer for a stream is kept in its dictionary `streams`. None means that the
 * allocator must not be told of that stream. */
static PyObject *stream_for_allocator(const py_loaded *torch, py_stream_name name) {
    PyObject *known = PyObject_GetAttr(torch->helper, py_names.streams);
    PyObject *key = known ? PyLong_FromUnsignedLong(py_stream_key(name)) : nullptr;
    PyObject *stream = key ? PyObject_GetItem(known, key) : nullptr;
    if (key && !stream && PyErr_ExceptionMatches(PyExc_KeyError)) {
        PyErr_Clear();
        stream = PyObject_CallMethod(torch->helper, "learn_stream", "OKii", key, name.handle,
                                     name.device, py_preserve_stream(name.handle));
    }
    Py_XDECREF(key);
    Py_XDECREF(known);
    return stream;
}

/* 1 if the allocator now knows that the stream uses the memory, 0 if it cannot, -1 for an error. */
[[gnu::noinline]] static int record_stream(py_array *slot, py_stream_name name) {
    PyObject *stream = stream_for_allocator(py_torch.loaded, name);
    PyObject *result = stream && stream != Py_None
                           ? PyObject_CallMethodOneArg(slot->value, py_names.record_stream, stream)
                           : nullptr;
    int recorded = result ? 1 : stream == Py_None ? 0 : -1;
    Py_XDECREF(result);
    Py_XDECREF(stream);
    storage_note *note = (storage_note *)slot->note;
    if (recorded > 0 && note->recorded[0] != py_stream_key(name)) {
        note->recorded[1] = atomic_exchange(&note->recorded[0], py_stream_key(name));
        py_torch_note_lasting(name);
    }
    return recorded;
}

/* The latest segments that this thread found in the pool of a capture. */
static thread_local struct {
    uint64_t capture;
    unsigned long long start, bytes;
} own_segments[KNOWN_SEGMENTS];

static bool is_in_own_pool(const py_array *slot, uint64_t capture) {
    for (size_t i = 0; i < KNOWN_SEGMENTS; i++)
        if (own_segments[i].capture == capture &&
            (uintptr_t)slot->array.address - own_segments[i].start < own_segments[i].bytes)
            return true;
    return false;
}

[[gnu::noinline]] static int leave_to_capture(py_array *slot, py_stream_name name,
                                              uint64_t capture) {
    static thread_local size_t found;
    PyObject *segment = PyObject_CallMethod(py_torch.loaded->helper, "own_segment", "KKiK", capture,
                                            name.handle, name.device, slot->array.address);
    size_t place = found++ % KNOWN_SEGMENTS;
    bool is_own =
        segment && segment != Py_None &&
        PyArg_Parse(segment, "(KK)", &own_segments[place].start, &own_segments[place].bytes);
    own_segments[place].capture = is_own ? capture : 0;
    Py_XDECREF(segment);
    return is_own ? record_stream(slot, name) : PyErr_Occurred() ? -1 : 0;
}

static int leave_to_allocator(py_call *call, py_array *slot) {
    const storage_note *note = (storage_note *)slot->note;
    if (!call->stream || !note || !note->is_allocators ||
        slot->array.memory != CUPACT_MEMORY_DEVICE)
        return 0;
    py_torch_learn_allocator(py_torch.loaded, slot->value);
    py_stream_name name = py_name_of(call->stream);
    if (!py_ok(py_call_find_capture(call)))
        return -1;
    if (call->capture)
        return leave_to_capture(slot, name, call->capture);
    uint64_t key = py_stream_key(name);
    if (py_same_stream(name, slot->producer))
        return note->recorded[0] == key || note->recorded[1] == key ? 1 : record_stream(slot, name);
    /* The note is not trusted here, since resize_() can put another allocation in the same place.
     * The allocator would let dropped memory pile up without bound, so the runtime counts it. */
    int recorded = record_stream(slot, name);
    if (recorded > 0 && note->bytes >= CUPACT_MIN_COUNTED_BYTES)
        slot->array.owner = py_owner(slot->note);
    return recorded;
}

static bool keep(py_call *call, py_array *slot) {
    if (slot->borrowed || py_is_refused(slot) || slot->array.owner.release)
        return true;
    /* With no storage in hand, the tensor is known to be the allocator's. */
    if (!slot->storage && !slot->is_deferred && call->stream &&
        py_same_stream(py_name_of(call->stream), slot->producer))
        return call->has_deferred = slot->is_deferred = true;
    if (!slot->storage && !read_storage(call, slot, py_torch.loaded))
        return false;
    if (py_is_refused(slot))
        return true;
    int left = leave_to_allocator(call, slot);
    if (left == 0)
        slot->array.owner = py_owner(slot->storage);
    return left >= 0;
}

static bool keep_detached(const py_array *slot, uint64_t capture) {
    return (!capture || is_in_own_pool(slot, capture)) && py_torch_record_current_stream(slot);
}

py_framework py_torch = {.name = &py_names.torch,
                         .has_array = has_array,
                         .read = read_array,
                         .keep = keep,
                         .keep_detached = keep_detached};
