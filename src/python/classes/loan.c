/* LAUNCH-11. An importer gives memory back when its array is dropped, though its work on that array
 * may still be queued. So the memory is kept until every stream that may have such work has passed
 * that point: the importer's, the legacy stream, and the streams that the frameworks deal out.
 *
 * The end of a loan can come on any thread and under any lock, so it only joins a list. The
 * finalizer thread then places the fences, once for all the loans that it finds there. */
#include "classes/loan.h"

#include "core/convert.h"
#include "core/errors.h"
#include "core/shared_stream.h"
#include "core/stream_name.h"
#include "core/turn.h"
#include "core/wrappers.h"
#include "frameworks/jax.h"
#include "frameworks/loaded.h"
#include "frameworks/table.h"
#include "streams/sharing.h"

static _Atomic(py_loan *) ended;
/* For each device, a tuple of Streams that lasts for good. */
static _Atomic(PyObject *) pooled_streams[MAX_DEVICES];

static const cupact_array *array_of(const py_loan *loan) {
    return cupact_buffer_array(loan->memory);
}

py_loan *py_lend(PyObject *buffer) {
    const cupact_array *array = &((py_buffer *)buffer)->array;
    if (array->has_gaps) {
        PyErr_SetString(PyExc_BufferError, "a Buffer with gaps cannot be exported");
        return nullptr;
    }
    py_loan *loan = calloc(1, sizeof *loan);
    if (!loan)
        return (py_loan *)PyErr_NoMemory();
    loan->count = (int64_t)(array->bytes / cupact_type_size(array->type));
    loan->stride = 1;
    if (py_ok(cupact_buffer_adopt(array, &loan->memory)))
        return loan;
    free(loan);
    return nullptr;
}

static void free_loans(void *first) {
    for (py_loan *loan = first, *next; loan; loan = next) {
        next = loan->next;
        cupact_release(loan->memory);
        Py_XDECREF(loan->stream);
        Py_XDECREF(loan->holder);
        free(loan);
    }
}

/* If even this fails, the memory is leaked rather than reused. */
static void keep_until_idle(cupact_buffer *memory, int device) {
    (void)cupact_keep_until_idle(device, (cupact_owner){cupact_retain(memory), cupact_release});
}

/* Another thread may be adding to a capture, so this one must keep out of it. */
static cupact_status keep_on(cupact_stream *stream, const cupact_buffer *memory) {
    bool capturing = false;
    cupact_status status = cupact_stream_is_capturing(stream, &capturing);
    if (status != CUPACT_OK || capturing)
        return capturing ? CUPACT_ERROR_CAPTURE : status;
    return cupact_keep(stream, cupact_buffer_array(memory));
}

static void keep_on_device(cupact_buffer *all, int device, cupact_stream *legacy, bool always) {
    /* A fence on the legacy stream covers the blocking streams too, but a query does not. */
    bool is_idle = false;
    if (!always)
        (void)cupact_stream_query(legacy, &is_idle);
    if (!is_idle && keep_on(legacy, all) != CUPACT_OK)
        keep_until_idle(all, device);
    /* PyTorch waits for the device before it captures, so a capturing stream has nothing queued. */
    PyObject *streams = pooled_streams[device];
    for (Py_ssize_t i = 0; streams && i < PyTuple_GET_SIZE(streams); i++)
        (void)keep_on(py_handle(PyTuple_GET_ITEM(streams, i)), all);
}

static void fence_ended_loans(void *Py_UNUSED(data)) {
    py_loan *first = atomic_exchange(&ended, nullptr);
    cupact_buffer *all = nullptr;
    if (!first ||
        cupact_buffer_adopt(&(cupact_array){.owner = {first, free_loans}}, &all) != CUPACT_OK)
        return;
    cupact_stream *legacy[MAX_DEVICES] = {};
    bool has_frameworks = false;
    for (const py_loan *loan = first; loan; loan = loan->next) {
        int device = array_of(loan)->device;
        legacy[device] = py_legacy_stream(device); /* It was made with the loan. */
        has_frameworks |= loan->has_frameworks;
    }
    /* Each of the calls below would otherwise wait for its turn at the GIL. */
    void *state = turn_detach();
    for (const py_loan *loan = first; loan; loan = loan->next)
        if (loan->stream_is_unknown ||
            (loan->stream && keep_on(py_handle(loan->stream), loan->memory) != CUPACT_OK))
            keep_until_idle(loan->memory, array_of(loan)->device);
    for (int device = 0; device < MAX_DEVICES; device++)
        if (legacy[device])
            keep_on_device(all, device, legacy[device], has_frameworks);
    turn_attach(state);
    cupact_release(all);
}

