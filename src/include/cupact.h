/* cupact: launch, argument packing, callbacks and graphs for CUDA, under a written policy.
 *
 * Each function is marked with who may call it. No thread needs any set-up.
 * - [concurrent] Any thread, at the same time as any other call, but not a host function.
 * - [anywhere] The same, and a host function too.
 * - [exclusive] Like concurrent, but two such calls on one graph or executable must not overlap.
 *   If they do, one returns CUPACT_ERROR_BUSY.
 * - [main thread] The host's main thread. On another, the call runs nothing.
 *
 * These hold for every function, unless its comment says otherwise.
 * - A call leaves the thread's CUDA context, capture mode and host lock as they came.
 * - A call that fails has changed nothing. cupact_error_message() names the cause.
 * - A call that makes an object gives the caller one reference to it. The caller holds a reference
 *   to each object that it passes, until the call returns.
 * - A call that succeeds takes over each cupact_owner that it was given. After a failure they are
 *   still the caller's.
 * - A call that waits for the GPU releases the arrays and executables of the finished work before
 *   it returns. It does not wait for a finalizer that is stuck, or bound to another thread.
 */
#ifndef CUPACT_H
#define CUPACT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* ---- Constants ---- */

#define CUPACT_VERSION "0.2.0"
#define CUPACT_MAX_ARGUMENT_BYTES 32764
#define CUPACT_MAX_SIGNATURE_BYTES (1 << 20)
/** Once a device's unfinished work keeps this much memory that the caller has dropped, work that
 * brings new memory first waits for it. */
#define CUPACT_MAX_KEPT_BYTES ((size_t)1 << 30)
/** Smaller allocations do not count towards CUPACT_MAX_KEPT_BYTES. */
#define CUPACT_MIN_COUNTED_BYTES ((size_t)1 << 16)
/** As a device number: the device of the thread's current context, else device 0. */
#define CUPACT_CURRENT_DEVICE (-1)

/* ---- Errors ---- */

typedef enum cupact_status {
    CUPACT_OK,
    CUPACT_ERROR_INVALID,       /**< A value that cannot be used. */
    CUPACT_ERROR_TYPE,          /**< A kernel argument of the wrong kind, or a wrong count. */
    CUPACT_ERROR_RANGE,         /**< A number that does not fit its parameter. */
    CUPACT_ERROR_NOT_FOUND,     /**< No such file, kernel, global, node or listener. */
    CUPACT_ERROR_CLOSED,        /**< The object has been closed. */
    CUPACT_ERROR_BUSY,          /**< Another exclusive call is using the object. */
    CUPACT_ERROR_CAPTURE,       /**< Not possible during a capture, or the capture is broken. */
    CUPACT_ERROR_NO_MEMORY,     /**< Out of device memory, host memory or threads. */
    CUPACT_ERROR_NO_DRIVER,     /**< No usable driver or GPU. */
    CUPACT_ERROR_UNSUPPORTED,   /**< This driver or device lacks the feature. */
    CUPACT_ERROR_DRIVER,        /**< Any other failure of the driver, GPU faults included. */
    CUPACT_ERROR_HOST_FUNCTION, /**< Called from a host function. */
    CUPACT_ERROR_DEADLOCK,      /**< The call would wait for itself. */
    CUPACT_ERROR_TIMEOUT,       /**< The time allowed has passed. */
    CUPACT_ERROR_FORKED,        /**< The process was forked after its parent's first use. */
    CUPACT_ERROR_SHUTDOWN,      /**< cupact_shutdown() has been called. */
    CUPACT_ERROR_CALLBACK,      /**< To the error hook: a callback returned nonzero. */
    CUPACT_ERROR_DROPPED,       /**< To the error hook: listeners fell behind and missed events. */
    CUPACT_ERROR_INTERRUPTED,   /**< The thread's interrupt check ended a wait. */
} cupact_status;

/** The cause of this thread's latest failure. Valid until its next call into cupact. [anywhere] */
const char *cupact_error_message(void);
/** The CUresult behind this thread's latest failure, or 0. [anywhere] */
int cupact_error_driver_code(void);

/** Something of the caller's that cupact keeps alive. `release(data)` is a finalizer: it runs
 * once, after the last use, on the finalizer thread, with the host lock held and in relaxed
 * capture mode. It may call cupact. With a NULL `release`, nothing is kept. */
