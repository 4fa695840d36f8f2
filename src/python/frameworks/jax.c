/* JAX has no current stream. It orders its work through __dlpack__, in both directions. */
#include "frameworks/jax.h"

#include "core/call.h"
#include "core/convert.h"
#include "protocols/read_dlpack.h"

static bool has_array(PyObject *value) {
    return (py_is_from(value, "jaxlib.") || py_is_from(value, "jax.")) &&
           py_has_dlpack(Py_TYPE(value));
}

/* Its capsules cannot say that its arrays are immutable, and it takes -1 for a real stream. */
static bool read_array(py_call *Py_UNUSED(call), py_array *slot, PyObject *value) {
    slot->array.read_only = slot->needs_real_stream = true;
    return py_prepare_dlpack(slot, value);
}

bool py_jax_is_calling(void) {
    PyObject *globals = PyEval_GetGlobals();
    PyObject *name = globals ? PyDict_GetItem(globals, py_names.__name__) : nullptr;
    const char *text = name && PyUnicode_Check(name) ? PyUnicode_AsUTF8(name) : nullptr;
    PyErr_Clear();
    return text && strncmp(text, "jax.", strlen("jax.")) == 0;
}

py_framework py_jax = {.has_array = has_array, .read = read_array};
