/* The CUDA driver: its symbols, the scope that every call to it is made in, and its devices. */
#pragma once

#include <cudaTypedefs.h>

#include "core/core.h"
#include "symbols.h"

/* ---- driver.c: the table of driver calls. Use it only in a driver scope. ---- */

#if CUDA_VERSION < 12050
typedef CUresult (*PFN_cuCtxRecordEvent_v12050)(CUcontext, CUevent);
#endif
#if CUDA_VERSION < 12090
typedef enum {
    CU_LOG_LEVEL_ERROR,
    CU_LOG_LEVEL_WARNING
} CUlogLevel;
typedef struct CUlogsCallbackEntry_st *CUlogsCallbackHandle;
typedef CUresult (*PFN_cuLogsRegisterCallback_v12090)(void (*)(void *, CUlogLevel, char *, size_t),
                                                      void *, CUlogsCallbackHandle *);
#endif

constexpr int MAX_DEVICES = 64;

typedef struct driver_table {
#define DECLARE(name, version) PFN_##name##_v##version name;
    REQUIRED_DRIVER_SYMBOLS(DECLARE)
    OPTIONAL_DRIVER_SYMBOLS(DECLARE)
    int version, device_count;
} driver_table;
extern driver_table driver;

cupact_status driver_start(void);
/* Whether the result means that the GPU has stopped for good. */
bool driver_is_fault(CUresult result);
/* Sets this thread's message. */
SLOW_PATH void driver_describe(const char *call, CUresult result);

static inline cupact_status driver_check(const char *call, CUresult result) {
    if (result == CUDA_SUCCESS)
        return CUPACT_OK;
    driver_describe(call, result);
    bool is_about_capture = result >= CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED &&
                            result <= CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
    return result == CUDA_ERROR_OUT_OF_MEMORY   ? CUPACT_ERROR_NO_MEMORY
           : result == CUDA_ERROR_NOT_FOUND     ? CUPACT_ERROR_NOT_FOUND
           : result == CUDA_ERROR_NOT_SUPPORTED ? CUPACT_ERROR_UNSUPPORTED
           : result == CUDA_ERROR_NOT_PERMITTED ? CUPACT_ERROR_HOST_FUNCTION
           : is_about_capture                   ? CUPACT_ERROR_CAPTURE
                                                : CUPACT_ERROR_DRIVER;
}
static inline cupact_status driver_check_query(const char *call, CUresult result, bool *done) {
    *done = result == CUDA_SUCCESS;
    return result == CUDA_ERROR_NOT_READY ? CUPACT_OK : driver_check(call, result);
}
/* Makes a driver call and gives a status. */
#define DRIVER(name, ...) driver_check(#name, driver.name(__VA_ARGS__))
/* The same for a query, whose answer goes to `done`. */
#define DRIVER_QUERY(done, name, handle) driver_check_query(#name, driver.name(handle), done)
/* For a probe that ends in an error by design, which is no news for log listeners. */
#define EXPECTING_ERROR(call) (this_thread.expects_driver_error = true, driver_end_probe(call))
static inline CUresult driver_end_probe(CUresult result) {
    this_thread.expects_driver_error = false;
    return result;
}
/* For a call that puts something back. Nobody can hear of a failure, so it gets a second try. */
#define UNDO(name, ...)                                                                            \
    do {                                                                                           \
        CUresult undone = driver.name(__VA_ARGS__);                                                \
        if (undone != CUDA_SUCCESS && !driver_is_fault(undone))                                    \
            IGNORE_ERROR(driver.name(__VA_ARGS__));                                                \
    } while (0)

/* ---- driver_scope.c: the one way to the driver ---- */

constexpr int SPARE_EVENTS = 16;

typedef struct device {
    int index;
    CUdevice handle;
    CUcontext context; /* Retained for good: the last release would reset it under others. */
    int major, max_shared_bytes;
    size_t total_bytes;
    once started;
    /* Waits for the whole device are numbered as they begin. One that has ended proves that all
     * work queued before it began has finished. */
    _Atomic uint64_t waits_begun, latest_wait_done;
    atomic_uint captures_open; /* The runtime's own, from just before each begins. */
    _Atomic(CUevent) spare_events[SPARE_EVENTS];
} device;

/* A scope gives up the host lock. It may also bind a device, which makes its context current, and
 * relax the capture mode. Closing it restores all three. Scopes may nest. */
typedef struct driver_scope {
    host_pause pause;
    device *gpu;  /* The one that is bound. */
    object *used; /* Its use ends with the scope. */
    bool pushed, relaxed;
    CUstreamCaptureMode previous_mode;
} driver_scope;

/* Declares `scope`, and opens it with one of the scope_open functions until the block ends. */
#define TRY_SCOPE(open, ...)                                                                       \
    ON_EXIT(scope_close) driver_scope scope = {};                                                  \
    TRY(open(&scope, ##__VA_ARGS__))

cupact_status scope_open(driver_scope *scope);
cupact_status scope_open_relaxed(driver_scope *scope);
/* It is relaxed too. */
cupact_status scope_open_on(driver_scope *scope, device *gpu);
cupact_status scope_bind(driver_scope *scope, device *gpu);
/* Every driver call needs this, except those that enqueue work or ask about a capture. */
cupact_status scope_relax(driver_scope *scope);
void scope_close(driver_scope *scope);

/* ---- device.c: each device's primary context and limits ---- */

/* It needs a scope. `index` may be CUPACT_CURRENT_DEVICE. */
cupact_status device_get(int index, device **found);
/* NULL if the runtime has not used that device. */
device *device_if_started(int index);
/* Like scope_open_on(), for a device's number. */
cupact_status scope_open_on_number(driver_scope *scope, int index);

/* ---- gpu_wait.c: waits for the GPU. These need a relaxed scope that is bound to `gpu`. ---- */

/* An event for the length of one call. A stream's wait takes the event's state as it is then, so
 * the event can serve again at once. */
typedef struct event_loan {
    device *gpu;
    CUevent event;
} event_loan;
cupact_status event_borrow(event_loan *loan);
void event_return(event_loan *loan);

cupact_status wait_for_event(CUevent event);
cupact_status wait_for_stream(device *gpu, CUstream stream);
cupact_status wait_for_device(device *gpu);