typedef struct cupact_owner {
    void *data;
    void (*release)(void *data);
} cupact_owner;

/** Runs where the failure happened, with the host lock held: on the driver's thread (and with a
 * host function's limits) for a host function, else on one of cupact's. */
typedef void (*cupact_error_hook)(void *data, cupact_status status, const char *message);
/** Replaces the hook for failures that have no caller. While there is none, the first such failure
 * and a count are kept, and the next hook receives them before this call returns. [anywhere] */
cupact_status cupact_set_error_hook(cupact_error_hook hook, cupact_owner owner);

/* ---- Objects ---- */

typedef struct cupact_library cupact_library;
typedef struct cupact_kernel cupact_kernel;
typedef struct cupact_stream cupact_stream;
typedef struct cupact_event cupact_event;
typedef struct cupact_buffer cupact_buffer;
typedef struct cupact_completion cupact_completion;
typedef struct cupact_graph cupact_graph;
typedef struct cupact_executable cupact_executable;

/** Adds a reference to any object, and returns the object. [anywhere] */
void *cupact_retain(void *object);
/** Drops a reference; the last one closes the object. It never waits for the GPU and runs no
 * finalizer, so it is allowed everywhere, in host functions too. NULL is ignored. [anywhere] */
void cupact_release(void *object);
/** Makes every later use an error. What the object holds is freed once the work and the graphs that
 * use it are gone. References still need their release. Closing twice is harmless. [anywhere], but
 * [exclusive] for a graph or an executable. */
cupact_status cupact_close(void *object);
/** Whether the object has been closed. NULL has. [anywhere] */
bool cupact_is_closed(const void *object);

/* ---- Devices ---- */

/** Such as 12040 for CUDA 12.4. [concurrent] */
cupact_status cupact_driver_version(int *version);
/** The number of devices, which are numbered from 0. [concurrent] */
cupact_status cupact_device_count(int *count);
/** The device that CUPACT_CURRENT_DEVICE means on this thread now. [concurrent] */
cupact_status cupact_device_current(int *device);
/** Waits for all work on a device, then unloads dropped code that ran nowhere else. CUDA forbids
 * this during any capture on the device. It is refused if that capture is cupact's. [concurrent] */
cupact_status cupact_device_synchronize(int device);
/** Synchronizes each device in use, frees all that was dropped, code too, and empties the pools.
 * [concurrent] */
cupact_status cupact_trim(void);

/* ---- Streams and events ----
 * Where a stream is a call's target, NULL means the legacy stream of the current device. */

/** Makes a stream that is not ordered with the legacy stream. A lower priority runs sooner.
 * [concurrent] */
cupact_status cupact_stream_create(int device, int priority, cupact_stream **stream);
/** Wraps a CUstream of a primary context. `device` is needed only for the NULL, legacy and
 * per-thread handles; another handle must be on `device` unless that is CUPACT_CURRENT_DEVICE.
 * [concurrent] */
cupact_status cupact_stream_adopt(void *handle, int device, cupact_owner owner,
                                  cupact_stream **stream);
/** The CUstream; for NULL, CU_STREAM_LEGACY. [anywhere] */
void *cupact_stream_handle(const cupact_stream *stream);
/** The stream's device; for NULL, CUPACT_CURRENT_DEVICE. [anywhere] */
int cupact_stream_device(const cupact_stream *stream);
/** Whether the stream is in anyone's capture, even a broken one. [concurrent] */
cupact_status cupact_stream_is_capturing(cupact_stream *stream, bool *capturing);
/** The driver's number for the capture that the stream is in, or 0. [concurrent] */
cupact_status cupact_stream_capture_id(cupact_stream *stream, uint64_t *id);
/** Keeps the CUstream valid for good, for an allocator that will record events on it later. Once
 * this stream is gone, a new one reuses the handle. It gives false for a stream that is adopted or
 * closed. [anywhere] */
bool cupact_stream_preserve(cupact_stream *stream);
/** Whether all of its work has finished. Refused while it captures. [concurrent] */
cupact_status cupact_stream_query(cupact_stream *stream, bool *idle);
/** Waits for the work now on the stream. Refused while it captures. [concurrent] */
cupact_status cupact_stream_synchronize(cupact_stream *stream);
/** Makes later work on `stream` wait for the work that the event last recorded. [concurrent] */
cupact_status cupact_stream_wait_event(cupact_stream *stream, cupact_event *event);
/** Makes later work on `stream` wait for what is now on `other`. If only `other` is capturing,
 * `stream` joins that capture. [concurrent] */
