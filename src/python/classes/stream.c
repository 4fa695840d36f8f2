/* Stream and Event. */
#include "classes/stream.h"

#include "classes/callbacks.h"
#include "classes/completion.h"
#include "core/call.h"
#include "core/convert.h"
#include "core/errors.h"
#include "core/object.h"
#include "core/owner.h"
#include "core/shared_stream.h"
#include "core/stream_name.h"
#include "core/wrappers.h"
#include "frameworks/table.h"
#include "streams/capture.h"
#include "streams/foreign_stream.h"
#include "streams/order.h"

static PyObject *stream_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    int device = CUPACT_CURRENT_DEVICE, priority = 0;
    cupact_stream *stream = nullptr;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|O&$i:Stream", KEYWORDS("device", "priority"),
                                     py_to_device, &device, &priority) ||
        !py_ok(cupact_stream_create(device, priority, &stream)))
        return nullptr;
    PyObject *self = py_wrap(type, stream);
    if (self)
        py_list_own_stream((py_own_stream *)self);
    return self;
}

static void stream_deallocate(PyObject *self) {
    py_unlist_own_stream((py_own_stream *)self);
    py_object_type.tp_dealloc(self);
}

static PyObject *stream_adopt(PyObject *Py_UNUSED(type), PyObject *args, PyObject *keywords) {
    PyObject *foreign = nullptr, *keep = Py_None;
    int device = CUPACT_CURRENT_DEVICE;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O|$O&O:adopt",
                                     KEYWORDS("stream", "device", "owner"), &foreign, py_to_device,
                                     &device, &keep))
        return nullptr;
    py_stream_name name = {nullptr, device};
    if (PyIndex_Check(foreign) ? !py_to_address(foreign, &name.handle)
                               : !py_name_foreign_stream(foreign, &name))
        return nullptr;
    cupact_owner owner;
    if (!py_tuple_owner(foreign, &keep, 1, &owner))
        return nullptr;
    cupact_stream *stream = nullptr;
    cupact_status status = cupact_stream_adopt(
        name.handle, device == CUPACT_CURRENT_DEVICE ? name.device : device, owner, &stream);
    return py_taken(status, owner) ? py_wrap(&py_stream_type, stream) : nullptr;
}

static PyObject *stream_handle(PyObject *self, void *Py_UNUSED(closure)) {
    return py_is_open(self) ? PyLong_FromVoidPtr(cupact_stream_handle(py_handle(self))) : nullptr;
}

static PyObject *stream_device(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLong(cupact_stream_device(py_handle(self)));
}

static PyObject *stream_protocol(PyObject *self, PyObject *Py_UNUSED(args)) {
    return Py_BuildValue("iN", 0, stream_handle(self, nullptr));
}

static PyObject *stream_ask(PyObject *self, cupact_status (*ask)(cupact_stream *, bool *)) {
    bool answer = false;
    return py_ok(ask(py_handle(self), &answer)) ? PyBool_FromLong(answer) : nullptr;
}

static PyObject *stream_is_capturing(PyObject *self, PyObject *Py_UNUSED(args)) {
    return stream_ask(self, cupact_stream_is_capturing);
}

static PyObject *stream_query(PyObject *self, PyObject *Py_UNUSED(args)) {
    return stream_ask(self, cupact_stream_query);
}

static PyObject *stream_synchronize(PyObject *self, PyObject *Py_UNUSED(args)) {
    return py_none(cupact_stream_synchronize(py_handle(self)));
}

static PyObject *stream_wait(PyObject *self, PyObject *what) {
    if (Py_IS_TYPE(what, &py_event_type))
        return py_none(cupact_stream_wait_event(py_handle(self), py_handle(what)));
    PyObject *waited = Py_IS_TYPE(what, &py_stream_type)
                           ? Py_NewRef(Py_None)
                           : py_frameworks_ask("wait", "(OO)", self, what);
    Py_XDECREF(waited);
    if (waited != Py_None)
        return waited ? Py_NewRef(Py_None) : nullptr;
    PyObject *other = py_stream(what);
    if (!other)
        return nullptr;
    PyObject *result = py_none(cupact_stream_wait_stream(py_handle(self), py_handle(other)));
    Py_DECREF(other);
    return result;
}

