/* Lends a Buffer's memory to other libraries, through DLPack and the buffer protocol. */
#include "dlpack.h"
#include "module.h"

/* It has a buffer of its own, so the memory outlives close(). Ending it needs no GIL. */
typedef struct loan {
    cupact_buffer *buffer;
    int64_t count;
    int64_t stride;
    union {
        dl_versioned versioned;
        dl_unversioned unversioned;
    };
} loan;

static loan *lend(PyObject *self) {
    const cupact_array *array = &((py_buffer *)self)->array;
    if (array->has_gaps) {
        PyErr_SetString(PyExc_BufferError, "a Buffer with gaps cannot be exported");
        return NULL;
    }
    loan *lent = calloc(1, sizeof *lent);
    if (!lent)
        return (loan *)PyErr_NoMemory();
    lent->count = (int64_t)(array->bytes / cupact_type_size(array->type));
    lent->stride = 1;
    if (py_ok(cupact_buffer_adopt(array, &lent->buffer)))
        return lent;
    free(lent);
    return NULL;
}

static void end_loan(loan *lent) {
    cupact_release(lent->buffer);
    free(lent);
}

static void delete_versioned(dl_versioned *managed) {
    end_loan(managed->context);
}

static void delete_unversioned(dl_unversioned *managed) {
    end_loan(managed->context);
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

/* A Buffer has no stream of its own. Work on it that names none goes to the legacy stream. */
static bool order_consumer(PyObject *stream, int device) {
    long number = stream == Py_None ? 0 : PyLong_AsLong(stream);
    void *handle = NULL;
    if (number <= 1)
        return !PyErr_Occurred();
    PyObject *consumer =
        py_to_address(stream, &handle) ? py_shared_stream(py_name_stream(handle, device)) : NULL;
    bool capturing = false;
    bool ordered = consumer && py_ok(cupact_stream_is_capturing(py_handle(consumer), &capturing)) &&
                   (capturing || py_wait_for(py_handle(consumer), py_name_stream(NULL, device)));
    Py_XDECREF(consumer);
    return ordered;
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
        return NULL;
    bool versioned = major >= DL_MAJOR_VERSION;
    if (copy || (array->read_only && !versioned))
        return PyErr_Format(PyExc_BufferError, copy ? "a Buffer is not exported as a copy"
                                                    : "a read-only Buffer needs DLPack 1.0");
    loan *lent = order_consumer(stream, array->device) ? lend(self) : NULL;
    if (!lent)
        return NULL;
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
        end_loan(lent);
    return capsule;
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
    view->obj = NULL;
    if (array->memory != CUPACT_MEMORY_PINNED) {
        PyErr_SetString(PyExc_BufferError, "the host cannot read device memory: use cupact.copy()");
        return -1;
    }
    loan *lent = lend(self);
    if (!lent)
        return -1;
    if (PyBuffer_FillInfo(view, self, array->address, (Py_ssize_t)array->bytes, array->read_only,
                          flags) < 0) {
        end_loan(lent);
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
    end_loan(view->internal);
}

PyBufferProcs py_buffer_procedures = {get_view, release_view};