cupact_status cupact_stream_wait_stream(cupact_stream *stream, cupact_stream *other);
/** Makes later work on `stream` wait for cupact's unfinished work on the buffer's memory, on
 * whichever streams that is. [concurrent] */
cupact_status cupact_stream_wait_buffer(cupact_stream *stream, cupact_buffer *buffer);

/** Makes an event, without timing, for the streams of one device. [concurrent] */
cupact_status cupact_event_create(int device, cupact_event **event);
/** The CUevent. [anywhere] */
void *cupact_event_handle(const cupact_event *event);
/** The event's device. [anywhere] */
int cupact_event_device(const cupact_event *event);
/** Records the work now on a stream, in place of any earlier record. A record into a capture is
 * refused if another thread keeps waiting for the event for a second. [concurrent] */
cupact_status cupact_event_record(cupact_event *event, cupact_stream *stream);
/** Whether the recorded work has finished. Refused if it is in a capture. [concurrent] */
cupact_status cupact_event_query(cupact_event *event, bool *reached);
/** Waits for the recorded work. Refused if it is in a capture. [concurrent] */
cupact_status cupact_event_synchronize(cupact_event *event);

/* ---- Memory ---- */

typedef enum cupact_type {
    CUPACT_UNTYPED, /**< Raw memory: it passes for any element type. */
    CUPACT_BOOL,
    CUPACT_INT8,
    CUPACT_INT16,
    CUPACT_INT32,
    CUPACT_INT64,
    CUPACT_UINT8,
    CUPACT_UINT16,
    CUPACT_UINT32,
    CUPACT_UINT64,
    CUPACT_FLOAT8_E4M3,
    CUPACT_FLOAT8_E5M2,
    CUPACT_FLOAT16,
    CUPACT_BFLOAT16,
    CUPACT_FLOAT32,
    CUPACT_FLOAT64,
    CUPACT_COMPLEX64,
    CUPACT_COMPLEX128,
    CUPACT_OPAQUE, /**< Any other element type: only `void*` and struct pointers take it. */
} cupact_type;

/** "float32" and so on. [anywhere] */
const char *cupact_type_name(cupact_type type);
/** Bytes in one element; 1 for CUPACT_UNTYPED and CUPACT_OPAQUE. [anywhere] */
size_t cupact_type_size(cupact_type type);

typedef enum cupact_memory {
    CUPACT_MEMORY_DEVICE,   /**< Reachable from its own device. */
    CUPACT_MEMORY_PINNED,   /**< Reachable from the host and every device; managed memory too. */
    CUPACT_MEMORY_PAGEABLE, /**< Ordinary host memory: copies take it, kernels do not. */
} cupact_memory;

/** A description of memory, from cupact or from anywhere else. Work that is given an array keeps
 * its `buffer` and its `owner`. With neither, the memory is borrowed. */
typedef struct cupact_array {
    void *address;
    size_t bytes;
    cupact_type type;
    cupact_memory memory;
    int device;
    bool read_only;
    bool has_gaps; /**< Its elements do not follow one another in row-major order. */
    bool strided;  /**< The kernel knows the layout, so it takes the array all the same. */
    cupact_buffer *buffer;
    cupact_owner owner;
    /** For a view: the size of all that `owner` keeps, which is what counts towards
     * CUPACT_MAX_KEPT_BYTES, once for each `owner.data`. 0 means `bytes`. */
    size_t owned_bytes;
} cupact_array;

/** Sets `bytes` and `has_gaps`. Strides count elements; NULL means row-major. [anywhere] */
void cupact_array_set_layout(cupact_array *array, size_t element_bytes, int dimensions,
                             const int64_t *shape, const int64_t *strides);
/** Sets `memory` and `device` by asking the driver about `address`. An empty array stays as is.
 * [concurrent] */
cupact_status cupact_array_locate(cupact_array *array);
/** Describes ordinary host memory, borrowed, for a copy. [anywhere] */
static inline cupact_array cupact_host_array(void *address, size_t bytes) {
    cupact_array array = {address, bytes, CUPACT_UNTYPED, CUPACT_MEMORY_PAGEABLE, 0, false,
                          false,   false, NULL,           {NULL, NULL},           0};
    return array;
}

