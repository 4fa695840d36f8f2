/* The calls that wait for a whole device. Only these unload code and give cached memory back. */
#include "graph/graph.h"

/* A finalizer may be waiting for a lock of the thread that has run out of memory. */
constexpr double PATIENCE_SECONDS = 0.5;
#define ALL_DEVICES UINT64_MAX

/* `devices` has a bit for each. Those that were never used are left out. */
static cupact_status for_each_device(uint64_t devices, cupact_status (*act)(device *gpu)) {
    for (int index = 0; index < driver.device_count; index++)
        if (devices >> index & 1 && device_if_started(index))
            TRY(act(device_if_started(index)));
    return CUPACT_OK;
}

static cupact_status wait_unless_capturing(device *gpu) {
    if (gpu->captures_open)
        return FAIL(CUPACT_ERROR_CAPTURE, "waiting for device %d would break a capture on it",
                    gpu->index);
    TRY_SCOPE(scope_open_on, gpu);
    return wait_for_device(gpu);
}

/* Only code that was dropped before the wait began is known to be idle after it. */
static cupact_status wait_and_unload(uint64_t devices) {
    job *dropped = job_take_all(&dropped_libraries);
    cupact_status status = for_each_device(devices, wait_unless_capturing);
    for (job *disposal; (disposal = job_pop(&dropped));) {
        cupact_library *library = CONTAINER_OF(disposal, cupact_library, base.job);
        if (status == CUPACT_OK && !(library->devices & ~devices))
            disposal->run(disposal);
        else
            job_push(&dropped_libraries, disposal);
    }
    return status;
}

/* The owner waits with the dropped code, in a library that has none. */
cupact_status cupact_keep_until_idle(int device_index, cupact_owner owner) {
    TRY_SCOPE(scope_open_on_number, device_index);
    TRY(cleanup_start());
    SCOPED(cupact_library, library);
    TRY(library_create_empty(&library));
    library->devices = (uint64_t)1 << scope.gpu->index;
    library->base.owner = owner;
    return CUPACT_OK;
}

static cupact_status synchronize(int device_index) {
    TRY_SCOPE(scope_open_on_number, device_index);
    TRY(wait_and_unload((uint64_t)1 << scope.gpu->index));
    return pool_trim_excess(scope.gpu);
}

cupact_status cupact_device_synchronize(int device_index) {
    return fences_release_after(synchronize(device_index));
}

static cupact_status trim(double patience) {
    TRY_SCOPE(scope_open_relaxed);
    /* The end of work frees graphs, which frees code, which frees its owners. */
    TRY(for_each_device(ALL_DEVICES, wait_unless_capturing));
    TRY(cleanup_catch_up(patience));
    TRY(wait_and_unload(ALL_DEVICES));
    TRY(cleanup_catch_up(patience));
    return for_each_device(ALL_DEVICES, pool_trim);
}

cupact_status cupact_trim(void) {
    return trim(FOREVER);
}

static cupact_status trim_and_retry(cupact_status (*attempt)(void *), void *data) {
    cupact_status status = attempt(data);
    if (status == CUPACT_ERROR_NO_MEMORY) {
        IGNORE_ERROR(cleanup_catch_up(PATIENCE_SECONDS));
        status = attempt(data);
    }
    if (status != CUPACT_ERROR_NO_MEMORY)
        return status;
    return trim(PATIENCE_SECONDS) == CUPACT_ERROR_INTERRUPTED ? CUPACT_ERROR_INTERRUPTED
                                                              : attempt(data);
}

/* It runs before the constructors of a program that is linked to the archive. */
[[gnu::constructor(101)]] static void set_out_of_memory_hook(void) {
    retry_with_more_memory = trim_and_retry;
}
