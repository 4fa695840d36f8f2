/* All that an implementation provides to be checked by cupact-conform: a shared object that
 * exports one `conform_adapter` named `cupact_adapter`.
 *
 * An adapter translates and does no more. It uses its library as the manual says, adds no lock,
 * check or reference, and holds no expectation. Cases call it from many threads at once, and from
 * callbacks. Leave an operation NULL, or return CONFORM_UNSUPPORTED for one form of it, and the
 * cases that need it are reported as `unsupported`, or as `gap` says.
 *
 * If the host language has a lock, each operation takes it around the call into the library, as a
 * program in that language would, unless the thread holds it already.
 */
#ifndef CUPACT_ADAPTER_H
#define CUPACT_ADAPTER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The suite also loads version 1, whose table ends with `raw_binding`. */
#define CONFORM_ADAPTER_VERSION 2

typedef enum conform_status {
    CONFORM_OK,
    CONFORM_ERROR,       /* The library reported an error; `last_error` has its words. */
    CONFORM_UNSUPPORTED, /* Not in this form. `gap` may say why. */
    CONFORM_BROKEN,      /* The adapter itself failed, so nothing can be judged. */
} conform_status;

/* Why an operation, or one form of it, is missing. Each kind gives the verdict that it names. */
typedef enum conform_gap_kind {
    CONFORM_LEFT_OUT,    /* The adapter does not translate it: `unsupported`. */
    CONFORM_LACKING,     /* The library has no such feature: `not-applicable`. */
    CONFORM_UNAVAILABLE, /* This machine lacks something that it needs: `skip`. */
} conform_gap_kind;

typedef struct conform_gap {
    conform_gap_kind kind;
    const char *reason; /* With none, the kind is taken to be CONFORM_LEFT_OUT. */
} conform_gap;

/* One reference to an object of the library's. The case gives it back with `drop`. */
typedef struct conform_object conform_object;

/* The case's callback, with its data. The adapter wraps it in whatever the library takes, and
 * calls `release` when the library lets go of that, also if the operation failed. */
typedef struct conform_payload conform_payload;
struct conform_payload {
    /* `text` is a listener's or an error hook's message, or the error that a completion callback
     * got; otherwise NULL. Nonzero asks the adapter to fail as a callback does: by raising, say. */
    int (*run)(conform_payload *self, const char *text);
    void (*release)(conform_payload *self);
    /* NULL, or a container from `host_hold`, to which the payload's wrapper must refer. */
    conform_object *keeps;
};

typedef enum conform_type {
    CONFORM_BOOL,
    CONFORM_INT8,
    CONFORM_INT16,
    CONFORM_INT32,
    CONFORM_INT64,
    CONFORM_UINT8,
    CONFORM_UINT16,
    CONFORM_UINT32,
    CONFORM_UINT64,
    CONFORM_FLOAT16,
    CONFORM_BFLOAT16,
    CONFORM_FLOAT32,
    CONFORM_FLOAT64,
    CONFORM_COMPLEX64,
    CONFORM_COMPLEX128,
} conform_type;

typedef enum conform_memory {
    CONFORM_DEVICE,
    CONFORM_PINNED,
    CONFORM_PAGEABLE,
} conform_memory;

/* Memory that the case allocated, in the role of another library's one-dimensional array. */
typedef struct conform_array {
    void *address;
    size_t length; /* In elements, like `stride`. */
    size_t stride;
    conform_type type;
    conform_memory memory;
    int device;
    /* May be NULL. It is released with the array, and never run. Its allocator knows nothing of
     * streams, so the release counts as a reuse of the memory. */
    conform_payload *owner;
    /* Set only for a host with `host_import`: the CUstream that has work pending on the array, and
     * a function that makes a consumer's CUstream wait for it. */
    void *stream;
    void (*order_before)(void *stream, void *consumer);
} conform_array;

/* Ways to see four dense floats, none of which a `float*` describes. */
typedef enum conform_view {
    CONFORM_TRANSPOSED, /* The transpose of a 2 by 2 matrix. */
    CONFORM_NEGATED,    /* Any of them, with a negation that has yet to be applied. */
} conform_view;

typedef enum conform_arg_kind {
    CONFORM_ARG_SCALAR,  /* `type` and `data`: a value that carries its type. */
    CONFORM_ARG_INTEGER, /* `integer`, as the language's plain integer. */
    CONFORM_ARG_REAL,    /* `real`, as the language's plain floating-point number. */
    CONFORM_ARG_STRUCT,  /* `data` and `bytes`: a struct or vector by value. */
    CONFORM_ARG_ADDRESS, /* `data` is the pointer to pass. */
    CONFORM_ARG_BUFFER,  /* `buffer`, passed as an owner. */
    CONFORM_ARG_ARRAY,   /* `array`, passed as an owner. */
    CONFORM_ARG_CONVERT, /* A 32-bit `integer` whose conversion runs `payload`. */
} conform_arg_kind;