/** Allocates device or pinned memory, not cleared, that any stream may use at once. If memory has
 * run out, it trims and tries again. [concurrent] */
cupact_status cupact_buffer_create(int device, cupact_memory memory, size_t bytes,
                                   cupact_buffer **buffer);
/** Makes a buffer of an array, keeping the array's own `buffer` and `owner`. [anywhere] */
cupact_status cupact_buffer_adopt(const cupact_array *array, cupact_buffer **buffer);
/** Describes the whole buffer. Copy and narrow the result to pass a part of it. [anywhere] */
const cupact_array *cupact_buffer_array(const cupact_buffer *buffer);
/** For bindings: notes that another library may work on the memory, through any part of it.
 * [anywhere] */
void cupact_buffer_share(cupact_buffer *buffer);
/** Whether cupact_buffer_share() was called for the same memory. [anywhere] */
bool cupact_buffer_is_shared(const cupact_buffer *buffer);

/** Copies between arrays of equal size and element type, in stream order. An untyped array matches
 * any type. If one is pageable, the call waits for the copy and cannot be captured. An interrupt
 * may then leave the copy half done. [concurrent] */
cupact_status cupact_copy(cupact_stream *stream, const cupact_array *to, const cupact_array *from);
/** Fills an array with a pattern of 1, 2 or 4 bytes, in stream order. [concurrent] */
cupact_status cupact_fill(cupact_stream *stream, const cupact_array *to, uint32_t value,
                          size_t value_bytes);
/** Keeps an array until the work now on the stream has finished, as for work that another library
 * queued. If the stream is capturing, its graph keeps the array. [concurrent] */
cupact_status cupact_keep(cupact_stream *stream, const cupact_array *array);
/** Keeps an owner until a later cupact_device_synchronize() or cupact_trim(), as for work on a
 * stream that is not known. [concurrent] */
cupact_status cupact_keep_until_idle(int device, cupact_owner owner);

/* ---- Libraries and kernels ---- */

/** Loads PTX (no terminator needed), a cubin or a fatbin, for every device. A binary that is cut
 * short, or was copied as text, is refused. [concurrent] */
cupact_status cupact_library_load(const void *image, size_t bytes, cupact_library **library);
/** Like cupact_library_load(), from a file. [concurrent] */
cupact_status cupact_library_load_file(const char *path, cupact_library **library);
/** The kernels' names, sorted. They last as long as the caller's reference. [anywhere] */
const char *const *cupact_library_kernel_names(const cupact_library *library, size_t *count);
/** A `__device__` or `__constant__` variable, as a buffer that keeps the library. [concurrent] */
cupact_status cupact_library_global(cupact_library *library, const char *name, int device,
                                    cupact_buffer **buffer);
/** Looks a kernel up by its symbol or its C++ name, such as `ns::rms<float>`. The signature is the
 * parameter list as in the source, after any aliases: `using T = float; T* y, T a, int n`. It
 * chooses among overloads, and must agree with the kernel's layout, mangled name and PTX. If it is
 * NULL, a mangled name supplies it; other kernels take only arguments that carry their own type.
 * [concurrent] */
cupact_status cupact_library_kernel(cupact_library *library, const char *name,
                                    const char *signature, cupact_kernel **kernel);
/** Wraps another library's CUkernel. The owner is released when code is next unloaded.
 * [concurrent] */
cupact_status cupact_kernel_adopt(void *handle, const char *signature, cupact_owner owner,
                                  cupact_kernel **kernel);
/** The same for a CUfunction, which runs only in the primary context of `device`. [concurrent] */
cupact_status cupact_kernel_adopt_function(void *handle, int device, const char *signature,
                                           cupact_owner owner, cupact_kernel **kernel);
/** Its name in the device code. It lasts as long as the caller's reference. [anywhere] */
const char *cupact_kernel_name(const cupact_kernel *kernel);

typedef struct cupact_parameter {
    const char *text; /**< As declared, such as "const float* x"; empty if nothing declares it. */
    size_t offset;
    size_t bytes;
} cupact_parameter;
/** The parameters, in order. They last as long as the caller's reference. [anywhere] */
const cupact_parameter *cupact_kernel_parameters(const cupact_kernel *kernel, size_t *count);

/* ---- Launch ---- */

