/* What the module's files share. A function that returns false or NULL has set an exception.
 * The runtime is called with the GIL held, and releases it itself around the driver. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <cupact.h>
#include <stdatomic.h>

#if PY_VERSION_HEX < 0x030D0000
#define PyObject_GetOptionalAttr _PyObject_LookupAttr
#define PyThreadState_GetUnchecked _PyThreadState_UncheckedGet
#define Py_IsFinalizing _Py_IsFinalizing
#define _PyType_LookupRef(type, name) Py_XNewRef(_PyType_Lookup(type, name))
#endif

#define METHOD(name, function, flags, doc)                                                         \
    { name, (PyCFunction)(void (*)(void))(function), flags, PyDoc_STR(doc) }
#define GETTER(name, function, doc)                                                                \
    { name, function, NULL, PyDoc_STR(doc), NULL }
#define KEYWORDS(...) ((char *[]){__VA_ARGS__, NULL})
#define WITH_KEYWORDS (METH_VARARGS | METH_KEYWORDS)
#define TYPE_HEAD .ob_base = {PyObject_HEAD_INIT(NULL) 0}

/* ---- module.c ---- */

#define NAMES(X)                                                                                   \
    X(__cuda_array_interface__)                                                                    \
    X(__cuda_stream__)                                                                             \
    X(__dlpack__)                                                                                  \
    X(__dlpack_c_exchange_api__)                                                                   \
    X(__dlpack_device__)                                                                           \
    X(_c_contiguous)                                                                               \
    X(_cupact_note)                                                                                \
    X(cuda_stream)                                                                                 \
    X(cupy)                                                                                        \
    X(data)                                                                                        \
    X(data_ptr)                                                                                    \
    X(device_id)                                                                                   \
    X(device_index)                                                                                \
    X(dtype)                                                                                       \
    X(export)                                                                                      \
    X(is_conj)                                                                                     \
    X(is_in_use)                                                                                   \
    X(is_neg)                                                                                      \
    X(itemsize)                                                                                    \
    X(launch_host_func)                                                                            \
    X(mask)                                                                                        \
    X(mem)                                                                                         \
    X(ndim)                                                                                        \
    X(num)                                                                                         \
    X(num_arguments)                                                                               \
    X(ptr)                                                                                         \
    X(record_stream)                                                                               \
    X(resizable)                                                                                   \
    X(shape)                                                                                       \
    X(size)                                                                                        \
    X(stream)                                                                                      \
    X(streams)                                                                                     \
    X(strides)                                                                                     \
    X(torch)                                                                                       \
    X(type)                                                                                        \
    X(typestr)                                                                                     \
    X(untyped_storage)

/* Made at import and never changed (PACK-1). */
extern struct py_names {
#define DECLARE(name) PyObject *name;
    NAMES(DECLARE)
#undef DECLARE
} py_names;
extern PyObject *py_modules; /* sys.modules */

/* ---- errors.c ---- */

bool py_errors_create(void);
bool py_errors_add(PyObject *module);
PyObject *py_error_class(cupact_status status);
/* The exception for this thread's latest failure. */
PyObject *py_exception(cupact_status status);
__attribute__((cold, noinline)) void py_raise(cupact_status status);
/* For what the runtime does not check itself, such as handing out an address (OBJ-6). */
bool py_is_open(PyObject *object);

static inline bool py_ok(cupact_status status) {
    if (status != CUPACT_OK)
        py_raise(status);
    return status == CUPACT_OK;
}

static inline PyObject *py_none(cupact_status status) {
    return py_ok(status) ? Py_NewRef(Py_None) : NULL;
}

/* ---- host.c ---- */

bool py_host_install(void);
extern PyMethodDef py_host_functions[];

/* ---- object.c ---- */

/* It keeps its reference until it is deallocated, so that close() may race with any use. */
typedef struct py_object {
    PyObject_HEAD void *handle;
    PyObject *weak_references;
    PyObject *links; /* For cycles.c: a dictionary by node, or NULL. */
} py_object;

extern PyTypeObject py_object_type;

#define OBJECT_TYPE(name, layout, doc)                                                             \
    TYPE_HEAD, .tp_name = "cupact." name, .tp_basicsize = sizeof(layout),                          \
               .tp_flags = Py_TPFLAGS_DEFAULT, .tp_base = &py_object_type,                         \
               .tp_doc = PyDoc_STR(doc)

