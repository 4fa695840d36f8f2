/* The table of driver calls. Use it only behind an open door. */
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include "driver_symbols.h"
#include "error.h"
#include "thread.h"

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

#define MAX_DEVICES 64

typedef struct driver_table {
#define DECLARE(name, version) PFN_##name##_v##version name;
    REQUIRED_DRIVER_SYMBOLS(DECLARE)
    OPTIONAL_DRIVER_SYMBOLS(DECLARE)
#undef DECLARE
    int version;
    int device_count;
} driver_table;
extern driver_table driver;

cupact_status driver_start(void);
bool driver_is_started(void);
/* Puts the thread in relaxed capture mode. */
CUresult driver_relax(CUstreamCaptureMode *previous);
/* Whether the result means that the GPU has stopped for good. */
bool driver_is_fault(CUresult result);

/* Sets this thread's message. */
SLOW_PATH void driver_describe(const char *call, CUresult result);
static inline cupact_status driver_check(const char *call, CUresult result) {
    if (result == CUDA_SUCCESS)
        return CUPACT_OK;
    driver_describe(call, result);
    switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY:
        return CUPACT_ERROR_NO_MEMORY;
    case CUDA_ERROR_NOT_FOUND:
        return CUPACT_ERROR_NOT_FOUND;
    case CUDA_ERROR_NOT_SUPPORTED:
        return CUPACT_ERROR_UNSUPPORTED;
    case CUDA_ERROR_NOT_PERMITTED:
        return CUPACT_ERROR_HOST_FUNCTION;
    default:
        return result >= CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED &&
                       result <= CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD
                   ? CUPACT_ERROR_CAPTURE
                   : CUPACT_ERROR_DRIVER;
    }
}
static inline cupact_status driver_check_query(const char *call, CUresult result, bool *done) {
    *done = result == CUDA_SUCCESS;
    return result == CUDA_ERROR_NOT_READY ? CUPACT_OK : driver_check(call, result);
}
/* Makes a driver call and gives a status. */
#define DRIVER(name, ...) driver_check(#name, driver.name(__VA_ARGS__))
/* For a probe that ends in an error by design, which is no news for log listeners. */
#define EXPECTING_ERROR(call) (this_thread.expects_driver_error = true, driver_end_probe(call))
static inline CUresult driver_end_probe(CUresult result) {
    this_thread.expects_driver_error = false;
    return result;
}
/* For a call that puts something back, with nobody to hear of a failure: it gets a second try. */
#define UNDO(name, ...)                                                                            \
    do {                                                                                           \
        CUresult undone = driver.name(__VA_ARGS__);                                                \
        if (undone != CUDA_SUCCESS && !driver_is_fault(undone))                                    \
            IGNORE_ERROR(driver.name(__VA_ARGS__));                                                \
    } while (0)
