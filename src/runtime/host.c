#include "host.h"

#include "driver.h"
#include "process.h"

static _Atomic(const cupact_host *) current;

cupact_status cupact_set_host(const cupact_host *host) {
    if (host && !(host->unlock && host->relock && host->enter && host->leave))
        return FAIL(CUPACT_ERROR_INVALID, "a host needs unlock, relock, enter and leave");
    if (host && host->schedule && !host->is_main_thread)
        return FAIL(CUPACT_ERROR_INVALID, "a host with schedule needs is_main_thread");
    current = host; /* INIT-6 */
    return CUPACT_OK;
}

const cupact_host *host_current(void) {
    return current;
}

void host_unlock(host_pause *pause) {
    if (!pause->host && (pause->host = current))
        pause->token = pause->host->unlock();
}

/* HOST-4: the lock comes back only if it was held. */
void host_relock(host_pause *pause) {
    if (pause->token)
        pause->host->relock(pause->token);
}

bool host_enter(host_visit *visit, role as) {
    if (!gate_enter()) /* EXIT-2 */
        return false;
    *visit = (host_visit){.host = current, .previous_role = this_thread.role};
    if (visit->host && !visit->host->enter(&visit->token)) {
        gate_leave();
        return false;
    }
    /* The wait for the lock may have outlasted the gate. */
    if (!gate_is_open()) {
        host_leave(visit);
        return false;
    }
    if (this_thread.role == ROLE_CALLER)
        this_thread.role = as;
    /* CLEAN-6: whatever another library's destructor frees here breaks no capture. */
    if (this_thread.role != ROLE_HOST_FUNCTION && driver_is_started())
        visit->relaxed = driver_relax(&visit->previous_mode) == CUDA_SUCCESS;
    return true;
}

void host_leave(host_visit *visit) {
    if (visit->relaxed && gate_is_open())
        UNDO(cuThreadExchangeStreamCaptureMode, &visit->previous_mode);
    if (visit->host)
        visit->host->leave(visit->token);
    this_thread.role = visit->previous_role;
    gate_leave();
}