static PyObject *stream_host_function(PyObject *self, PyObject *const *args, Py_ssize_t count) {
    if (count < 1)
        return PyErr_Format(PyExc_TypeError, "host_function() needs a function");
    if (!py_is_callable(args[0], "a host function"))
        return nullptr;
    cupact_owner owner = py_owner(count == 1 ? args[0] : nullptr);
    if ((count > 1 && !py_tuple_owner(args[0], args + 1, (size_t)count - 1, &owner)) ||
        !py_taken(cupact_host_function(py_handle(self), py_run_host_function, owner), owner))
        return nullptr;
    Py_RETURN_NONE;
}

static PyObject *stream_repr(PyObject *self) {
    return py_repr(self, "%p on device %d", py_name_of(py_handle(self)).handle,
                   cupact_stream_device(py_handle(self)));
}

static PyMethodDef stream_methods[] = {
    SHARED_BY_COPIES(Stream),
    METHOD(Stream, adopt, stream_adopt, WITH_KEYWORDS | METH_STATIC),
    METHOD(Stream, __cuda_stream__, stream_protocol, METH_NOARGS),
    METHOD(Stream, is_capturing, stream_is_capturing, METH_NOARGS),
    METHOD(Stream, query, stream_query, METH_NOARGS),
    METHOD(Stream, synchronize, stream_synchronize, METH_NOARGS),
    METHOD(Stream, wait, stream_wait, METH_O),
    METHOD(Stream, host_function, stream_host_function, METH_FASTCALL),
    METHOD(Stream, on_completion, py_on_completion, WITH_KEYWORDS),
    METHOD(Stream, capture, py_capture, METH_NOARGS),
    METHOD(Stream, begin_capture, py_capture_begin, METH_NOARGS),
    {},
};

static PyGetSetDef stream_getters[] = {
    GETTER(Stream, handle, stream_handle),
    GETTER(Stream, device, stream_device),
    {},
};

PyTypeObject py_stream_type = {
    OBJECT_TYPE(Stream, py_own_stream), .tp_new = stream_new,
    .tp_dealloc = stream_deallocate,    .tp_repr = stream_repr,
    .tp_methods = stream_methods,       .tp_getset = stream_getters,
};

static PyObject *event_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    int device = CUPACT_CURRENT_DEVICE;
    cupact_event *event = nullptr;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|O&:Event", KEYWORDS("device"), py_to_device,
                                     &device) ||
        !py_ok(cupact_event_create(device, &event)))
        return nullptr;
    return py_wrap(type, event);
}

static PyObject *event_handle(PyObject *self, void *Py_UNUSED(closure)) {
    return py_is_open(self) ? PyLong_FromVoidPtr(cupact_event_handle(py_handle(self))) : nullptr;
}

static PyObject *event_record(PyObject *self, PyObject *args, PyObject *keywords) {
    PyObject *stream = nullptr;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|O:record", KEYWORDS("stream"), &stream))
        return nullptr;
    py_call call;
    py_call_begin(&call);
    call.device = cupact_event_device(py_handle(self));
    return py_call_result(&call, py_call_on(&call, stream) &&
                                     py_ok(cupact_event_record(py_handle(self), call.stream)));
}

static PyObject *event_query(PyObject *self, PyObject *Py_UNUSED(args)) {
    bool reached = false;
    return py_ok(cupact_event_query(py_handle(self), &reached)) ? PyBool_FromLong(reached)
                                                                : nullptr;
}

static PyObject *event_synchronize(PyObject *self, PyObject *Py_UNUSED(args)) {
    return py_none(cupact_event_synchronize(py_handle(self)));
}

static PyMethodDef event_methods[] = {
    METHOD(Event, record, event_record, WITH_KEYWORDS),
    METHOD(Event, query, event_query, METH_NOARGS),
    METHOD(Event, synchronize, event_synchronize, METH_NOARGS),
    {},
};

static PyGetSetDef event_getters[] = {GETTER(Event, handle, event_handle), {}};

PyTypeObject py_event_type = {
    OBJECT_TYPE(Event, py_object),
    .tp_new = event_new,
    .tp_methods = event_methods,
    .tp_getset = event_getters,
};