typedef enum cupact_arg_kind {
    /* Plain numbers, which need a signature. Each is converted exactly or refused, except that
     * floating point rounds. An integer is also taken as an address. */
    CUPACT_ARG_INT,
    CUPACT_ARG_UINT,
    CUPACT_ARG_REAL,
    CUPACT_ARG_COMPLEX,
    CUPACT_ARG_LANES, /**< The numbers of a vector type, such as four for a float4. */
    /* These carry their own type. */
    CUPACT_ARG_SCALAR,  /**< The bits of a `type`: unchanged if it is the parameter's. */
    CUPACT_ARG_BYTES,   /**< A struct, vector or tensor map, of exactly the parameter's size. */
    CUPACT_ARG_ADDRESS, /**< A pointer, neither checked nor kept. */
    CUPACT_ARG_ARRAY,   /**< Checked, and kept until the launch has finished. */
    /* For bindings: always refused, with `description` as what came. */
    CUPACT_ARG_UNUSABLE,
    /* For bindings: an integer of more than 64 bits, given and taken like a CUPACT_ARG_REAL. */
    CUPACT_ARG_HUGE_INT,
    /* An array that a struct or a table points to. It is kept, but passed to no parameter. Any
     * number of these may follow the kernel's arguments. */
    CUPACT_ARG_KEPT,
} cupact_arg_kind;

typedef struct cupact_arg {
    cupact_arg_kind kind;
    cupact_type type; /**< For CUPACT_ARG_SCALAR. */
    union {
        int64_t integer;
        uint64_t natural;
        double real[2]; /**< The second is the imaginary part. */
        unsigned char bits[16];
        const void *address;
        const cupact_array *array;
        const char *description;
        struct {
            const void *data; /**< Bytes, or one cupact_arg a lane. */
            size_t count;
        } items;
    } as;
} cupact_arg;

#define CUPACT_MAKE_ARG(its_kind, ...)                                                             \
    cupact_arg arg = {its_kind, CUPACT_UNTYPED, {0}};                                              \
    __VA_ARGS__;                                                                                   \
    return arg
/** A signed number. [anywhere] */
static inline cupact_arg cupact_arg_int(int64_t value) {
    CUPACT_MAKE_ARG(CUPACT_ARG_INT, arg.as.integer = value);
}
/** An unsigned number. [anywhere] */
static inline cupact_arg cupact_arg_uint(uint64_t value) {
    CUPACT_MAKE_ARG(CUPACT_ARG_UINT, arg.as.natural = value);
}
/** A real number. [anywhere] */
static inline cupact_arg cupact_arg_real(double value) {
    CUPACT_MAKE_ARG(CUPACT_ARG_REAL, arg.as.real[0] = value);
}
/** A complex number. [anywhere] */
static inline cupact_arg cupact_arg_complex(double real, double imaginary) {
    CUPACT_MAKE_ARG(CUPACT_ARG_COMPLEX, arg.as.real[0] = real, arg.as.real[1] = imaginary);
}
/** A vector, from one number a lane. `lanes` must last for the launch call. [anywhere] */
static inline cupact_arg cupact_arg_lanes(const cupact_arg *lanes, size_t count) {
    CUPACT_MAKE_ARG(CUPACT_ARG_LANES, arg.as.items.data = lanes, arg.as.items.count = count);
}
/** A struct, vector or tensor map. `data` must last for the launch call. [anywhere] */
static inline cupact_arg cupact_arg_bytes(const void *data, size_t count) {
    CUPACT_MAKE_ARG(CUPACT_ARG_BYTES, arg.as.items.data = data, arg.as.items.count = count);
}
/** A pointer, neither checked nor kept. [anywhere] */
static inline cupact_arg cupact_arg_address(const void *address) {
    CUPACT_MAKE_ARG(CUPACT_ARG_ADDRESS, arg.as.address = address);
}
/** An array, checked and kept. `array` itself must last for the launch call. [anywhere] */
static inline cupact_arg cupact_arg_array(const cupact_array *array) {
    CUPACT_MAKE_ARG(CUPACT_ARG_ARRAY, arg.as.array = array);
}
/** An array that the kernel reaches in another way. It goes after the arguments. [anywhere] */
static inline cupact_arg cupact_arg_kept(const cupact_array *array) {
    CUPACT_MAKE_ARG(CUPACT_ARG_KEPT, arg.as.array = array);
}
#undef CUPACT_MAKE_ARG
/** A whole buffer, checked and kept. [anywhere] */
static inline cupact_arg cupact_arg_buffer(const cupact_buffer *buffer) {
    return cupact_arg_array(cupact_buffer_array(buffer));
}
/** Copies one value of `type` from `value`. [anywhere] */
cupact_arg cupact_arg_scalar(cupact_type type, const void *value);