typedef struct conform_arg {
    conform_arg_kind kind;
    conform_type type;
    /* If nonzero, and the language can derive types: pass a scalar as the derived type with this
     * number. It is the same on every thread, and new to the library at its first use. */
    unsigned subtype;
    int64_t integer;
    double real;
    const void *data;
    size_t bytes;
    conform_object *buffer;
    const conform_array *array;
    conform_payload *payload;
} conform_arg;

/* Where the library has an object for this, the adapter shares one among equal values. */
typedef struct conform_config {
    unsigned grid[3];
    unsigned block[3];
    unsigned cluster[3]; /* All 0 for none. */
    unsigned shared_bytes;
    int priority;
    bool cooperative;
    bool dependent;
} conform_config;

typedef enum conform_work_kind {
    CONFORM_KERNEL, /* `object` is the kernel; `config`, `args` and `count`. */
    CONFORM_HOST,   /* `payload` is a host function. */
    CONFORM_COPY,   /* All of the buffer `from`, to the buffer `object` of the same size. */
    CONFORM_FILL,   /* Each byte of the buffer `object` becomes `value`. */
    CONFORM_GRAPH,  /* On a stream `object` is an executable; in a graph, a child graph. */
} conform_work_kind;

/* What a stream or a node does. */
typedef struct conform_work {
    conform_work_kind kind;
    conform_object *object;
    conform_config config;
    const conform_arg *args;
    size_t count;
    conform_payload *payload;
    conform_object *from;
    unsigned char value;
} conform_work;

typedef enum conform_source {
    CONFORM_LOG,
    CONFORM_NOTIFICATIONS, /* Of device 0. */
} conform_source;

/* Where the library's manual says that deferred finalizers run. */
typedef enum conform_finalizer_thread {
    CONFORM_UNDECLARED,
    CONFORM_LIBRARY_THREAD,
    CONFORM_MAIN_THREAD,
    CONFORM_MAIN_THREAD_BY_REQUEST,
} conform_finalizer_thread;

/* Whether the host has a global lock. Without one, "locked" below means attached to the host. */
typedef enum conform_threading {
    CONFORM_LOCKED,
    CONFORM_FREE,
    CONFORM_FORCED_FREE,  /* It was told to stay free, whatever it loads. */
    CONFORM_LOCKED_AGAIN, /* It began free, and something that it loaded brought the lock back. */
} conform_threading;

