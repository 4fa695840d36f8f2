/* Library and Kernel. */
#include "classes/library.h"

#include "classes/buffer.h"
#include "classes/launcher.h"
#include "core/convert.h"
#include "core/errors.h"
#include "core/object.h"
#include "core/owner.h"
#include "core/wrappers.h"

static PyObject *load_bytes(const void *image, size_t bytes) {
    cupact_library *library = NULL;
    if (!py_ok(cupact_library_load(image, bytes, &library)))
        return NULL;
    return py_wrap(&py_library_type, library);
}

static PyObject *load_file(PyObject *source) {
    PyObject *path = NULL;
    if (!PyUnicode_FSConverter(source, &path))
        return NULL;
    cupact_library *library = NULL;
    cupact_status status = cupact_library_load_file(PyBytes_AS_STRING(path), &library);
    if (status == CUPACT_ERROR_NOT_FOUND)
        PyErr_Format(PyExc_FileNotFoundError, "%s", cupact_error_message());
    bool loaded = status != CUPACT_ERROR_NOT_FOUND && py_ok(status);
    Py_DECREF(path);
    return loaded ? py_wrap(&py_library_type, library) : NULL;
}

static PyObject *library_new(PyTypeObject *Py_UNUSED(type), PyObject *args, PyObject *keywords) {
    PyObject *source = NULL;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O:Library", KEYWORDS("source"), &source))
        return NULL;
    if (PyUnicode_Check(source) &&
        PyUnicode_FindChar(source, '\n', 0, PyUnicode_GET_LENGTH(source), 1) >= 0) {
        Py_ssize_t bytes = 0;
        const char *text = PyUnicode_AsUTF8AndSize(source, &bytes);
        return text ? load_bytes(text, (size_t)bytes) : NULL;
    }
    if (!PyObject_CheckBuffer(source))
        return load_file(source);
    Py_buffer image;
    if (PyObject_GetBuffer(source, &image, PyBUF_SIMPLE) < 0)
        return NULL;
    PyObject *library = load_bytes(image.buf, (size_t)image.len);
    PyBuffer_Release(&image);
    return library;
}

/* Takes over `item`. If that is NULL, it drops the tuple. */
static void set_item(PyObject **tuple, size_t index, PyObject *item) {
    if (item)
        PyTuple_SET_ITEM(*tuple, (Py_ssize_t)index, item);
    else
        Py_CLEAR(*tuple);
}

static PyObject *kernel_names(PyObject *self, void *Py_UNUSED(closure)) {
    size_t count = 0;
    const char *const *names = cupact_library_kernel_names(py_handle(self), &count);
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; tuple && i < count; i++)
        set_item(&tuple, i, PyUnicode_FromString(names[i]));
    return tuple;
}

static PyObject *library_kernel(PyObject *self, PyObject *args, PyObject *keywords) {
    const char *name = NULL, *signature = NULL;
    cupact_kernel *kernel = NULL;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "s|z:kernel", KEYWORDS("name", "signature"),
                                     &name, &signature) ||
        !py_ok(cupact_library_kernel(py_handle(self), name, signature, &kernel)))
        return NULL;
    return py_wrap(&py_kernel_type, kernel);
}

static PyObject *library_variable(PyObject *self, PyObject *args, PyObject *keywords) {
    const char *name = NULL;
    cupact_type type = CUPACT_UNTYPED;
    int device = CUPACT_CURRENT_DEVICE;
    cupact_buffer *buffer = NULL;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "s|O&$O&:variable",
                                     KEYWORDS("name", "dtype", "device"), &name, py_to_type, &type,
                                     py_to_device, &device) ||
        !py_ok(cupact_library_global(py_handle(self), name, device, &buffer)))
        return NULL;
    return py_wrap_buffer(buffer, type);
}

static PyObject *library_repr(PyObject *self) {
    size_t count = 0;
    cupact_library_kernel_names(py_handle(self), &count);
    return py_repr(self, "of %zu kernel%s", count, count == 1 ? "" : "s");
}

static PyMethodDef library_methods[] = {
    SHARED_BY_COPIES(Library),
    METHOD(Library, kernel, library_kernel, WITH_KEYWORDS),
    METHOD(Library, variable, library_variable, WITH_KEYWORDS),
    {0},
};

static PyGetSetDef library_getters[] = {GETTER(Library, kernel_names, kernel_names), {0}};

PyTypeObject py_library_type = {
    OBJECT_TYPE(Library, py_object), .tp_new = library_new,        .tp_repr = library_repr,
    .tp_methods = library_methods,   .tp_getset = library_getters,
};

static PyObject *adopt_handle(void *handle, const char *signature, PyObject *keep, bool function,
                              int device) {
    cupact_owner owner = py_owner(keep);
    cupact_kernel *kernel = NULL;
    cupact_status status =
        function ? cupact_kernel_adopt_function(handle, device, signature, owner, &kernel)
                 : cupact_kernel_adopt(handle, signature, owner, &kernel);
    return py_taken(status, owner) ? py_wrap(&py_kernel_type, kernel) : NULL;
}