/** Fills an array with a number, converted to the array's type as an argument would be, or with a
 * pattern of 1, 2, 4, 8 or 16 bytes. [concurrent] */
cupact_status cupact_fill_with(cupact_stream *stream, const cupact_array *to, cupact_arg value);

/** In `grid`, `block` and `cluster`, a y or z of 0 means 1. A grid whose x is 0 is empty: the
 * arguments are checked, and nothing is launched. */
typedef struct cupact_config {
    unsigned grid[3];
    unsigned block[3];
    unsigned cluster[3];   /**< In blocks; all 0 for none. */
    unsigned shared_bytes; /**< Dynamic shared memory, up to the device's maximum. */
    int priority;          /**< 0 leaves the stream's. */
    bool cooperative;
    bool dependent; /**< May start once the kernel before it has triggered its dependents. */
} cupact_config;

/** Checks, packs and launches. The values are copied before it returns. On a capturing stream,
 * whoever began the capture, the graph keeps the kernel and the arrays. [concurrent] */
cupact_status cupact_launch(cupact_kernel *kernel, const cupact_config *config,
                            cupact_stream *stream, const cupact_arg *args, size_t count);

/* ---- Callbacks ----
 * Each runs with the host lock held, and gets its owner's `data`. A nonzero result goes to the
 * error hook. After cupact_shutdown(), none starts and new ones are refused. */

/** Runs on the driver's thread and holds its stream back. It may retain, release, close and
 * remove listeners; calls that need the driver or would wait are refused. It is skipped after a
 * GPU fault. While one is pending, nothing may wait in the driver with the host lock held. */
typedef int (*cupact_host_fn)(void *data);
/** Calls `function` after the work now on the stream; if captured, in each replay. [concurrent] */
cupact_status cupact_host_function(cupact_stream *stream, cupact_host_fn function,
                                   cupact_owner owner);

/** Runs on cupact's callback thread, one at a time, and may call cupact. If `status` is a GPU
 * fault, cupact_error_message() describes it. */
typedef int (*cupact_completion_fn)(void *data, cupact_status status);
/** Calls `function` once the work now on the stream has finished. Either `function` or `completion`
 * may be NULL. It cannot be captured. [concurrent] */
cupact_status cupact_on_completion(cupact_stream *stream, cupact_completion_fn function,
                                   cupact_owner owner, cupact_completion **completion);
/** Waits until the callback has returned, and gives the stream's status. A negative time waits
 * without limit. In a callback or a finalizer, it is refused if it would have to wait.
 * [anywhere] */
cupact_status cupact_completion_wait(cupact_completion *completion, double seconds);

typedef enum cupact_notice_kind {
    CUPACT_NOTICE_LOG_ERROR,
    CUPACT_NOTICE_LOG_WARNING,
    CUPACT_NOTICE_OVER_BUDGET,
} cupact_notice_kind;

typedef struct cupact_notice {
    cupact_notice_kind kind;
    const char *message; /**< Valid during the call. */
    int device;          /**< For CUPACT_NOTICE_OVER_BUDGET, like `bytes`. */
    uint64_t bytes;
} cupact_notice;

/** Runs on cupact's callback thread, like a completion callback. */
typedef int (*cupact_listener_fn)(void *data, const cupact_notice *notice);
/** Never 0, and never reused. */
typedef uint64_t cupact_listener;
/** Listens to the driver's log, which needs driver 12.9. [concurrent] */
cupact_status cupact_listen_to_log(cupact_listener_fn function, cupact_owner owner,
                                   cupact_listener *listener);
/** Listens for a device's going over its memory budget. [concurrent] */
cupact_status cupact_listen_to_device(int device, cupact_listener_fn function, cupact_owner owner,
                                      cupact_listener *listener);
/** After this, no new run starts. Outside callbacks and finalizers it also waits for a current run.
 * Removing a listener again does no more than that. [anywhere] */
