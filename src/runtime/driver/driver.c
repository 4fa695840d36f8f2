/* Loads the driver at first use, so that a program links and starts without one. */
#include "driver.h"

#include <dlfcn.h>

constexpr int OLDEST_DRIVER = 12040;
/* These results are newer than the oldest cuda.h. */
constexpr int ERROR_CONTAINED = 226;
constexpr int ERROR_TENSOR_MEMORY_LEAK = 721;

driver_table driver;
static once started;

static cupact_status resolve_symbols(PFN_cuGetProcAddress_v12000 find) {
    static const struct {
        const char *name;
        void *slot;
        int version;
        bool required;
    } symbols[] = {
#define REQUIRED(name, version) {#name, &driver.name, version, true},
#define OPTIONAL(name, version) {#name, &driver.name, version, false},
        REQUIRED_DRIVER_SYMBOLS(REQUIRED) OPTIONAL_DRIVER_SYMBOLS(OPTIONAL)};

    for (size_t i = 0; i < COUNT(symbols); i++) {
        void **slot = symbols[i].slot;
        CUresult result = CUDA_SUCCESS;
        if (symbols[i].version <= driver.version)
            result = find(symbols[i].name, slot, symbols[i].version,
                          CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
        if (result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_FOUND)
            return driver_check("cuGetProcAddress", result);
        if (!*slot && symbols[i].required)
            return FAIL(CUPACT_ERROR_NO_DRIVER, "the NVIDIA driver lacks %s", symbols[i].name);
    }
    return CUPACT_OK;
}

static cupact_status load_driver(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return FAIL(CUPACT_ERROR_NO_DRIVER, "no NVIDIA driver is installed (%s)", dlerror());
    PFN_cuDriverGetVersion_v2020 get_version = dlsym(library, "cuDriverGetVersion");
    PFN_cuGetProcAddress_v12000 find = dlsym(library, "cuGetProcAddress_v2");
    if (get_version)
        TRY(driver_check("cuDriverGetVersion", get_version(&driver.version)));
    if (!find || driver.version < OLDEST_DRIVER)
        return FAIL(CUPACT_ERROR_NO_DRIVER,
                    "the NVIDIA driver is version %d.%d, too old: cupact needs 12.4 or newer",
                    driver.version / 1000, driver.version % 1000 / 10);
    TRY(resolve_symbols(find));
    TRY(DRIVER(cuInit, 0));
    return DRIVER(cuDeviceGetCount, &driver.device_count);
}

static cupact_status start(void *) {
    if (load_driver() != CUPACT_OK) {
        error_prefix("cannot initialize CUDA");
        if (this_thread.driver_code == CUDA_ERROR_NOT_INITIALIZED)
            error_append("; this happens in a process forked after its parent used CUDA");
        driver = (driver_table){};
        return CUPACT_ERROR_NO_DRIVER;
    }
    driver.device_count = MIN(driver.device_count, MAX_DEVICES);
    exchange_capture_mode = driver.cuThreadExchangeStreamCaptureMode;
    /* Exit handlers run in reverse order, so this one runs before those of the driver. */
    IGNORE_ERROR(atexit(cupact_shutdown));
    return CUPACT_OK;
}

cupact_status driver_start(void) {
    if (once_is_done(&started))
        return CUPACT_OK;
    process_note_use();
    return once_run(&started, start, nullptr);
}

bool driver_is_fault(CUresult result) {
    switch ((int)result) {
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_NVLINK_UNCORRECTABLE:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_CONTEXT_IS_DESTROYED:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
    case CUDA_ERROR_EXTERNAL_DEVICE:
    case ERROR_CONTAINED:
    case ERROR_TENSOR_MEMORY_LEAK:
        return true;
    default:
        return result >= CUDA_ERROR_HARDWARE_STACK_ERROR && result <= CUDA_ERROR_LAUNCH_FAILED;
    }
}

void driver_describe(const char *call, CUresult result) {
    const char *name = nullptr;
    const char *meaning = nullptr;
    if (driver.cuGetErrorName && driver.cuGetErrorString) {
        IGNORE_ERROR(driver.cuGetErrorName(result, &name));
        IGNORE_ERROR(driver.cuGetErrorString(result, &meaning));
    }
    error_set("%s gave %s (%d)", call, name ? name : "an error", result);
    if (meaning)
        error_append(", %s", meaning);
    if (result == CUDA_ERROR_NOT_PERMITTED) /* CALL-3, in another library's host function */
        error_append("; a host function may not enter the driver");
    if (driver_is_fault(result))
        error_append("; the GPU has faulted, and stays unusable in this process");
    this_thread.driver_code = (int)result;
}
