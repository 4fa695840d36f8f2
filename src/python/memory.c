/* copy() and fill(). */
#include "call.h"

static bool pack_integer(PyObject *value, cupact_type type, cupact_work *work) {
    int bits = 8 * (int)work->value_bytes;
    bool is_signed = type >= CUPACT_INT8 && type <= CUPACT_INT64;
    long least = is_signed ? -(1L << (bits - 1)) : 0;
    long most = type == CUPACT_BOOL ? 1 : least + (1L << bits) - 1;
    long number = PyLong_AsLong(value);
    if (!PyErr_Occurred() && (number < least || number > most))
        PyErr_Format(PyExc_ValueError, "this array is filled with %ld to %ld, not %ld", least, most,
                     number);
    work->value = (uint32_t)(number & ((1L << bits) - 1));
    return !PyErr_Occurred();
}

static bool fill_pattern(PyObject *value, cupact_work *work) {
    cupact_type type = work->to->type;
    char *pattern = (char *)&work->value;
    if (PyBytes_Check(value)) {
        work->value_bytes = (size_t)PyBytes_GET_SIZE(value);
        memcpy(pattern, PyBytes_AS_STRING(value), Py_MIN(work->value_bytes, sizeof work->value));
        return true;
    }
    work->value_bytes = cupact_type_size(type);
    if (type <= CUPACT_UINT64 && work->value_bytes <= sizeof work->value)
        return pack_integer(value, type, work);
    double number = PyFloat_AsDouble(value);
    if (PyErr_Occurred())
        return false;
    if (type == CUPACT_FLOAT16 || type == CUPACT_FLOAT32)
        return (type == CUPACT_FLOAT16 ? PyFloat_Pack2 : PyFloat_Pack4)(number, pattern, 1) == 0;
    work->value_bytes = 1;
    if (number != 0)
        PyErr_Format(PyExc_ValueError, "an array of %s is filled with 0 or with bytes, not %R",
                     cupact_type_name(type), value);
    return number == 0;
}

bool py_describe_copy(py_call *call, PyObject *to, PyObject *from, PyObject *stream,
                      cupact_work *work) {
    work->kind = CUPACT_WORK_COPY;
    const cupact_arg *target = py_convert_memory(call, to, 0);
    const cupact_arg *source = target ? py_convert_memory(call, from, 1) : NULL;
    return source && (stream ? py_call_on(call, stream) : py_call_without_stream(call)) &&
           (work->to = py_memory_of(target, "the target of a copy")) &&
           (work->from = py_memory_of(source, "the source of a copy"));
}

bool py_describe_fill(py_call *call, PyObject *to, PyObject *value, PyObject *stream,
                      cupact_work *work) {
    work->kind = CUPACT_WORK_FILL;
    const cupact_arg *target = py_convert_memory(call, to, 0);
    return target && (stream ? py_call_on(call, stream) : py_call_without_stream(call)) &&
           (work->to = py_memory_of(target, "the target of a fill")) && fill_pattern(value, work);
}

PyObject *py_copy(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords) {
    PyObject *to = NULL, *from = NULL, *stream = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "OO|O:copy",
                                     KEYWORDS("to", "source", "stream"), &to, &from, &stream))
        return NULL;
    cupact_work work = {0};
    py_call call;
    py_call_begin(&call);
    return py_call_result(&call, py_describe_copy(&call, to, from, stream, &work) &&
                                     py_ok(cupact_copy(call.stream, work.to, work.from)));
}

PyObject *py_fill(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords) {
    PyObject *to = NULL, *value = NULL, *stream = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "OO|O:fill", KEYWORDS("to", "value", "stream"),
                                     &to, &value, &stream))
        return NULL;
    cupact_work work = {0};
    py_call call;
    py_call_begin(&call);
    bool filled = py_describe_fill(&call, to, value, stream, &work) &&
                  py_ok(cupact_fill(call.stream, work.to, work.value, work.value_bytes));
    return py_call_result(&call, filled);
}

PyMethodDef py_memory_functions[] = {
    METHOD("copy", py_copy, WITH_KEYWORDS,
           "copy(to, source, stream=None)\n--\n\n"
           "Copies the bytes of an array to one of equal size. With ordinary host memory on "
           "either side, it waits for the copy."),
    METHOD("fill", py_fill, WITH_KEYWORDS,
           "fill(to, value, stream=None)\n--\n\n"
           "Fills an array with a number of its type, or with a pattern of 1, 2 or 4 bytes."),
    {0},
};