typedef struct conform_adapter {
    unsigned version; /* CONFORM_ADAPTER_VERSION */

    /* Required. `describe` gives lines of "key=value" for the report: `name`, `version`, and any
     * others. It and `start` must not use the driver, so that cases can watch the first use. */
    conform_status (*start)(void);
    const char *(*describe)(void);
    const char *(*last_error)(void); /* Of this thread. */
    void (*drop)(conform_object *object);

    /* Objects */
    conform_status (*share)(conform_object *object, conform_object **another_reference);
    conform_status (*close)(conform_object *object);
    conform_status (*library_load)(const char *ptx, conform_object **library);
    /* With no `library_load`, give the library's own way to do what the named kernel of kernels.h
     * does, or CONFORM_UNSUPPORTED. `library` is then NULL for one that all callers share, or a set
     * from `library_compile`. */
    conform_status (*kernel_get)(conform_object *library, const char *name, const char *signature,
                                 conform_object **kernel);
    conform_status (*stream_create)(int device, conform_object **stream);
    conform_status (*stream_adopt)(int device, void *custream, conform_object **stream);
    conform_status (*buffer_create)(int device, conform_memory memory, size_t bytes,
                                    conform_object **buffer);
    conform_status (*buffer_adopt)(const conform_array *array, conform_object **buffer);
    /* A stream's CUstream, or a buffer's address. */
    conform_status (*handle)(conform_object *object, void **handle);

    /* Work */
    conform_status (*enqueue)(conform_object *stream, const conform_work *work);
    conform_status (*stream_wait)(conform_object *stream);
    conform_status (*device_wait)(int device);

    /* Callbacks. Dropping a completion or a listener neither cancels nor removes it. */
    conform_status (*on_completion)(conform_object *stream, conform_payload *payload,
                                    conform_object **completion);
    conform_status (*completion_wait)(conform_object *completion);
    conform_status (*listen)(conform_source source, conform_payload *payload,
                             conform_object **listener);
    conform_status (*unlisten)(conform_object *listener);
    /* Replaces the receiver of failures that have no caller: callbacks' and cleanup's. */
    conform_status (*set_error_hook)(conform_payload *payload);

    /* Graphs, on device 0. A node is an object too. It keeps no work alive, and it names its node
     * in the graph that it was added to and in that graph's executables. */
    conform_status (*capture_begin)(conform_object *stream, conform_object **capture);
    conform_status (*capture_end)(conform_object *capture, conform_object **graph);
    conform_status (*graph_create)(conform_object **graph);
    conform_status (*graph_add)(conform_object *graph, const conform_work *work,
                                conform_object *after_or_null, conform_object **node);
    conform_status (*graph_edit)(conform_object *graph, conform_object *node,
                                 const conform_work *work);
    conform_status (*graph_remove)(conform_object *graph, conform_object *node);
    conform_status (*graph_clone)(conform_object *graph, conform_object **clone);
    conform_status (*instantiate)(conform_object *graph, conform_object **executable);
    conform_status (*executable_update)(conform_object *executable, conform_object *graph);
    conform_status (*executable_edit)(conform_object *executable, conform_object *node,
                                      const conform_work *work);

    /* Cleanup */
    conform_status (*drain)(void);
    conform_status (*trim)(void); /* Gives back cached memory and dropped code. */
    conform_finalizer_thread (*finalizer_thread)(void);
    conform_status (*finalize_on_main_thread)(void);

    /* The host language. A library with none leaves all of these NULL. */
    bool (*host_locked)(void); /* Also called inside driver calls, on any thread. */
    void (*host_set_locked)(bool locked);
    /* Runs a new thread's whole body as one of the host's threads, without the lock. */
    void (*host_thread)(void (*body)(void *), void *data);
    /* Lets the main thread run host code for a moment, which serves the host's queue. */
    void (*host_step)(void);
    /* Puts a call that does nothing in the main thread's queue. False if that is full. */
    bool (*host_post)(void);
    /* Runs the host's garbage collector. */
    void (*host_collect)(void);
    /* fork(), as the host does it. */
    int (*host_fork)(void);
    /* Has `late` called on the main thread, without the lock, once the host's shutdown has passed
     * the point where it tells libraries. */
    void (*host_at_shutdown)(void (*late)(void));
    /* Shuts the host down, on the main thread, just before exit(). */
    void (*host_shutdown)(void);
    /* NULL for a host that is never free-threaded. */
    conform_threading (*host_threading)(void);

    /* True for a binding that mirrors CUDA's C API: its caller initializes it, keeps callbacks
     * alive and destroys handles. Cases of the rules that leave those to it do not apply. */
    bool raw_binding;

    /* ---- Added in version 2 ---- */

    /* Asked about an operation that is NULL, or that has just returned CONFORM_UNSUPPORTED on this
     * thread. `operation` is its name in this table. */
    conform_gap (*gap)(const char *operation);

    /* In place of `library_load`, for a library that compiles its own kernels: a new set of them,
     * which shares no kernel with any other set. */
    conform_status (*library_compile)(conform_object **library);
    /* For a library that compiles or tunes a kernel at its first launch: a new one of that kind,
     * which does what `store` does. */
    conform_status (*kernel_tuned)(conform_object **kernel);
    /* Gives a view of the array, which the case passes as a buffer. An error is a refusal. */
    conform_status (*array_view)(const conform_array *array, conform_view view,
                                 conform_object **buffer);
    /* Launches a kernel, and names no stream. */
    conform_status (*enqueue_unnamed)(const conform_work *work);
    /* For a library that has a current stream: makes this one current on this thread. */
    conform_status (*stream_select)(conform_object *stream);

    /* Interrupts the main thread, as Ctrl-C does. A call that it ends gives CONFORM_ERROR. */
    void (*host_interrupt)(void);
    /* Has the main thread run `call` as soon as it next runs host code, as it would a signal's
     * handler. It may be called inside a driver call. */
    void (*host_defer)(void (*call)(void));
    /* Makes `*container` refer to the object, in a way that the host's collector sees. If
     * `*container` is NULL, it only makes an empty container. */
    void (*host_hold)(conform_object **container, conform_object *object);
    /* Imports a buffer by the host's protocol for arrays, as another library would for use on a
     * CUstream. Dropping the import ends the loan. */
    conform_status (*host_import)(conform_object *buffer, void *custream, conform_object **import);
    /* Loads a framework other than the library, and makes the CUstream current in it on this
     * thread. */
    conform_status (*host_framework_select)(void *custream);
} conform_adapter;

__attribute__((visibility("default"))) extern const conform_adapter cupact_adapter;

#ifdef __cplusplus
}
#endif
#endif
