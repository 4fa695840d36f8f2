/* How a caller waits, so that shutdown (EXIT-1) or an interrupt (HOST-7) can end the wait. */
#include "core.h"

#include <time.h>

constexpr double CHECK_SECONDS = 0.02;
constexpr double LONGEST_SLEEP_SECONDS = 0.001;

void cupact_set_interrupt_check(bool (*check)(void)) {
    this_thread.interrupt_check = check;
}

cupact_status interrupt_check(void) {
    if (this_thread.interrupt_check && this_thread.role == ROLE_CALLER &&
        this_thread.interrupt_check())
        return FAIL(CUPACT_ERROR_INTERRUPTED, "the wait was interrupted");
    return CUPACT_OK;
}

static cupact_status interrupt_check_if_due(double *checked) {
    if (seconds_now() - *checked < CHECK_SECONDS)
        return CUPACT_OK;
    *checked = seconds_now();
    return interrupt_check();
}

cupact_status backoff_sleep(backoff *pace) {
    double sleep = MIN((seconds_now() - pace->began) / 100, LONGEST_SLEEP_SECONDS);
    nanosleep(&(struct timespec){.tv_nsec = (long)(sleep * 1e9)}, nullptr);
    return interrupt_check_if_due(&pace->checked);
}

cupact_status wait_until(bool (*holds)(void *), void *data, double seconds, wait_end end) {
    ON_EXIT(host_relock) host_pause pause = {};
    bool checks = end == AT_INTERRUPT && this_thread.interrupt_check;
    for (double checked = seconds_now(), deadline = checked + seconds;;) {
        unsigned epoch = progress.epoch;
        if (holds(data))
            return CUPACT_OK;
        if (end >= AT_SHUTDOWN)
            TRY(gate_check());
        double left = deadline - seconds_now();
        if (left <= 0)
            return FAIL(CUPACT_ERROR_TIMEOUT, "still not done after %g seconds", seconds);
        host_unlock(&pause);
        if (checks)
            TRY(interrupt_check_if_due(&checked));
        wakeup_wait(&progress, epoch, checks ? MIN(left, CHECK_SECONDS) : left);
    }
}
