/* What the readers of all protocols share. */
#include "protocols/read.h"

#include "core/errors.h"

constexpr int MAX_DIMENSIONS = 64;

bool py_refuse_array(py_call *call, py_array *slot, PyObject *value, const char *why) {
    if (!slot->is_extra)
        return py_refuse(call, slot->arg, value, why);
    PyErr_Format(PyExc_TypeError, "keeping() cannot keep a %s %s", Py_TYPE(value)->tp_name, why);
    return false;
}

/* Each stride must be the product of the extents of the axes inside it. */
static uint64_t permutation_of(int dimensions, const int64_t *shape, const int64_t *strides,
                               int64_t unit) {
    int axes_left = 0;
    for (int axis = 0; axis < dimensions; axis++)
        axes_left += shape[axis] != 1;
    uint64_t hash = 1;
    for (uint64_t covered = 1; axes_left--;) {
        int axis = 0, rank = 0;
        for (; axis < dimensions && (shape[axis] == 1 || (uint64_t)strides[axis] != covered);
             axis++)
            rank += shape[axis] != 1;
        if (axis == dimensions)
            return 0;
        covered *= (uint64_t)shape[axis];
        if (covered > (uint64_t)unit)
            hash = (hash * 0x100000001B3U ^ (uint64_t)shape[axis]) * 0x100000001B3U ^ rank;
    }
    return hash | (uint64_t)1 << 63;
}

void py_set_layout(py_array *slot, size_t element_bytes, int dimensions, const int64_t *shape,
                   const int64_t *strides) {
    cupact_array_set_layout(&slot->array, element_bytes, dimensions, shape, strides);
    if (slot->array.has_gaps)
        slot->permutation = permutation_of(dimensions, shape, strides, 1);
}

/* The bytes of an element are taken as one more dimension. */
void py_set_byte_layout(py_array *slot, int64_t element_bytes, int dimensions, const int64_t *shape,
                        const int64_t *strides) {
    int64_t sizes[MAX_DIMENSIONS + 1], steps[MAX_DIMENSIONS + 1];
    for (int axis = 0; axis < dimensions; axis++) {
        sizes[axis] = shape[axis];
        steps[axis] = strides ? strides[axis] : 0;
    }
    sizes[dimensions] = element_bytes;
    steps[dimensions] = 1;
    cupact_array_set_layout(&slot->array, 1, dimensions + 1, sizes, strides ? steps : nullptr);
    if (slot->array.has_gaps)
        slot->permutation = permutation_of(dimensions + 1, sizes, steps, element_bytes);
}

static Py_ssize_t read_integers(PyObject *sequence, int64_t numbers[MAX_DIMENSIONS]) {
    PyObject *tuple = PySequence_Tuple(sequence);
    if (!tuple)
        return -1;
    Py_ssize_t count = PyTuple_GET_SIZE(tuple);
    if (count > MAX_DIMENSIONS)
        PyErr_Format(PyExc_ValueError, "an array has at most %d dimensions", MAX_DIMENSIONS);
    for (Py_ssize_t i = 0; i < count && !PyErr_Occurred(); i++)
        numbers[i] = PyLong_AsLong(PyTuple_GET_ITEM(tuple, i));
    Py_DECREF(tuple);
    return PyErr_Occurred() ? -1 : count;
}

bool py_read_layout(py_array *slot, int64_t element_bytes, PyObject *shape, PyObject *strides) {
    int64_t sizes[MAX_DIMENSIONS], steps[MAX_DIMENSIONS];
    bool row_major = !strides || strides == Py_None;
    Py_ssize_t dimensions = read_integers(shape, sizes);
    if (dimensions < 0)
        return false;
    if (!row_major && read_integers(strides, steps) != dimensions) {
        if (!PyErr_Occurred())
            PyErr_SetString(PyExc_ValueError, "an array's shape and strides differ in length");
        return false;
    }
    py_set_byte_layout(slot, element_bytes, (int)dimensions, sizes, row_major ? nullptr : steps);
    return true;
}

/* A program may have pinned only a part of an array, so both of its ends are asked about. */
bool py_find_pinned(cupact_array *array) {
    cupact_array first = *array, last = *array;
    last.address = (char *)array->address + array->bytes - 1;
    if (!py_ok(cupact_array_locate(&first)) ||
        (first.memory == CUPACT_MEMORY_PINNED && !py_ok(cupact_array_locate(&last))))
        return false;
    if (last.memory == CUPACT_MEMORY_PINNED) {
        array->memory = CUPACT_MEMORY_PINNED;
        array->device = first.device;
    }
    return true;
}