cupact_status cupact_listener_remove(cupact_listener listener);

/* ---- Graphs ---- */

/** Names a node in its graph, in that graph's later clones and in their executables. Never 0. */
typedef uint64_t cupact_node;

typedef enum cupact_work_kind {
    CUPACT_WORK_KERNEL,
    CUPACT_WORK_HOST,
    CUPACT_WORK_COPY,
    CUPACT_WORK_FILL,
    CUPACT_WORK_CHILD,
} cupact_work_kind;

/** What a node does. Only the fields of its kind are read. */
typedef struct cupact_work {
    cupact_work_kind kind;
    cupact_kernel *kernel;       /**< KERNEL. In an edit, NULL keeps the node's. */
    const cupact_config *config; /**< KERNEL. In an edit, NULL keeps the node's. */
    const cupact_arg *args;      /**< KERNEL; or the value of a FILL whose `value_bytes` is 0. */
    size_t count;                /**< KERNEL */
    cupact_host_fn function;     /**< HOST */
    cupact_owner owner;          /**< HOST */
    const cupact_array *to;      /**< COPY, FILL */
    const cupact_array *from;    /**< COPY */
    uint32_t value;              /**< FILL */
    size_t value_bytes;          /**< FILL */
    cupact_graph *child;         /**< CHILD: copied as it is now, with all that it owns. */
} cupact_work;

/** Makes an empty graph. [concurrent] */
cupact_status cupact_graph_create(int device, cupact_graph **graph);
/** Captures a stream's work into a new graph, in relaxed mode. Other threads may launch into the
 * capture. Closing the graph abandons it. [concurrent] */
cupact_status cupact_capture_begin(cupact_stream *stream, cupact_graph **graph);
/** Ends the capture, from any thread. If it was broken, that is an error and the graph is closed.
 * [exclusive] */
cupact_status cupact_capture_end(cupact_graph *graph);
/** The graph's device. [anywhere] */
int cupact_graph_device(const cupact_graph *graph);
/** Lists the nodes that cupact added or captured, oldest first. It writes at most `capacity`, and
 * sets `count` to how many there are. [exclusive] */
cupact_status cupact_graph_nodes(cupact_graph *graph, cupact_node *nodes, size_t capacity,
                                 size_t *count);
/** Adds a node that runs after each of `after`. `node` may be NULL. [exclusive] */
cupact_status cupact_graph_add(cupact_graph *graph, const cupact_work *work,
                               const cupact_node *after, size_t after_count, cupact_node *node);
/** Replaces a node's work with work of the same kind. A kernel's cluster, priority, cooperative and
 * dependent settings must stay. [exclusive] */
cupact_status cupact_graph_edit(cupact_graph *graph, cupact_node node, const cupact_work *work);
/** Removes a node and its dependencies. [exclusive] */
cupact_status cupact_graph_remove(cupact_graph *graph, cupact_node node);
/** Adds the dependency that makes `second` run after `first`. [exclusive] */
cupact_status cupact_graph_connect(cupact_graph *graph, cupact_node first, cupact_node second);
/** Removes that dependency. [exclusive] */
cupact_status cupact_graph_disconnect(cupact_graph *graph, cupact_node first, cupact_node second);
/** Makes an independent copy, which owns all that its nodes use. [exclusive] */
cupact_status cupact_graph_clone(cupact_graph *graph, cupact_graph **clone);
/** Makes an executable, which is independent of the graph from then on. [exclusive] */
cupact_status cupact_graph_instantiate(cupact_graph *graph, cupact_executable **executable);

/** The executable's device. [anywhere] */
int cupact_executable_device(const cupact_executable *executable);
/** Replays the work, which is kept until it has finished. It cannot be captured. [exclusive] */
cupact_status cupact_executable_launch(cupact_executable *executable, cupact_stream *stream);
/** Gives later launches the work of a graph of the same shape. The executable's nodes are then that
 * graph's. What is replaced is released once earlier launches have ended. [exclusive] */
cupact_status cupact_executable_update(cupact_executable *executable, cupact_graph *graph);
/** Like cupact_graph_edit(), for later launches: all `count` edits, in order, or none. Child nodes
 * need cupact_executable_update(). [exclusive] */
cupact_status cupact_executable_edit(cupact_executable *executable, const cupact_node *nodes,
                                     const cupact_work *works, size_t count);

