#include "reclaim.h"

#include "capture.h"
#include "cleanup.h"
#include "door.h"
#include "library.h"
#include "pool.h"
#include "process.h"

static job_queue dropped_code;

void reclaim_later(job *disposal) {
    job_push(&dropped_code, disposal);
}

static uint64_t devices_in_use(void) {
    uint64_t devices = 0;
    for (int index = 0; index < driver.device_count; index++)
        devices |= (uint64_t)(device_if_started(index) != NULL) << index;
    return devices;
}

static cupact_status for_each_device(uint64_t devices, cupact_status (*act)(device *gpu)) {
    for (int index = 0; index < driver.device_count; index++)
        if (devices >> index & 1)
            TRY(act(device_if_started(index)));
    return CUPACT_OK;
}

static cupact_status wait_for_device(device *gpu) {
    if (capture_is_open_on(gpu))
        return FAIL(CUPACT_ERROR_CAPTURE, "waiting for device %d would break a capture on it",
                    gpu->index);
    OPEN_ON(entry, gpu);
    return driver_check("cuCtxSynchronize", driver.cuCtxSynchronize());
}

/* Only code that was dropped before the wait began is known to be idle after it. */
static cupact_status wait_and_unload(uint64_t devices) {
    job *dropped = job_take_all(&dropped_code);
    cupact_status status = for_each_device(devices, wait_for_device);
    for (job *disposal; (disposal = job_pop(&dropped));) {
        cupact_library *library = CONTAINER_OF(disposal, cupact_library, base.job);
        if (status == CUPACT_OK && !(library->devices & ~devices))
            disposal->run(disposal);
        else
            reclaim_later(disposal);
    }
    return status;
}

cupact_status cupact_device_synchronize(int device_index) {
    OPEN_RELAXED(entry);
    device *gpu = NULL;
    TRY(device_get(device_index, &gpu));
    TRY(wait_and_unload((uint64_t)1 << gpu->index));
    return pool_trim_excess(gpu);
}

cupact_status cupact_trim(void) {
    OPEN_RELAXED(entry);
    uint64_t devices = devices_in_use();
    /* The end of work frees graphs, which frees code, which frees its owners. */
    TRY(for_each_device(devices, wait_for_device));
    TRY(cleanup_await_pass(FOREVER));
    TRY(wait_and_unload(devices));
    TRY(cleanup_await_pass(FOREVER));
    return for_each_device(devices, pool_trim);
}

cupact_status reclaim_until(cupact_status (*attempt)(void *), void *data) {
    cupact_status status = attempt(data);
    if (status == CUPACT_ERROR_NO_MEMORY) {
        IGNORE_ERROR(cleanup_await_pass(FOREVER));
        status = attempt(data);
    }
    if (status == CUPACT_ERROR_NO_MEMORY) {
        IGNORE_ERROR(cupact_trim());
        status = attempt(data);
    }
    return status;
}
