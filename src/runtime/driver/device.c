/* A device is started when it is first used, and stays so. */
#include "driver.h"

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
    TRY(DRIVER(cuDevicePrimaryCtxRetain, &gpu->context, gpu->handle));
    IGNORE_ERROR(atexit(cupact_shutdown)); /* A context adds exit handlers too. */
    return CUPACT_OK;
}

/* LAUNCH-9: the driver keeps the current context for each thread, and the runtime keeps none. */
static cupact_status device_current_index(int *index) {
    CUcontext context = nullptr;
    TRY(DRIVER(cuCtxGetCurrent, &context));
    *index = 0;
    return context ? DRIVER(cuCtxGetDevice, index) : CUPACT_OK;
}

NOT_INLINED cupact_status device_get(int index, device **found) {
    if (index == CUPACT_CURRENT_DEVICE)
        TRY(device_current_index(&index));
    if (index < 0 || index >= driver.device_count)
        return FAIL(CUPACT_ERROR_INVALID, "there is no device %d: this machine has %d", index,
                    driver.device_count);
    *found = &devices[index];
    if (once_is_done(&devices[index].started))
        return CUPACT_OK;
    TRY_SCOPE(scope_open_relaxed);
    return once_run(&devices[index].started, start, *found);
}

device *device_if_started(int index) {
    return once_is_done(&devices[index].started) ? &devices[index] : nullptr;
}

cupact_status scope_open_on_number(driver_scope *scope, int index) {
    TRY(scope_open_relaxed(scope));
    device *gpu = nullptr;
    TRY(device_get(index, &gpu));
    return scope_bind(scope, gpu);
}

cupact_status cupact_driver_version(int *version) {
    TRY_NOT_NULL(version);
    TRY_SCOPE(scope_open);
    *version = driver.version;
    return CUPACT_OK;
}

cupact_status cupact_device_count(int *count) {
    TRY_NOT_NULL(count);
    TRY_SCOPE(scope_open);
    *count = driver.device_count;
    return CUPACT_OK;
}

cupact_status cupact_device_current(int *device) {
    TRY_NOT_NULL(device);
    TRY_SCOPE(scope_open);
    return device_current_index(device);
}