void py_loan_end(py_loan *loan) {
    cupact_buffer *bell = loan->bell;
    if (!bell) {
        free_loans(loan);
        return;
    }
    loan->next = ended;
    while (!atomic_compare_exchange_weak(&ended, &loan->next, loan))
        continue;
    cupact_release(bell);
}

static bool find_pooled_streams(int device) {
    if (pooled_streams[device])
        return true;
    PyObject *handles = py_frameworks_ask("pooled_streams", "(i)", device);
    PyObject *list = handles && handles != Py_None ? PySequence_List(handles) : nullptr;
    for (Py_ssize_t i = 0; list && i < PyList_GET_SIZE(list); i++) {
        py_stream_name name = {.device = device};
        PyObject *stream = py_to_address(PyList_GET_ITEM(list, i), &name.handle)
                               ? py_shared_stream(name)
                               : nullptr;
        if (!stream || PyList_SetItem(list, i, stream) < 0)
            Py_CLEAR(list);
    }
    if (list)
        pooled_streams[device] = PyList_AsTuple(list);
    Py_XDECREF(list);
    Py_XDECREF(handles);
    return !PyErr_Occurred();
}

/* Work that named no stream, or that has only the memory's address, is on one of these. */
static bool wait_for_current_streams(py_loan *loan, cupact_stream *importer) {
    int device = array_of(loan)->device;
    py_stream_name names[FRAMEWORKS_WITH_STREAMS + 1] = {{LEGACY_STREAM, device}};
    size_t count = 1;
    for (size_t i = 0; i < FRAMEWORKS_WITH_STREAMS; i++) {
        py_loaded *loaded = nullptr;
        if (!py_framework_in_use(py_frameworks[i], &loaded) ||
            (loaded && !py_framework_stream(loaded, device, &names[count])))
            return false;
        loan->has_frameworks |= loaded != nullptr;
        count += loaded && names[count].handle != LEGACY_STREAM;
    }
    bool done = true;
    for (size_t i = 0; done && importer && i < count; i++) {
        if (names[i].handle == cupact_stream_handle(importer))
            continue;
        PyObject *other = py_shared_stream(names[i]);
        bool capturing = false;
        done = other && py_ok(cupact_stream_is_capturing(py_handle(other), &capturing)) &&
               (capturing || py_ok(cupact_stream_wait_stream(importer, py_handle(other))));
        Py_XDECREF(other);
    }
    return done;
}

/* JAX holds on to what it imports until its work has finished. */
static bool hold_stream(py_loan *loan, PyObject *stream) {
    py_stream_name name = py_name_of(py_handle(stream));
    if (name.handle == LEGACY_STREAM || py_jax_is_calling())
        return true;
    loan->holder = py_preserve_stream(name.handle)
                       ? Py_NewRef(Py_True)
                       : py_frameworks_ask("hold_stream", "(Ki)", name.handle, name.device);
    loan->stream_is_unknown = loan->holder == Py_None;
    loan->stream = Py_NewRef(stream);
    return loan->holder != nullptr;
}

bool py_loan_to_stream(py_loan *loan, void *handle) {
    int device = array_of(loan)->device;
    py_share_buffer(loan->memory);
    cupact_array bell = {.owner = {nullptr, fence_ended_loans}};
    if (!py_legacy_stream(device) || !find_pooled_streams(device) ||
        !py_ok(cupact_buffer_adopt(&bell, &loan->bell)))
        return false;
    if (!handle)
        return wait_for_current_streams(loan, nullptr);
    PyObject *stream = py_shared_stream(py_name_stream(handle, device));
    cupact_stream *importer = stream ? py_handle(stream) : nullptr;
    bool capturing = false;
    bool done = stream && py_ok(cupact_stream_is_capturing(importer, &capturing)) &&
                wait_for_current_streams(loan, capturing ? nullptr : importer) &&
                (capturing ? py_ok(cupact_keep(importer, array_of(loan)))
                           : py_ok(cupact_stream_wait_buffer(importer, loan->memory)) &&
                                 hold_stream(loan, stream));
    Py_XDECREF(stream);
    return done;
}