/* ---- Cleanup, hosts and exit ---- */

/** Returns when all cleanup that was due has been done. It does not wait for the GPU. Refused in
 * finalizers and host functions, and in other callbacks while finalizers run on the main thread.
 * [concurrent] */
cupact_status cupact_drain(void);

/** Releases what finished work has kept, as cupact's own waits do. It serves after a wait through
 * another library. It does not wait for the GPU, nor for a finalizer that is stuck. [concurrent] */
cupact_status cupact_release_finished(void);

/** Has this thread's waits call `check` every 20 ms, without the host lock. If it returns true, the
 * wait fails with CUPACT_ERROR_INTERRUPTED and the work goes on. With NULL, the default, the thread
 * waits in the driver. [anywhere] */
void cupact_set_interrupt_check(bool (*check)(void));

/** What a binding knows of its owners. Without it, all that an owner keeps counts as dropped. */
typedef struct cupact_owner_hooks {
    /** The object whose life is the memory's, or NULL. It must last as long as the owner. */
    const void *(*object_of)(cupact_owner owner);
    /** Whether the object has more references than the `references` of cupact's owners. Like
     * `object_of`, it is called on any thread without the host lock. It must only read memory, and
     * must take no lock. */
    bool (*is_held)(const void *object, size_t references);
    /** Optional. Releases the owner if that frees nothing, and says whether it did. It is called
     * with the host lock held, on a thread that has just waited or has just run a host function. */
    bool (*release_if_shared)(cupact_owner owner);
} cupact_owner_hooks;
/** Replaces the hooks; NULL is none. The struct must last as long as the process. [anywhere] */
cupact_status cupact_set_owner_hooks(const cupact_owner_hooks *hooks);

/** A language runtime with a lock of its own. A C program needs none. */
typedef struct cupact_host {
    /** Releases the host lock if this thread holds it. `relock` gets the result, unless NULL. */
    void *(*unlock)(void);
    void (*relock)(void *state);
    /** Takes the lock on any thread, also one that holds it or that the host has never seen.
     * False refuses for good, as at shutdown; otherwise `leave` gets the state. */
    bool (*enter)(void **state);
    void (*leave)(void *state);
    /** Optional. Asks for one call of cupact_run_finalizers() on the main thread. It is called on
     * cupact's cleanup thread without the lock, and again later if it returns false. */
    bool (*schedule)(void);
    /** Needed with `schedule`. */
    bool (*is_main_thread)(void);
} cupact_host;

/** Replaces the host atomically; NULL is none. The struct must last as long as the process.
 * [anywhere] */
cupact_status cupact_set_host(const cupact_host *host);
/** Moves finalizers to the host's main thread, or back to cupact's cleanup thread. [anywhere] */
cupact_status cupact_finalize_on_main_thread(bool enabled);
/** The host's answer to `schedule`. [main thread] */
void cupact_run_finalizers(void);

/** Gets one thing that an object keeps: another object, an owner, or both. For a graph or an
 * executable, `object` is the work of `node`, which its copies may share. */
typedef void (*cupact_visit_fn)(void *data, cupact_node node, void *object, cupact_owner owner);
/** For a host's cycle collector: visits what an object in use keeps. Only for a graph or an
 * executable can that change; there it visits the `count` `nodes`, or all for NULL. What code keeps
 * is not visited, since launches may still need it. [anywhere], but [exclusive] for those two. */
cupact_status cupact_traverse(void *object, const cupact_node *nodes, size_t count,
                              cupact_visit_fn visit, void *data);
/** Counts what keeps an object in use: being open, having a mirror, each place where a traversal
 * visits it, and at least one for work in flight or anything else. [anywhere] */
size_t cupact_use_count(const void *object);
/** Gives an object in use a host's pointer, or takes it away with NULL. An object stays in use
 * while it has one. [anywhere] */
void cupact_set_mirror(void *object, void *mirror);
/** That pointer, or NULL. [anywhere] */
void *cupact_mirror(const void *object);

/** First runs the completion callbacks whose work has finished. That takes at most 4 seconds, and
 * ends once a callback has run for a second. After that no callback or finalizer starts, and waits
 * for them fail. Those that are running get at most a second, and what is left is leaked. Launches
 * still work. A host calls this as its shutdown begins, and exit() does too. [anywhere] */
void cupact_shutdown(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
