/* Chooses a call's stream, and orders it after the libraries that made its arrays. */
#include "call.h"

/* Takes over the reference to the Stream, which is NULL after an error. */
static bool use_stream(py_call *call, PyObject *stream) {
    call->held = stream;
    call->stream = stream ? py_handle(stream) : NULL;
    return stream != NULL;
}

static const char *declaration(const py_call *call, const py_array *slot) {
    size_t count = 0;
    const cupact_parameter *all =
        call->kernel ? cupact_kernel_parameters(call->kernel, &count) : NULL;
    return slot->position < count && *all[slot->position].text ? all[slot->position].text
                                                               : "an array";
}

/* An array on another device is left for the runtime to refuse. */
static bool follow_producers(py_call *call) {
    const py_array *first = NULL;
    for (const py_array *slot = call->arrays; slot; slot = slot->next) {
        if (!slot->producer.handle)
            continue;
        first = first ? first : slot;
        if (slot->producer.device == first->producer.device &&
            slot->producer.handle != first->producer.handle) {
            PyErr_Format(PyExc_ValueError,
                         "the libraries of argument %zu (%s) and argument %zu (%s) are using "
                         "different streams, %p and %p: name a stream, which will wait for both",
                         first->position + 1, declaration(call, first), slot->position + 1,
                         declaration(call, slot), first->producer.handle, slot->producer.handle);
            return false;
        }
    }
    return !first || use_stream(call, py_shared_stream(first->producer));
}

bool py_wait_for(cupact_stream *stream, py_stream_name name) {
    PyObject *producer = py_shared_stream(name);
    bool capturing = false;
    bool done = producer && py_ok(cupact_stream_is_capturing(py_handle(producer), &capturing)) &&
                (capturing || py_ok(cupact_stream_wait_stream(stream, py_handle(producer))));
    Py_XDECREF(producer);
    return done;
}

static bool needs_order(const py_array *slot, py_stream_name consumer) {
    return slot->waiting || (slot->producer.handle && !py_same_stream(slot->producer, consumer));
}

static bool export_waiting(py_call *call, py_array *slot, void *consumer) {
    PyObject *value = slot->waiting;
    slot->waiting = NULL;
    return py_read_dlpack(call, slot, value, consumer);
}

static bool order_after_producers(py_call *call) {
    py_stream_name consumer = call->stream ? py_name_of(call->stream) : py_name_stream(NULL, 0);
    py_array *slot = call->arrays;
    while (slot && !needs_order(slot, consumer))
        slot = slot->next;
    bool capturing = false;
    if (slot && call->stream && !py_ok(cupact_stream_is_capturing(call->stream, &capturing)))
        return false;
    if (capturing)
        return py_call_without_stream(call);
    for (py_stream_name last = consumer; slot; slot = slot->next) {
        if (slot->waiting) {
            if (!export_waiting(call, slot, consumer.handle))
                return false;
        } else if (needs_order(slot, consumer) && !py_same_stream(slot->producer, last)) {
            last = slot->producer;
            if (!py_wait_for(call->stream, last))
                return false;
        }
    }
    return true;
}

__attribute__((noinline)) static bool order_arrays(py_call *call) {
    return (call->stream || follow_producers(call)) && order_after_producers(call);
}

bool py_call_choose_stream(py_call *call, cupact_stream *named) {
    call->stream = named;
    if (!named)
        call->stream = call->retained = py_open_capture();
    return !call->arrays || order_arrays(call);
}

bool py_call_on(py_call *call, PyObject *named) {
    if (named && named != Py_None && !use_stream(call, py_stream(named)))
        return false;
    return py_call_choose_stream(call, call->stream);
}

bool py_call_without_stream(py_call *call) {
    for (py_array *slot = *call->unexported; slot; slot = slot->next)
        if (slot->waiting && !export_waiting(call, slot, NULL))
            return false;
    call->unexported = call->last;
    return true;
}
