/* Describes Python values to the runtime, which checks them against the signature. */
#include "arguments/values.h"

#include "arguments/arrays.h"
#include "arguments/passed.h"
#include "core/convert.h"
#include "core/wrappers.h"

constexpr int MAX_LANES = 4;

static bool convert(py_call *call, PyObject *value, cupact_arg *arg, size_t position, bool is_lane);

[[gnu::cold, gnu::noinline]] static bool convert_huge_integer(py_call *call, PyObject *value,
                                                              cupact_arg *arg) {
    *arg = cupact_arg_uint(PyLong_AsUnsignedLong(value));
    if (!PyErr_Occurred())
        return true;
    PyErr_Clear();
    *arg = (cupact_arg){.kind = CUPACT_ARG_HUGE_INT, .as.real = {PyLong_AsDouble(value)}};
    if (!PyErr_Occurred())
        return true;
    PyErr_Clear();
    return py_refuse(call, arg, value, "that is out of the range of every type");
}

static inline bool convert_integer(py_call *call, PyObject *value, cupact_arg *arg) {
    arg->kind = CUPACT_ARG_INT;
#if PY_VERSION_HEX >= 0x030C0000
    if (PyUnstable_Long_IsCompact((PyLongObject *)value)) {
        arg->as.integer = PyUnstable_Long_CompactValue((PyLongObject *)value);
        return true;
    }
#endif
    int overflow = 0;
    arg->as.integer = PyLong_AsLongAndOverflow(value, &overflow);
    return !overflow || convert_huge_integer(call, value, arg);
}

static bool copy_bytes(py_call *call, const Py_buffer *view, cupact_arg *arg) {
    /* No parameter is this large, so the runtime will look only at the size. */
    bool too_large = view->len > CUPACT_MAX_ARGUMENT_BYTES;
    void *bytes = py_call_take(call, too_large ? 0 : (size_t)view->len);
    *arg = cupact_arg_bytes(bytes, (size_t)view->len);
    return bytes && (too_large || PyBuffer_ToContiguous(bytes, view, view->len, 'C') == 0);
}

static bool convert_view(py_call *call, PyObject *value, const Py_buffer *view, cupact_arg *arg) {
    bool from_numpy = py_is_from(value, "numpy.");
    cupact_type type = py_type_of_class(Py_TYPE(value));
    if (type == CUPACT_OPAQUE && view->ndim > 0)
        return from_numpy ? py_refuse(call, arg, value, "") : copy_bytes(call, view, arg);
    if (type == CUPACT_OPAQUE) {
        int kind = py_kind_of_format(view->format ? view->format : "B", view->len);
        if (kind == 'V')
            return copy_bytes(call, view, arg);
        if (kind == 'p') {
            *arg = cupact_arg_address(*(void *const *)view->buf);
            return true;
        }
        type = py_type_of_kind(kind, (size_t)view->len);
    }
    if (type == CUPACT_OPAQUE)
        return py_refuse(call, arg, value, "of a format that no kernel takes");
    *arg = cupact_arg_scalar(type, view->buf);
    return true;
}

/* Bytes, and the scalars, structs and pointers of NumPy and ctypes. */
static bool convert_buffer(py_call *call, PyObject *value, cupact_arg *arg) {
    Py_buffer view;
    int flags = py_type_of_class(Py_TYPE(value)) == CUPACT_OPAQUE ? PyBUF_FULL_RO : PyBUF_SIMPLE;
    if (PyObject_GetBuffer(value, &view, flags) < 0) {
        PyErr_Clear();
        return py_refuse(call, arg, value, "whose bytes cannot be read");
    }
    bool converted = convert_view(call, value, &view, arg);
    PyBuffer_Release(&view);
    return converted;
}

// NOLINTNEXTLINE(misc-no-recursion): a lane has no lanes.
static bool convert_lanes(py_call *call, PyObject *value, cupact_arg *arg) {
    PyObject *tuple = PySequence_Tuple(value);
    if (!tuple)
        return false;
    size_t count = (size_t)PyTuple_GET_SIZE(tuple);
    cupact_arg *lanes = py_call_take(call, MAX_LANES * sizeof *lanes);
    *arg = cupact_arg_lanes(lanes, count);
    bool converted = lanes != nullptr;
    if (converted && count > MAX_LANES)
        converted = py_refuse(call, arg, value, "of more than 4 items");
    else
        for (size_t i = 0; converted && i < count; i++)
            converted = convert(call, PyTuple_GET_ITEM(tuple, i), &lanes[i], 0, true);
    Py_DECREF(tuple);
    return converted;
}

