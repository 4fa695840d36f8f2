/* A call's memory, and the end of what it held. */
#include "core/call.h"

#include "core/errors.h"
#include "core/owner.h"
#include "core/wrappers.h"

constexpr int ALIGNMENT = alignof(max_align_t);
constexpr int BLOCK_BYTES = 16384;
constexpr int DESCRIPTION_BYTES = 400;

void *py_call_take(py_call *call, size_t bytes) {
    bytes = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (bytes > call->room) {
        size_t room = Py_MAX(bytes, (size_t)BLOCK_BYTES);
        char *block = PyMem_Malloc(ALIGNMENT + room);
        if (!block)
            return PyErr_NoMemory();
        *(void **)block = call->blocks;
        call->blocks = block;
        call->free = block + ALIGNMENT;
        call->room = room;
    }
    void *memory = call->free;
    call->free += bytes;
    call->room -= bytes;
    return memory;
}

bool py_call_end(py_call *call, bool accepted) {
    for (py_array *slot = call->arrays; slot; slot = slot->next) {
        if (!accepted)
            py_disown(slot->array.owner);
        if (slot->temporary.release)
            py_disown(slot->temporary);
        Py_XDECREF(slot->note);
        Py_XDECREF(slot->storage);
    }
    for (const py_follower *other = call->followers; other; other = other->next) {
        accepted =
            accepted && py_ok(cupact_stream_wait_stream(py_handle(other->stream), call->stream));
        Py_DECREF(other->stream);
    }
    if (call->own_capture)
        cupact_release(call->own_capture);
    Py_XDECREF(call->held);
    while (call->blocks) {
        void *block = call->blocks;
        call->blocks = *(void **)block;
        PyMem_Free(block);
    }
    return accepted;
}

bool py_refuse(py_call *call, cupact_arg *arg, PyObject *value, const char *why) {
    char *description = py_call_take(call, DESCRIPTION_BYTES);
    if (!description)
        return false;
    PyOS_snprintf(description, DESCRIPTION_BYTES, "%s%s%s", Py_TYPE(value)->tp_name,
                  *why ? " " : "", why);
    *arg = (cupact_arg){CUPACT_ARG_UNUSABLE, .as.description = description};
    return true;
}
