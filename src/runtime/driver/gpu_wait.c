/* HOST-7. Nothing ends a wait inside the driver. So a thread that can be interrupted polls an
 * event, and makes the driver's own wait only once that would return at once. Other threads just
 * wait in the driver. */
#include "driver.h"

#include <sched.h>

/* The driver's own waits spin too. A sleep overshoots, which only a long wait does not notice. */
constexpr double SPIN_SECONDS = 0.005;
constexpr double YIELD_SECONDS = 50e-6;

cupact_status event_borrow(event_loan *loan) {
    for (int i = 0; i < SPARE_EVENTS; i++)
        if ((loan->event = atomic_exchange(&loan->gpu->spare_events[i], nullptr)))
            return CUPACT_OK;
    return DRIVER(cuEventCreate, &loan->event, CU_EVENT_DISABLE_TIMING);
}

void event_return(event_loan *loan) {
    for (int i = 0; loan->event && i < SPARE_EVENTS; i++)
        loan->event = atomic_exchange(&loan->gpu->spare_events[i], loan->event);
    if (loan->event)
        UNDO(cuEventDestroy, loan->event);
}

cupact_status wait_for_event(CUevent event) {
    for (backoff pace = {seconds_now(), seconds_now()}; this_thread.interrupt_check;) {
        bool reached = false;
        TRY(DRIVER_QUERY(&reached, cuEventQuery, event));
        if (reached)
            break;
        double waited = seconds_now() - pace.began;
        if (waited > SPIN_SECONDS)
            TRY(backoff_sleep(&pace));
        else if (waited > YIELD_SECONDS)
            sched_yield();
    }
    return DRIVER(cuEventSynchronize, event);
}

/* Waits for the work now on a stream, or with NULL on the device. Later work does not delay it. */
static cupact_status record_and_wait(device *gpu, CUstream stream) {
    ON_EXIT(event_return) event_loan loan = {.gpu = gpu};
    TRY(event_borrow(&loan));
    TRY(stream ? DRIVER(cuEventRecord, loan.event, stream)
               : DRIVER(cuCtxRecordEvent, gpu->context, loan.event));
    return wait_for_event(loan.event);
}

cupact_status wait_for_stream(device *gpu, CUstream stream) {
    bool may_block = !this_thread.interrupt_check;
    if (!may_block) /* An idle stream needs no event. */
        TRY(DRIVER_QUERY(&may_block, cuStreamQuery, stream));
    return may_block ? DRIVER(cuStreamSynchronize, stream) : record_and_wait(gpu, stream);
}

cupact_status wait_for_device(device *gpu) {
    uint64_t number = ++gpu->waits_begun;
    TRY(this_thread.interrupt_check && driver.cuCtxRecordEvent
            ? record_and_wait(gpu, nullptr)
            : driver_check("cuCtxSynchronize", driver.cuCtxSynchronize()));
    for (uint64_t seen = gpu->latest_wait_done; seen < number;)
        atomic_compare_exchange_weak(&gpu->latest_wait_done, &seen, number);
    return CUPACT_OK;
}
