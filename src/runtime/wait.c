/* Nothing ends a wait inside the driver. So a thread that can be interrupted polls an event, and
 * makes the driver's own wait only once that would return at once. Other threads just wait. */
#include "wait.h"

#include <math.h>
#include <sched.h>
#include <time.h>

#include "host.h"
#include "process.h"

#define CHECK_SECONDS 0.02
/* The driver's own waits spin too. A sleep overshoots, which only a long wait does not notice. */
#define SPIN_SECONDS 0.005
#define YIELD_SECONDS 50e-6
#define LONGEST_SLEEP_SECONDS 0.001

void cupact_set_interrupt_check(bool (*check)(void)) {
    this_thread.interrupt_check = check;
}

cupact_status interrupt_check(void) {
    if (this_thread.interrupt_check && this_thread.role == ROLE_CALLER &&
        this_thread.interrupt_check())
        return FAIL(CUPACT_ERROR_INTERRUPTED, "the wait was interrupted");
    return CUPACT_OK;
}

backoff backoff_begin(void) {
    double now = seconds_now();
    return (backoff){now, now};
}

cupact_status backoff_sleep(backoff *pace) {
    double now = seconds_now();
    double sleep = (now - pace->began) / 100;
    sleep = sleep < LONGEST_SLEEP_SECONDS ? sleep : LONGEST_SLEEP_SECONDS;
    nanosleep(&(struct timespec){.tv_nsec = (long)(sleep * 1e9)}, NULL);
    if (now - pace->checked < CHECK_SECONDS)
        return CUPACT_OK;
    pace->checked = now;
    return interrupt_check();
}

cupact_status wait_interruptibly(bool (*holds)(void *), void *data, double seconds) {
    for (double left = seconds; this_thread.interrupt_check; left -= CHECK_SECONDS) {
        if (seconds >= 0 && left <= CHECK_SECONDS)
            return wait_until(holds, data, left);
        cupact_status status = wait_until(holds, data, CHECK_SECONDS);
        if (status != CUPACT_ERROR_TIMEOUT)
            return status;
        TRY(interrupt_check());
    }
    return wait_until(holds, data, seconds);
}

cupact_status wait_for_event(CUevent event) {
    for (backoff pace = backoff_begin(); this_thread.interrupt_check;) {
        bool reached = false;
        TRY(driver_check_query("cuEventQuery", driver.cuEventQuery(event), &reached));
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
static cupact_status wait_for_mark(device *gpu, CUstream stream) {
    ON_EXIT(event_return) event_loan mark = {.gpu = gpu};
    TRY(event_borrow(&mark));
    TRY(stream ? DRIVER(cuEventRecord, mark.event, stream)
               : DRIVER(cuCtxRecordEvent, gpu->context, mark.event));
    return wait_for_event(mark.event);
}

cupact_status wait_for_stream(device *gpu, CUstream stream) {
    bool returns_at_once = !this_thread.interrupt_check;
    if (!returns_at_once)
        TRY(driver_check_query("cuStreamQuery", driver.cuStreamQuery(stream), &returns_at_once));
    return returns_at_once ? DRIVER(cuStreamSynchronize, stream) : wait_for_mark(gpu, stream);
}

cupact_status wait_for_device(device *gpu) {
    uint64_t number = ++gpu->waits_begun;
    TRY(this_thread.interrupt_check && driver.cuCtxRecordEvent
            ? wait_for_mark(gpu, NULL)
            : driver_check("cuCtxSynchronize", driver.cuCtxSynchronize()));
    for (uint64_t seen = gpu->latest_wait_done; seen < number;)
        atomic_compare_exchange_weak(&gpu->latest_wait_done, &seen, number);
    return CUPACT_OK;
}