static inline void *py_handle(PyObject *object) {
    return ((py_object *)object)->handle;
}

/* Takes over the reference to `handle`, even if it fails. */
PyObject *py_wrap(PyTypeObject *type, void *handle);
PyObject *py_self(PyObject *self, PyObject *Py_UNUSED(args));
/* The methods of a class that has nothing to copy. */
#define SHARED_BY_COPIES                                                                           \
    METHOD("__copy__", py_self, METH_NOARGS, "Gives the same object."),                            \
        METHOD("__deepcopy__", py_self, METH_O, "Gives the same object.")
/* "<cupact.Type details>", with a mark if it is closed. */
PyObject *py_repr(PyObject *self, const char *format, ...);
/* A new reference to `object`, or no owner for NULL and None. */
cupact_owner py_owner(PyObject *object);
/* Whether it has more references than these. It only reads, and needs no GIL. */
bool py_is_held(const PyObject *object, size_t references);
/* The object, borrowed, if the owner is a plain reference to one. Otherwise NULL. */
PyObject *py_owned_object(cupact_owner owner);
/* An owner whose data is a tuple of `first` and the rest. */
bool py_tuple_owner(PyObject *first, PyObject *const *rest, size_t count, cupact_owner *owner);
/* Releases an owner that the runtime did not take. A pending exception is kept. */
void py_disown(cupact_owner owner);
/* Like py_ok(), for a call that was offered `owner`. */
bool py_taken(cupact_status status, cupact_owner owner);

/* ---- cycles.c ---- */

bool py_cycles_prepare(void);
int py_traverse_wrapper(PyObject *self, visitproc visit, void *arg);
int py_clear_wrapper(PyObject *self);
void py_unlink_wrapper(PyObject *self);
/* These cannot fail, and must not be called with an exception set. One of the last two follows each
 * call that gives nodes other work or ends them. NULL means all nodes. */
void py_link_wrapper(PyObject *self);
void py_link_nodes(PyObject *self, const cupact_node *nodes, size_t count);
void py_unlink_nodes(PyObject *self, const cupact_node *nodes, size_t count);

/* ---- convert.c ---- */

/* Converters for "O&". */
int py_to_device(PyObject *value, void *device);
int py_to_address(PyObject *value, void *address);
int py_to_type(PyObject *value, void *type);

bool py_to_unsigned(PyObject *value, const char *what, uint64_t least, uint64_t most,
                    uint64_t *number);
bool py_integer_attribute(PyObject *object, PyObject *name, int64_t *number);
bool py_address_attribute(PyObject *object, PyObject *name, void **address);
/* Whether the name of the object's type, or of one of its bases, starts with `prefix`. */
bool py_is_from(PyObject *object, const char *prefix);
/* By NumPy's letter for a kind of number. */
cupact_type py_type_of_kind(int kind, size_t bytes);
int py_kind_of_type(cupact_type type);
/* NumPy's letter for a format of the struct module; 'p' for a pointer and 'V' for a struct. */
int py_kind_of_format(const char *format, Py_ssize_t bytes);
/* The types that NumPy lacks, by their scalar class; CUPACT_OPAQUE for any other. */
cupact_type py_type_of_class(const PyTypeObject *scalar);

/* ---- Streams ---- */

/* A stream by its driver handle, in which the legacy stream is always LEGACY_STREAM. */
typedef struct py_stream_name {
    void *handle;
    int device;
} py_stream_name;

#define LEGACY_STREAM ((void *)1)

static inline py_stream_name py_name_stream(void *handle, int device) {
    return (py_stream_name){handle ? handle : LEGACY_STREAM, device};
}

static inline py_stream_name py_name_of(const cupact_stream *stream) {
    return py_name_stream(cupact_stream_handle(stream), cupact_stream_device(stream));
}

static inline bool py_same_stream(py_stream_name a, py_stream_name b) {
    return a.handle == b.handle && a.device == b.device;
}

/* A number for the handle and the device together. */
static inline uint64_t py_stream_key(py_stream_name name) {
    return (uintptr_t)name.handle ^ (uint64_t)name.device << 56;
}

/* A Stream. One that cupact has made is in a list. */
typedef struct py_own_stream {
    py_object object;
    struct py_own_stream *next, **link;
} py_own_stream;

