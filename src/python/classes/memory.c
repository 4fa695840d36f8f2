/* copy() and fill(). */
#include "classes/memory.h"

#include "arguments/arrays.h"
#include "arguments/values.h"
#include "core/errors.h"
#include "streams/order.h"

/* Where the order of the elements does not matter, dense ones are as good as row-major ones. */
static void ignore_order(py_array *slot) {
    if (slot && slot->permutation)
        slot->array.has_gaps = false;
}

static bool describe_arrays(py_call *call, PyObject *const *values, size_t count, PyObject *stream,
                            py_array **slots) {
    py_array **first = call->last;
    if (!py_convert_memory(call, values, count) ||
        !(stream ? py_call_on(call, stream) : py_call_without_stream(call)))
        return false;
    for (py_array *slot = *first; slot; slot = slot->next)
        slots[slot->position] = slot;
    return true;
}

bool py_describe_copy(py_call *call, PyObject *to, PyObject *from, PyObject *stream,
                      cupact_work *work) {
    work->kind = CUPACT_WORK_COPY;
    py_array *slots[2] = {};
    if (!describe_arrays(call, (PyObject *[]){to, from}, 2, stream, slots))
        return false;
    bool alike = slots[0] && slots[1] && slots[0]->permutation == slots[1]->permutation;
    for (size_t i = 0; i < 2; i++)
        if (alike || (slots[i] && slots[i]->array.strided))
            ignore_order(slots[i]);
    return (work->to = py_memory_of(&call->args[0], "the target of a copy")) &&
           (work->from = py_memory_of(&call->args[1], "the source of a copy"));
}

bool py_describe_fill(py_call *call, PyObject *to, PyObject *value, PyObject *stream,
                      cupact_work *work) {
    work->kind = CUPACT_WORK_FILL;
    py_array *slot = nullptr;
    cupact_arg *number = py_call_take(call, sizeof *number);
    if (!number || !py_convert_number(call, value, number))
        return false;
    if (number->kind == CUPACT_ARG_UNUSABLE) /* It may still have __float__. */
        *number = cupact_arg_real(PyFloat_AsDouble(value));
    work->args = number;
    if (PyErr_Occurred() || !describe_arrays(call, &to, 1, stream, &slot))
        return false;
    ignore_order(slot);
    return (work->to = py_memory_of(call->args, "the target of a fill"));
}

PyObject *py_copy(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords) {
    PyObject *to = nullptr, *from = nullptr, *stream = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "OO|O:copy",
                                     KEYWORDS("to", "source", "stream"), &to, &from, &stream))
        return nullptr;
    cupact_work work = {};
    py_call call;
    py_call_begin(&call);
    return py_call_result(&call, py_describe_copy(&call, to, from, stream, &work) &&
                                     py_ok(cupact_copy(call.stream, work.to, work.from)));
}

PyObject *py_fill(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords) {
    PyObject *to = nullptr, *value = nullptr, *stream = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "OO|O:fill", KEYWORDS("to", "value", "stream"),
                                     &to, &value, &stream))
        return nullptr;
    cupact_work work = {};
    py_call call;
    py_call_begin(&call);
    bool filled = py_describe_fill(&call, to, value, stream, &work) &&
                  py_ok(cupact_fill_with(call.stream, work.to, *work.args));
    return py_call_result(&call, filled);
}

PyMethodDef py_memory_functions[] = {
    METHOD(cupact, copy, py_copy, WITH_KEYWORDS),
    METHOD(cupact, fill, py_fill, WITH_KEYWORDS),
    {},
};