static PyObject *kernel_from_handle(PyObject *Py_UNUSED(type), PyObject *args, PyObject *keywords) {
    void *handle = NULL;
    const char *signature = NULL;
    PyObject *keep = NULL;
    int function = false, device = CUPACT_CURRENT_DEVICE;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O&|z$OpO&:from_handle",
                                     KEYWORDS("handle", "signature", "owner", "function", "device"),
                                     py_to_address, &handle, &signature, &keep, &function,
                                     py_to_device, &device))
        return NULL;
    return adopt_handle(handle, signature, keep, function, device);
}

static PyObject *adopt_object(PyObject *foreign, const char *attribute, const char *signature,
                              bool function) {
    PyObject *value = PyObject_GetAttrString(foreign, attribute);
    PyObject *number = value ? PyNumber_Long(value) : NULL;
    void *handle = NULL;
    bool found = number && py_to_address(number, &handle);
    Py_XDECREF(number);
    Py_XDECREF(value);
    return found ? adopt_handle(handle, signature, foreign, function, CUPACT_CURRENT_DEVICE) : NULL;
}

static PyObject *kernel_adopt(PyObject *Py_UNUSED(type), PyObject *args, PyObject *keywords) {
    PyObject *foreign = NULL;
    const char *signature = NULL;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O|z:adopt", KEYWORDS("kernel", "signature"),
                                     &foreign, &signature))
        return NULL;
    if (py_is_from(foreign, "cuda.core.") && PyObject_HasAttr(foreign, py_names.num_arguments))
        return adopt_object(foreign, "handle", signature, false);
    if (py_is_from(foreign, "cupy.cuda.function.Function"))
        return adopt_object(foreign, "ptr", signature, true);
    if (!py_is_from(foreign, "cupy._core.raw.RawKernel"))
        return PyErr_Format(PyExc_TypeError,
                            "expected a kernel of cuda.core or CuPy, not %s; for a CUkernel or a "
                            "CUfunction, use Kernel.from_handle()",
                            Py_TYPE(foreign)->tp_name);
    /* The function is what keeps the code: a RawKernel drops it when it is compiled again. */
    PyObject *function = PyObject_GetAttrString(foreign, "kernel");
    PyObject *kernel = function ? adopt_object(function, "ptr", signature, true) : NULL;
    Py_XDECREF(function);
    return kernel;
}

static PyObject *kernel_name(PyObject *self, void *Py_UNUSED(closure)) {
    return PyUnicode_FromString(cupact_kernel_name(py_handle(self)));
}

static PyObject *kernel_parameters(PyObject *self, void *Py_UNUSED(closure)) {
    size_t count = 0;
    const cupact_parameter *all = cupact_kernel_parameters(py_handle(self), &count);
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; tuple && i < count; i++)
        set_item(&tuple, i,
                 PyObject_CallFunction((PyObject *)py_parameter_type, "((skk))", all[i].text,
                                       all[i].offset, all[i].bytes));
    return tuple;
}

static PyObject *kernel_repr(PyObject *self) {
    size_t count = 0;
    const cupact_parameter *all = cupact_kernel_parameters(py_handle(self), &count);
    PyObject *list = PyUnicode_FromString("");
    for (size_t i = 0; list && i < count; i++) {
        const char *comma = i ? ", " : "";
        PyUnicode_AppendAndDel(
            &list, *all[i].text ? PyUnicode_FromFormat("%s%s", comma, all[i].text)
                                : PyUnicode_FromFormat("%s%zu bytes", comma, all[i].bytes));
    }
    PyObject *text =
        list ? py_repr(self, "%s(%U)", cupact_kernel_name(py_handle(self)), list) : NULL;
    Py_XDECREF(list);
    return text;
}

static PyMethodDef kernel_methods[] = {
    SHARED_BY_COPIES(Kernel),
    METHOD(Kernel, adopt, kernel_adopt, WITH_KEYWORDS | METH_STATIC),
    METHOD(Kernel, from_handle, kernel_from_handle, WITH_KEYWORDS | METH_STATIC),
    METHOD(Kernel, configure, py_kernel_configure, WITH_KEYWORDS),
    {0},
};

static PyGetSetDef kernel_getters[] = {
    GETTER(Kernel, name, kernel_name),
    GETTER(Kernel, parameters, kernel_parameters),
    {0},
};

static PyMappingMethods kernel_mapping = {.mp_subscript = py_kernel_subscript};

PyTypeObject py_kernel_type = {
    OBJECT_TYPE(Kernel, py_object), .tp_repr = kernel_repr,      .tp_as_mapping = &kernel_mapping,
    .tp_methods = kernel_methods,   .tp_getset = kernel_getters,
};

PyTypeObject *py_parameter_type;
PyStructSequence_Desc py_parameter_fields = {
    "cupact.Parameter", DOC_Parameter,
    (PyStructSequence_Field[]){{"text", DOC_Parameter_text},
                               {"offset", DOC_Parameter_offset},
                               {"nbytes", DOC_Parameter_nbytes},
                               {0}},
    3};
