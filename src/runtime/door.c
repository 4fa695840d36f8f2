#include "door.h"

#include "process.h"

cupact_status door_open(door *entry) {
    TRY(process_check());
    if (this_thread.role == ROLE_HOST_FUNCTION) /* CALL-3 */
        return FAIL(CUPACT_ERROR_HOST_FUNCTION,
                    "a host function may not enter the driver; a completion callback may");
    /* HOST-1, HOST-2, INIT-3: callers, callbacks and finalizers all come through here. */
    host_unlock(&entry->pause);
    return driver_start();
}

/* LAUNCH-1: the thread needs no context of its own. */
cupact_status door_bind(door *entry, const device *gpu) {
    CUcontext current = NULL;
    TRY(DRIVER(cuCtxGetCurrent, &current));
    if (current != gpu->context) {
        TRY(DRIVER(cuCtxPushCurrent, gpu->context));
        entry->pushed = true;
    }
    return CUPACT_OK;
}

/* LAUNCH-8: in the default mode, many calls break a capture of any other thread's. */
cupact_status door_relax(door *entry) {
    TRY(driver_check("cuThreadExchangeStreamCaptureMode", driver_relax(&entry->previous_mode)));
    entry->relaxed = true;
    return CUPACT_OK;
}

/* LAUNCH-2 */
void door_close(door *entry) {
    CUcontext popped = NULL;
    if (entry->pushed)
        UNDO(cuCtxPopCurrent, &popped);
    if (entry->relaxed)
        UNDO(cuThreadExchangeStreamCaptureMode, &entry->previous_mode);
    host_relock(&entry->pause);
}