static bool convert_number(py_call *call, PyObject *value, cupact_arg *arg) {
    if (PyFloat_Check(value)) {
        *arg = cupact_arg_real(PyFloat_AS_DOUBLE(value));
        return true;
    }
    if (PyComplex_Check(value)) {
        *arg = cupact_arg_complex(PyComplex_RealAsDouble(value), PyComplex_ImagAsDouble(value));
        return true;
    }
    if (!PyIndex_Check(value))
        return py_refuse(call, arg, value, "");
    PyObject *integer = PyNumber_Index(value);
    bool converted = integer && convert_integer(call, integer, arg);
    Py_XDECREF(integer);
    return converted;
}

// NOLINTNEXTLINE(misc-no-recursion): a lane has no lanes.
[[gnu::noinline]] static bool convert_other(py_call *call, PyObject *value, cupact_arg *arg,
                                            size_t position, bool is_lane) {
    if (value == Py_None) {
        *arg = cupact_arg_address(nullptr);
        return true;
    }
    if (PyBool_Check(value)) {
        *arg = cupact_arg_scalar(CUPACT_BOOL, &(bool){value == Py_True});
        return true;
    }
    if (!is_lane && (PyTuple_Check(value) || PyList_Check(value)))
        return convert_lanes(call, value, arg);
    if (!is_lane && Py_IS_TYPE(value, &py_passed_type) && ((py_passed *)value)->extras) {
        call->extra_count += (size_t)PyTuple_GET_SIZE(((py_passed *)value)->extras);
        return convert(call, ((py_passed *)value)->array, arg, position, false);
    }
    int is_array = is_lane ? 0 : py_convert_array(call, value, arg, position);
    if (is_array)
        return is_array > 0;
    return PyObject_CheckBuffer(value) ? convert_buffer(call, value, arg)
                                       : convert_number(call, value, arg);
}

// NOLINTNEXTLINE(misc-no-recursion): a lane has no lanes.
static inline bool convert(py_call *call, PyObject *value, cupact_arg *arg, size_t position,
                           bool is_lane) {
    if (PyLong_CheckExact(value))
        return convert_integer(call, value, arg);
    /* Field by field: copying a struct that was only just built stalls the processor. */
    if (PyFloat_CheckExact(value)) {
        arg->kind = CUPACT_ARG_REAL;
        arg->as.real[0] = PyFloat_AS_DOUBLE(value);
    } else if (Py_IS_TYPE(value, py_classes.buffer) && !is_lane) {
        arg->kind = CUPACT_ARG_ARRAY;
        arg->as.array = &((py_buffer *)value)->array;
    } else {
        return convert_other(call, value, arg, position, is_lane);
    }
    return true;
}

/* The arrays of keeping() go after the arguments, which must move to make room. */
[[gnu::noinline]] static bool append_extras(py_call *call, PyObject *const *values) {
    size_t count = call->count;
    cupact_arg *args = py_call_take(call, (count + call->extra_count) * sizeof *args);
    if (!args)
        return false;
    memcpy(args, call->args, count * sizeof *args);
    for (py_array *slot = *call->unexported; slot; slot = slot->next)
        slot->arg = &args[slot->position];
    call->args = args;
    call->extra_count = 0;
    for (size_t i = 0; i < count; i++) {
        PyObject *extras =
            Py_IS_TYPE(values[i], &py_passed_type) ? ((py_passed *)values[i])->extras : nullptr;
        for (Py_ssize_t k = 0; extras && k < PyTuple_GET_SIZE(extras); k++)
            if (!py_convert_extra(call, PyTuple_GET_ITEM(extras, k), &args[call->count++], i))
                return false;
    }
    return true;
}

bool py_convert_all(py_call *call, PyObject *const *values, size_t count) {
    cupact_arg *args = call->args = py_call_take(call, count * sizeof *args);
    call->count = count;
    for (size_t i = 0; args && i < count; i++)
        if (!convert(call, values[i], &args[i], i, false))
            return false;
    return args && (!call->extra_count || append_extras(call, values));
}

bool py_convert_number(py_call *call, PyObject *value, cupact_arg *arg) {
    return convert(call, value, arg, 0, true);
}
