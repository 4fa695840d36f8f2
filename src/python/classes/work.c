/* What a graph node does, given as what one would call and its arguments. */
#include "classes/work.h"

#include "arguments/values.h"
#include "classes/callbacks.h"
#include "classes/launcher.h"
#include "classes/memory.h"
#include "core/convert.h"
#include "core/owner.h"
#include "core/wrappers.h"
#include "streams/order.h"

int py_to_node(PyObject *value, void *node) {
    return py_to_unsigned(value, "a node", 0, UINT64_MAX, node);
}

bool py_works_begin(py_works *batch, size_t capacity) {
    py_call_begin(&batch->call);
    batch->count = 0;
    batch->works = py_call_take(&batch->call, capacity * sizeof *batch->works);
    batch->nodes = py_call_take(&batch->call, capacity * sizeof *batch->nodes);
    return batch->works && batch->nodes;
}

static bool is_function(PyObject *work, PyCFunctionWithKeywords function) {
    return PyCFunction_Check(work) &&
           PyCFunction_GET_FUNCTION(work) == (PyCFunction)(void (*)(void))function;
}

static bool takes(const char *what, size_t expected, size_t count) {
    if (count != expected)
        PyErr_Format(PyExc_TypeError, "%s node takes %zu arguments, not %zu", what, expected,
                     count);
    return count == expected;
}

static bool describe_kernel(py_call *call, PyObject *what, PyObject *const *args, size_t count,
                            cupact_work *work) {
    if (what != Py_None) {
        work->kernel = py_handle(((py_launcher *)what)->kernel);
        work->config = &((py_launcher *)what)->config;
    }
    if (!py_convert_all(call, args, count))
        return false;
    work->args = call->args;
    work->count = call->count;
    return py_call_without_stream(call);
}

static bool describe(py_call *call, PyObject *what, PyObject *const *args, size_t count,
                     cupact_work *work) {
    if (what == Py_None || Py_IS_TYPE(what, &py_launcher_type))
        return describe_kernel(call, what, args, count, work);
    if (is_function(what, py_copy))
        return takes("a copy", 2, count) && py_describe_copy(call, args[0], args[1], nullptr, work);
    if (is_function(what, py_fill))
        return takes("a fill", 2, count) && py_describe_fill(call, args[0], args[1], nullptr, work);
    if (Py_IS_TYPE(what, py_classes.graph)) {
        work->kind = CUPACT_WORK_CHILD;
        work->child = py_handle(what);
        return takes("a child", 0, count);
    }
    if (!PyCallable_Check(what)) {
        PyErr_Format(PyExc_TypeError,
                     "a node's work is a kernel[grid, block], cupact.copy, cupact.fill, a Graph "
                     "or a callable, not %s",
                     Py_TYPE(what)->tp_name);
        return false;
    }
    work->kind = CUPACT_WORK_HOST;
    work->function = py_run_host_function;
    return py_tuple_owner(what, args, count, &work->owner);
}

bool py_works_add(py_works *batch, PyObject *node, PyObject *what, PyObject *const *args,
                  size_t count) {
    size_t index = batch->count++;
    batch->works[index] = (cupact_work){.kind = CUPACT_WORK_KERNEL};
    return (!node || py_to_node(node, &batch->nodes[index])) &&
           describe(&batch->call, what, args, count, &batch->works[index]);
}

bool py_works_add_edit(py_works *batch, PyObject *const *items, Py_ssize_t count) {
    if (count >= 2)
        return py_works_add(batch, items[0], items[1], items + 2, (size_t)count - 2);
    PyErr_SetString(PyExc_TypeError, "an edit is a node, its new work, and the work's arguments");
    return false;
}

PyObject *py_works_end(py_works *batch, bool accepted) {
    for (size_t i = 0; !accepted && i < batch->count; i++)
        py_disown(batch->works[i].owner);
    return py_call_result(&batch->call, accepted);
}
