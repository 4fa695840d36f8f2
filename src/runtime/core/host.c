/* The host is a language runtime with a lock of its own, such as Python with its GIL. The runtime
 * gives that lock up before it enters the driver or waits, and takes it before user code runs. */
#include "core.h"

_Atomic(const cupact_host *) current_host;
_Atomic(CUresult (*)(CUstreamCaptureMode *)) exchange_capture_mode;

cupact_status cupact_set_host(const cupact_host *host) {
    if (host && !(host->unlock && host->relock && host->enter && host->leave))
        return FAIL(CUPACT_ERROR_INVALID, "a host needs unlock, relock, enter and leave");
    if (host && host->schedule && !host->is_main_thread)
        return FAIL(CUPACT_ERROR_INVALID, "a host with schedule needs is_main_thread");
    current_host = host; /* INIT-6 */
    return CUPACT_OK;
}

void host_unlock(host_pause *pause) {
    if (!pause->host && (pause->host = current_host))
        pause->lock_state = pause->host->unlock();
}

/* HOST-4: the lock comes back only if it was held. */
void host_relock(host_pause *pause) {
    if (pause->lock_state)
        pause->host->relock(pause->lock_state);
}

static bool exchange_mode(host_call *call) {
    return atomic_load(&exchange_capture_mode)(&call->previous_mode) == CUDA_SUCCESS;
}

bool host_enter(host_call *call, role as) {
    if (!gate_enter()) /* EXIT-2 */
        return false;
    *call = (host_call){.host = current_host,
                        .previous_role = this_thread.role,
                        .previous_mode = CU_STREAM_CAPTURE_MODE_RELAXED};
    if (call->host && !call->host->enter(&call->lock_state)) {
        gate_leave();
        return false;
    }
    /* The wait for the lock may have outlasted the gate. */
    if (!gate_is_open()) {
        host_leave(call);
        return false;
    }
    if (this_thread.role == ROLE_CALLER)
        this_thread.role = as;
    /* CLEAN-6: whatever another library's destructor frees here breaks no capture. */
    if (this_thread.role != ROLE_HOST_FUNCTION && exchange_capture_mode)
        call->relaxed = exchange_mode(call);
    return true;
}

void host_leave(host_call *call) {
    /* Nobody can hear of a failure to restore the mode, so it gets a second try. */
    if (call->relaxed && gate_is_open() && !exchange_mode(call))
        IGNORE_ERROR(exchange_mode(call));
    if (call->host)
        call->host->leave(call->lock_state);
    this_thread.role = call->previous_role;
    gate_leave();
}
