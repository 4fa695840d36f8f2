/* The case's own driver calls. */
#include <stdio.h>

#include "support.h"

static _Thread_local int own_calls;
/* A bit for each RAW call that this thread is inside. A push is refused in a host function. */
static _Thread_local uint64_t pushed;
static CUcontext primary;

bool driver_call_is_own(void) {
    return own_calls > 0;
}

int own_calls_exchange(int depth) {
    int previous = own_calls;
    own_calls = depth;
    return previous;
}

void bare_enter(void) {
    own_calls++;
}

CUresult bare_leave(CUresult result) {
    own_calls--;
    return result;
}

void raw_check(const char *call, CUresult result) {
    if (result == CUDA_SUCCESS)
        return;
    char expected[512];
    const char *name = NULL;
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
    bare_enter();
    pthread_once(&once, retain_primary);
    bool succeeded = cuCtxPushCurrent(primary) == CUDA_SUCCESS;
    pushed = pushed << 1 | succeeded;
}

CUresult raw_leave(CUresult result) {
    if (pushed & 1)
        cuCtxPopCurrent(&(CUcontext){NULL});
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
