/* Lends a Buffer's memory to other libraries, through DLPack, the CUDA array interface and the
 * buffer protocol. */
#include "classes/export.h"

#include "classes/loan.h"
#include "core/convert.h"
#include "core/stream_name.h"
#include "core/wrappers.h"
#include "frameworks/loaded.h"
#include "frameworks/table.h"
#include "protocols/dlpack.h"

static void delete_versioned(dl_versioned *managed) {
    py_loan_end(managed->context);
}

static void delete_unversioned(dl_unversioned *managed) {
    py_loan_end(managed->context);
}

static void drop_capsule(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, "dltensor_versioned"))
        delete_versioned(PyCapsule_GetPointer(capsule, "dltensor_versioned"));
    else if (PyCapsule_IsValid(capsule, "dltensor"))
        delete_unversioned(PyCapsule_GetPointer(capsule, "dltensor"));
}

static dl_tensor locate(PyObject *self) {
    const cupact_array *array = &((py_buffer *)self)->array;
    bool pinned = array->memory == CUPACT_MEMORY_PINNED;
    return (dl_tensor){array->address, pinned ? DL_CUDA_HOST : DL_CUDA, pinned ? 0 : array->device,
                       .dimensions = 1, .element = dl_element_of(array->type)};
}

PyObject *py_buffer_dlpack_device(PyObject *self, PyObject *Py_UNUSED(args)) {
    dl_tensor tensor = locate(self);
    return Py_BuildValue("ii", tensor.device_kind, tensor.device);
}

/* In DLPack, None is the legacy stream, and -1 asks for no order. */
static py_loan *lend_to(PyObject *self, PyObject *stream, bool is_for_gpu) {
    long number = stream == Py_None ? 1 : PyLong_AsLong(stream);
    py_loan *lent = PyErr_Occurred() ? nullptr : py_lend(self);
    void *handle = number < 0 ? nullptr : number ? (void *)number : LEGACY_STREAM;
    if (!lent || !is_for_gpu || py_loan_to_stream(lent, handle))
        return lent;
    py_loan_end(lent);
    return nullptr;
}

/* The host can be given pinned memory as its own. */
static bool move_to(PyObject *wanted, dl_tensor *tensor) {
    int kind = tensor->device_kind, device = tensor->device;
    if (wanted != Py_None && !PyArg_Parse(wanted, "(ii)", &kind, &device))
        return false;
    if (kind == DL_CPU && tensor->device_kind == DL_CUDA_HOST)
        tensor->device_kind = DL_CPU;
    if (kind == tensor->device_kind && device == tensor->device)
        return true;
    PyErr_SetString(PyExc_BufferError, "a Buffer is exported only where it is: use cupact.copy()");
    return false;
}

PyObject *py_buffer_dlpack(PyObject *self, PyObject *args, PyObject *keywords) {
    const cupact_array *array = &((py_buffer *)self)->array;
    PyObject *stream = Py_None, *version = Py_None, *wanted = Py_None;
    int copy = false, major = 0, minor = 0;
    dl_tensor tensor = locate(self);
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|$OOOp:__dlpack__",
                                     KEYWORDS("stream", "max_version", "dl_device", "copy"),
                                     &stream, &version, &wanted, &copy) ||
        (version != Py_None && !PyArg_Parse(version, "(ii)", &major, &minor)) ||
        !move_to(wanted, &tensor))
        return nullptr;
    bool versioned = major >= DL_MAJOR_VERSION;
    if (copy || (array->read_only && !versioned))
        return PyErr_Format(PyExc_BufferError, copy ? "a Buffer is not exported as a copy"
                                                    : "a read-only Buffer needs DLPack 1.0");
    py_loan *lent = lend_to(self, stream, tensor.device_kind == DL_CUDA || stream != Py_None);
    if (!lent)
        return nullptr;
    tensor.shape = &lent->count;
    tensor.strides = &lent->stride;
    if (versioned)
        lent->versioned = (dl_versioned){DL_MAJOR_VERSION,
                                         0,
                                         lent,
                                         delete_versioned,
                                         array->read_only ? DL_READ_ONLY : 0,
                                         tensor};
    else
        lent->unversioned = (dl_unversioned){tensor, lent, delete_unversioned};
    PyObject *capsule = PyCapsule_New(&lent->versioned,
                                      versioned ? "dltensor_versioned" : "dltensor", drop_capsule);
    if (!capsule)
        py_loan_end(lent);
    return capsule;
}

static void drop_interface_loan(PyObject *capsule) {
    py_loan_end(PyCapsule_GetPointer(capsule, nullptr));
}

