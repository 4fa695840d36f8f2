#include "device.h"

#include <unistd.h>

#include "door.h"
#include "process.h"

static device devices[MAX_DEVICES];

static cupact_status start(void *data) {
    device *gpu = data;
    gpu->index = (int)(gpu - devices);
    TRY(DRIVER(cuDeviceGet, &gpu->handle, gpu->index));
    TRY(DRIVER(cuDeviceGetAttribute, &gpu->major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
               gpu->handle));
    TRY(DRIVER(cuDeviceGetAttribute, &gpu->max_shared_bytes,
               CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, gpu->handle));
    TRY(DRIVER(cuDeviceTotalMem, &gpu->total_bytes, gpu->handle));
    gpu->host_bytes = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    TRY(DRIVER(cuDevicePrimaryCtxRetain, &gpu->context, gpu->handle));
    process_watch_exit();
    return CUPACT_OK;
}

cupact_status device_current_index(int *index) {
    CUcontext context = NULL;
    TRY(DRIVER(cuCtxGetCurrent, &context));
    *index = 0;
    return context ? DRIVER(cuCtxGetDevice, index) : CUPACT_OK;
}

__attribute__((noinline)) cupact_status device_get(int index, device **found) {
    if (index == CUPACT_CURRENT_DEVICE)
        TRY(device_current_index(&index));
    if (index < 0 || index >= driver.device_count)
        return FAIL(CUPACT_ERROR_INVALID, "there is no device %d: this machine has %d", index,
                    driver.device_count);
    *found = &devices[index];
    if (once_is_done(&devices[index].started))
        return CUPACT_OK;
    OPEN_RELAXED(entry);
    return once_run(&devices[index].started, start, *found);
}

device *device_if_started(int index) {
    return once_is_done(&devices[index].started) ? &devices[index] : NULL;
}

cupact_status event_borrow(event_loan *loan) {
    for (int i = 0; i < SPARE_EVENTS; i++)
        if ((loan->event = atomic_exchange(&loan->gpu->spare_events[i], NULL)))
            return CUPACT_OK;
    return DRIVER(cuEventCreate, &loan->event, CU_EVENT_DISABLE_TIMING);
}

void event_return(event_loan *loan) {
    for (int i = 0; loan->event && i < SPARE_EVENTS; i++)
        loan->event = atomic_exchange(&loan->gpu->spare_events[i], loan->event);
    if (loan->event)
        UNDO(cuEventDestroy, loan->event);
}

cupact_status cupact_driver_version(int *version) {
    REQUIRE(version);
    OPEN(entry);
    *version = driver.version;
    return CUPACT_OK;
}

cupact_status cupact_device_count(int *count) {
    REQUIRE(count);
    OPEN(entry);
    *count = driver.device_count;
    return CUPACT_OK;
}

cupact_status cupact_device_current(int *device) {
    REQUIRE(device);
    OPEN(entry);
    return device_current_index(device);
}
