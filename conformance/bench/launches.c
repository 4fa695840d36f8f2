/* Launches from C, and the driver calls that a careful launch is made of. */
#include "native.h"

LOOP(bare_launches) {
    CHECK(cuCtxSetCurrent(to->context));
    EACH(bare_launch(to));
}

LOOP(checked_launches) {
    EACH(cupact_launch(to->kernel, &one_thread, to->stream, to->addresses, to->count));
}

LOOP(keeping_launches) {
    EACH(cupact_launch(to->kernel, &one_thread, to->stream, to->kept, to->count));
}

LOOP(asking_launches) {
    CUcontext context = nullptr;
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    EACH(cuCtxGetCurrent(&context) || cuStreamIsCapturing(to->handle, &status) || bare_launch(to));
}

LOOP(packed_launches) {
    struct {
        CUdeviceptr y, x;
        float a;
        int n;
    } packed = {address_of(to->buffers[0]), address_of(to->buffers[1]), 2, 1};
    size_t bytes = sizeof packed;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes,
                     CU_LAUNCH_PARAM_END};
    CUlaunchConfig config = {1, 1, 1, 1, 1, 1, 0, to->handle, nullptr, 0};
    EACH(cuLaunchKernelEx(&config, to->function, nullptr, extra));
}

static CUevent fence(void) {
    static CUevent event;
    if (!event)
        CHECK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    return event;
}

LOOP(fenced_launches) {
    EACH(bare_launch(to) || cuEventRecord(fence(), to->handle));
}

LOOP(ordered_launches) {
    static CUstream producer;
    if (!producer)
        CHECK(cuStreamCreate(&producer, CU_STREAM_NON_BLOCKING));
    EACH(cuEventRecord(fence(), producer) || cuStreamWaitEvent(to->handle, fence(), 0) ||
         bare_launch(to));
}

LOOP(driver_calls) {
    CUcontext context = nullptr;
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    STEP("cuCtxGetCurrent", cuCtxGetCurrent(&context));
    STEP("cuStreamIsCapturing", cuStreamIsCapturing(to->handle, &status));
    STEP("push and pop a context", cuCtxPushCurrent(context) || cuCtxPopCurrent(&context));
    for (int i = 0; i < 2 * count; i++)
        CHECK(cuThreadExchangeStreamCaptureMode(&mode));
    lap("change and restore the capture mode");
    STEP("cuEventRecord", cuEventRecord(fence(), to->handle));
    CHECK(cuEventSynchronize(fence()));
    lap("");
    STEP("cuEventQuery", cuEventQuery(fence()));
}