/* An importer keeps only the Buffer, so the Buffer holds one loan for each importing stream. */
static bool lend_for_life(py_buffer *self, void *handle) {
    PyObject *key = PyLong_FromVoidPtr(handle);
    py_loan *lent = key ? lend_to((PyObject *)self, key, true) : nullptr;
    PyObject *capsule = lent ? PyCapsule_New(lent, nullptr, drop_interface_loan) : nullptr;
    if (lent && !capsule)
        py_loan_end(lent);
    PyObject *fresh = capsule ? PyDict_New() : nullptr, *none = nullptr;
    if (fresh && !atomic_compare_exchange_strong(&self->loans, &none, fresh))
        Py_DECREF(fresh);
    bool done = fresh && PyDict_SetItem(self->loans, key, capsule) == 0;
    Py_XDECREF(capsule);
    Py_XDECREF(key);
    return done;
}

/* The importer does not say which stream it uses, so each framework's is ordered. Any other
 * importer is told to wait for the legacy stream. */
PyObject *py_buffer_interface(PyObject *self, void *Py_UNUSED(closure)) {
    const cupact_array *array = &((py_buffer *)self)->array;
    int kind = array->type == CUPACT_UNTYPED ? 'u' : py_kind_of_type(array->type);
    if (!kind || array->memory != CUPACT_MEMORY_DEVICE || array->has_gaps ||
        cupact_is_closed(py_handle(self)))
        return PyErr_Format(PyExc_AttributeError, "__cuda_array_interface__ cannot describe %R",
                            self);
    bool has_frameworks = false;
    for (size_t i = 0; i < FRAMEWORKS_WITH_STREAMS; i++) {
        py_loaded *loaded = nullptr;
        py_stream_name name;
        if (!py_framework_in_use(py_frameworks[i], &loaded) ||
            (loaded && !(py_framework_stream(loaded, array->device, &name) &&
                         lend_for_life((py_buffer *)self, name.handle))))
            return nullptr;
        has_frameworks |= loaded != nullptr;
    }
    if (!has_frameworks && !lend_for_life((py_buffer *)self, LEGACY_STREAM))
        return nullptr;
    size_t size = cupact_type_size(array->type);
    return Py_BuildValue(
        "{sis(n)sNs(NO)sOsN}", "version", 3, "shape", (Py_ssize_t)(array->bytes / size), "typestr",
        PyUnicode_FromFormat("%c%c%zu", size > 1 ? '<' : '|', kind, size), "data",
        PyLong_FromVoidPtr(array->address), array->read_only ? Py_True : Py_False, "strides",
        Py_None, "stream", has_frameworks ? Py_NewRef(Py_None) : PyLong_FromLong(1));
}

/* A type that the struct module lacks is shown as bytes. */
static int get_view(PyObject *self, Py_buffer *view, int flags) {
    static char *const formats[CUPACT_OPAQUE + 1] = {
        [CUPACT_BOOL] = "?",        [CUPACT_INT8] = "b",    [CUPACT_INT16] = "h",
        [CUPACT_INT32] = "i",       [CUPACT_INT64] = "q",   [CUPACT_UINT16] = "H",
        [CUPACT_UINT32] = "I",      [CUPACT_UINT64] = "Q",  [CUPACT_FLOAT16] = "e",
        [CUPACT_FLOAT32] = "f",     [CUPACT_FLOAT64] = "d", [CUPACT_COMPLEX64] = "Zf",
        [CUPACT_COMPLEX128] = "Zd",
    };
    const cupact_array *array = &((py_buffer *)self)->array;
    view->obj = nullptr;
    if (array->memory != CUPACT_MEMORY_PINNED) {
        PyErr_SetString(PyExc_BufferError, "the host cannot read device memory: use cupact.copy()");
        return -1;
    }
    py_loan *lent = py_lend(self);
    if (!lent)
        return -1;
    if (PyBuffer_FillInfo(view, self, array->address, (Py_ssize_t)array->bytes, array->read_only,
                          flags) < 0) {
        py_loan_end(lent);
        return -1;
    }
    view->internal = lent;
    if (view->format && view->shape && formats[array->type]) {
        view->format = formats[array->type];
        view->itemsize = (Py_ssize_t)cupact_type_size(array->type);
        view->shape = &lent->count;
    }
    return 0;
}

static void release_view(PyObject *Py_UNUSED(self), Py_buffer *view) {
    py_loan_end(view->internal);
}

PyBufferProcs py_buffer_procedures = {get_view, release_view};
