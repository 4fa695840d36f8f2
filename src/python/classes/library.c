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
    cupact_library *library = nullptr;
    if (!py_ok(cupact_library_load(image, bytes, &library)))
        return nullptr;
    return py_wrap(&py_library_type, library);
}

static PyObject *load_file(PyObject *source) {
    PyObject *path = nullptr;
    if (!PyUnicode_FSConverter(source, &path))
        return nullptr;
    cupact_library *library = nullptr;
    cupact_status status = cupact_library_load_file(PyBytes_AS_STRING(path), &library);
    if (status == CUPACT_ERROR_NOT_FOUND)
        PyErr_Format(PyExc_FileNotFoundError, "%s", cupact_error_message());
    bool loaded = status != CUPACT_ERROR_NOT_FOUND && py_ok(status);
    Py_DECREF(path);
    return loaded ? py_wrap(&py_library_type, library) : nullptr;
}

static PyObject *library_new(PyTypeObject *Py_UNUSED(type), PyObject *args, PyObject *keywords) {
    PyObject *source = nullptr;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O:Library", KEYWORDS("source"), &source))
        return nullptr;
    if (PyUnicode_Check(source) &&
        PyUnicode_FindChar(source, '\n', 0, PyUnicode_GET_LENGTH(source), 1) >= 0) {
        Py_ssize_t bytes = 0;
        const char *text = PyUnicode_AsUTF8AndSize(source, &bytes);
        return text ? load_bytes(text, (size_t)bytes) : nullptr;
    }
    if (!PyObject_CheckBuffer(source))
        return load_file(source);
    Py_buffer image;
    if (PyObject_GetBuffer(source, &image, PyBUF_SIMPLE) < 0)
        return nullptr;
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
    const char *name = nullptr, *signature = nullptr;
    cupact_kernel *kernel = nullptr;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "s|z:kernel", KEYWORDS("name", "signature"),
                                     &name, &signature) ||
        !py_ok(cupact_library_kernel(py_handle(self), name, signature, &kernel)))
        return nullptr;
    return py_wrap(&py_kernel_type, kernel);
}

static PyObject *library_variable(PyObject *self, PyObject *args, PyObject *keywords) {
    const char *name = nullptr;
    cupact_type type = CUPACT_UNTYPED;
    int device = CUPACT_CURRENT_DEVICE;
    cupact_buffer *buffer = nullptr;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "s|O&$O&:variable",
                                     KEYWORDS("name", "dtype", "device"), &name, py_to_type, &type,
                                     py_to_device, &device) ||
        !py_ok(cupact_library_global(py_handle(self), name, device, &buffer)))
        return nullptr;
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
    {},
};

static PyGetSetDef library_getters[] = {GETTER(Library, kernel_names, kernel_names), {}};

PyTypeObject py_library_type = {
    OBJECT_TYPE(Library, py_object), .tp_new = library_new,        .tp_repr = library_repr,
    .tp_methods = library_methods,   .tp_getset = library_getters,
};

static PyObject *adopt_handle(void *handle, const char *signature, PyObject *keep, bool function,
                              int device) {
    cupact_owner owner = py_owner(keep);
    cupact_kernel *kernel = nullptr;
    cupact_status status =
        function ? cupact_kernel_adopt_function(handle, device, signature, owner, &kernel)
                 : cupact_kernel_adopt(handle, signature, owner, &kernel);
    return py_taken(status, owner) ? py_wrap(&py_kernel_type, kernel) : nullptr;
}

static PyObject *kernel_from_handle(PyObject *Py_UNUSED(type), PyObject *args, PyObject *keywords) {
    void *handle = nullptr;
    const char *signature = nullptr;
    PyObject *keep = nullptr;
    int function = false, device = CUPACT_CURRENT_DEVICE;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O&|z$OpO&:from_handle",
                                     KEYWORDS("handle", "signature", "owner", "function", "device"),
                                     py_to_address, &handle, &signature, &keep, &function,
                                     py_to_device, &device))
        return nullptr;
    return adopt_handle(handle, signature, keep, function, device);
}

static PyObject *adopt_object(PyObject *foreign, const char *attribute, const char *signature,
                              bool function) {
    PyObject *value = PyObject_GetAttrString(foreign, attribute);
    PyObject *number = value ? PyNumber_Long(value) : nullptr;
    void *handle = nullptr;
    bool found = number && py_to_address(number, &handle);
    Py_XDECREF(number);
    Py_XDECREF(value);
    return found ? adopt_handle(handle, signature, foreign, function, CUPACT_CURRENT_DEVICE)
                 : nullptr;
}

static PyObject *kernel_adopt(PyObject *Py_UNUSED(type), PyObject *args, PyObject *keywords) {
    PyObject *foreign = nullptr;
    const char *signature = nullptr;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O|z:adopt", KEYWORDS("kernel", "signature"),
                                     &foreign, &signature))
        return nullptr;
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
    PyObject *kernel = function ? adopt_object(function, "ptr", signature, true) : nullptr;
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
        list ? py_repr(self, "%s(%U)", cupact_kernel_name(py_handle(self)), list) : nullptr;
    Py_XDECREF(list);
    return text;
}

static PyMethodDef kernel_methods[] = {
    SHARED_BY_COPIES(Kernel),
    METHOD(Kernel, adopt, kernel_adopt, WITH_KEYWORDS | METH_STATIC),
    METHOD(Kernel, from_handle, kernel_from_handle, WITH_KEYWORDS | METH_STATIC),
    METHOD(Kernel, configure, py_kernel_configure, WITH_KEYWORDS),
    {},
};

static PyGetSetDef kernel_getters[] = {
    GETTER(Kernel, name, kernel_name),
    GETTER(Kernel, parameters, kernel_parameters),
    {},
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
                               {}},
    3};