/* ---- shared_stream.c ---- */

bool py_shared_streams_create(void);
/* The one Stream that stands for another library's. */
PyObject *py_shared_stream(py_stream_name name);
/* The same for a device's legacy stream, which lasts for good. */
cupact_stream *py_legacy_stream(int device);
void py_list_own_stream(py_own_stream *stream);
void py_unlist_own_stream(py_own_stream *stream);
/* If the handle is that of a stream of cupact's, keeps it valid for good. */
bool py_preserve_stream(void *handle);

/* ---- foreign_stream.c ---- */

/* The device is CUPACT_CURRENT_DEVICE if the object does not tell. */
bool py_name_foreign_stream(PyObject *object, py_stream_name *name);
/* A Stream for any kind of stream. */
PyObject *py_stream(PyObject *object);

/* ---- Graphs ---- */

typedef struct py_graph {
    py_object object;
    /* While it is in capture.c's list: */
    struct py_graph *older;
    cupact_stream *stream;
    uint64_t thread;
    PyObject *joined; /* The frameworks' side of the capture, or NULL. */
} py_graph;

PyObject *py_capture(PyObject *stream, PyObject *Py_UNUSED(args));
PyObject *py_capture_begin(PyObject *stream, PyObject *Py_UNUSED(args));
PyObject *py_capture_end(PyObject *graph, PyObject *Py_UNUSED(args));
PyObject *py_graph_close(PyObject *graph, PyObject *Py_UNUSED(args));
bool py_capture_forget(PyObject *self);
/* Gives a new reference to the stream of this thread's newest open capture, or NULL. */
bool py_open_capture(cupact_stream **stream);

/* ---- launcher.c ---- */

typedef struct py_launcher {
    PyObject_HEAD vectorcallfunc call;
    cupact_config config;
    PyObject *kernel;
    PyObject *stream;  /* A Stream, or NULL. */
    PyObject *foreign; /* The other library's stream that `stream` stands for, or NULL. */
    PyObject *weak_references;
} py_launcher;

PyObject *py_kernel_subscript(PyObject *kernel, PyObject *key);
PyObject *py_kernel_configure(PyObject *kernel, PyObject *args, PyObject *keywords);

/* ---- Buffers ---- */

typedef struct py_buffer {
    py_object object;
    cupact_array array;
    _Atomic(PyObject *)
        loans; /* For __cuda_array_interface__: a capsule for each importing stream. */
} py_buffer;

/* Takes over the reference to `buffer`, even if it fails. */
PyObject *py_wrap_buffer(cupact_buffer *buffer, cupact_type type);
PyObject *py_buffer_dlpack(PyObject *self, PyObject *args, PyObject *keywords);
PyObject *py_buffer_dlpack_device(PyObject *self, PyObject *Py_UNUSED(args));
PyObject *py_buffer_interface(PyObject *self, void *Py_UNUSED(closure));
extern PyBufferProcs py_buffer_procedures;

/* What borrowed(), strided() and keeping() return. */
typedef struct py_passed {
    PyObject_HEAD PyObject *array;
    PyObject *extras; /* The arrays of keeping(), or NULL. */
    bool borrowed;
    bool strided;
} py_passed;

PyObject *py_copy(PyObject *module, PyObject *args, PyObject *keywords);
PyObject *py_fill(PyObject *module, PyObject *args, PyObject *keywords);

/* ---- completion.c ---- */

PyObject *py_on_completion(PyObject *stream, PyObject *args, PyObject *keywords);

/* ---- callbacks.c ---- */

bool py_is_callable(PyObject *value, const char *role);
void py_run_callback(PyObject *function, PyObject *const *args, size_t count);
/* The data is a tuple of the function and its arguments. */
int py_run_host_function(void *data);

extern PyTypeObject py_buffer_type, py_capture_type, py_event_type, py_executable_type,
    py_graph_type, py_kernel_type, py_launcher_type, py_library_type, py_listener_type,
    py_passed_type, py_storage_note_type, py_stream_type, py_completion_type;
extern PyTypeObject *py_notice_type, *py_parameter_type;
extern PyStructSequence_Desc py_notice_fields, py_parameter_fields;
extern PyMethodDef py_listener_functions[], py_memory_functions[], py_passed_functions[];
