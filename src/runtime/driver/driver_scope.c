/* Every driver call is made in a scope, so the rules about the calling thread are kept here. */
#include "driver.h"

cupact_status scope_open(driver_scope *scope) {
    TRY(process_check());
    if (this_thread.role == ROLE_HOST_FUNCTION) /* CALL-3 */
        return FAIL(CUPACT_ERROR_HOST_FUNCTION,
                    "a host function may not enter the driver; a completion callback may");
    /* HOST-1, HOST-2, INIT-3: any driver call may wait for a host function, which needs the host
     * lock. Callers, callbacks and finalizers all come through here. */
    host_unlock(&scope->pause);
    return driver_start();
}

/* LAUNCH-1: the thread needs no context of its own. */
cupact_status scope_bind(driver_scope *scope, device *gpu) {
    assert(!scope->gpu);
    scope->gpu = gpu;
    CUcontext current = nullptr;
    TRY(DRIVER(cuCtxGetCurrent, &current));
    if (current != gpu->context) {
        TRY(DRIVER(cuCtxPushCurrent, gpu->context));
        scope->pushed = true;
    }
    return CUPACT_OK;
}

/* LAUNCH-8: in the default mode, many calls break a capture of any other thread's. */
cupact_status scope_relax(driver_scope *scope) {
    assert(!scope->relaxed);
    scope->previous_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    TRY(DRIVER(cuThreadExchangeStreamCaptureMode, &scope->previous_mode));
    scope->relaxed = true;
    return CUPACT_OK;
}

cupact_status scope_open_relaxed(driver_scope *scope) {
    TRY(scope_open(scope));
    return scope_relax(scope);
}

cupact_status scope_open_on(driver_scope *scope, device *gpu) {
    TRY(scope_open_relaxed(scope));
    return scope_bind(scope, gpu);
}

/* LAUNCH-2, LAUNCH-9: nothing that the scope made current outlasts it. */
void scope_close(driver_scope *scope) {
    object_end_use(scope->used);
    if (scope->pushed)
        UNDO(cuCtxPopCurrent, &(CUcontext){});
    if (scope->relaxed)
        UNDO(cuThreadExchangeStreamCaptureMode, &scope->previous_mode);
    host_relock(&scope->pause);
}
