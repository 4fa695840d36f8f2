/* The case's own driver calls. */
#include <stdio.h>

#include "internal.h"

/* A bit for each RAW call that this thread is inside. A push is refused in a host function. */
static thread_local uint64_t pushed;
static CUcontext primary;

CUresult bare_leave(CUresult result) {
    observer_hide_end();
    return result;
}

void raw_check(const char *call, CUresult result) {
    if (result == CUDA_SUCCESS)
        return;
    char expected[512];
    const char *name = nullptr;
    snprintf(expected, sizeof expected, "%s succeeds", call);
    BARE(cuGetErrorName(result, &name));
    case_fail(expected, "%s (%d)", name ? name : "an error", (int)result);
}

static void retain_primary(void) {
    CUdevice device;
    raw_check("cuInit", cuInit(0));
    raw_check("cuDeviceGet", cuDeviceGet(&device, 0));
    raw_check("cuDevicePrimaryCtxRetain", cuDevicePrimaryCtxRetain(&primary, device));
}

void raw_enter(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    observer_hide_begin();
    pthread_once(&once, retain_primary);
    bool succeeded = cuCtxPushCurrent(primary) == CUDA_SUCCESS;
    pushed = pushed << 1 | succeeded;
}

CUresult raw_leave(CUresult result) {
    if (pushed & 1)
        cuCtxPopCurrent(&(CUcontext){nullptr});
    pushed >>= 1;
    return bare_leave(result);
}

CUstreamCaptureMode relaxed_begin(void) {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    CU(cuThreadExchangeStreamCaptureMode(&mode));
    return mode;
}

void relaxed_end(CUstreamCaptureMode previous) {
    CU(cuThreadExchangeStreamCaptureMode(&previous));
}

int device_attribute(CUdevice_attribute attribute) {
    int value = 0;
    CU(cuDeviceGetAttribute(&value, attribute, 0));
    return value;
}

static void fail_first(const observed_call *call, void *data) {
    if (!call->returning && !atomic_exchange((atomic_int *)data, 1))
        interposer->fail(call->name, 0, 1, CUDA_ERROR_INVALID_VALUE);
}

atomic_int *fail_next(const char *names) {
    atomic_int *made = allocate(sizeof *made);
    observer_watch(names, fail_first, made);
    return made;
}
