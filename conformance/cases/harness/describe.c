/* Tells the runner what it is about to test, and on which driver. */
#include <dlfcn.h>
#include <stdio.h>

#include "internal.h"

static void require_usable(const char *call, CUresult result) {
    if (result == CUDA_SUCCESS)
        return;
    const char *name = nullptr;
    cuGetErrorName(result, &name);
    conform_cannot_run("the GPU is unusable: %s gave %s (%d)", call, name ? name : "an error",
                       (int)result);
}
#define ASK(function, ...) require_usable(#function, function(__VA_ARGS__))

static void record_version(const char *key, int major, int minor) {
    char text[32];
    snprintf(text, sizeof text, "%d.%d", major, minor);
    record("driver", key, text);
}

void describe_run(void) {
    const char *description = adapter->describe();
    record("adapter", "", description ? description : "");
    record("driver", "kind", model ? "model" : "gpu");

    int version, major, minor;
    CUdevice device;
    CUcontext context;
    char name[256];
    ASK(cuInit, 0);
    ASK(cuDriverGetVersion, &version);
    if (version < 12040)
        conform_cannot_run("the driver supports CUDA %d.%d, and the suite needs 12.4",
                           version / 1000, version % 1000 / 10);
    ASK(cuDeviceGet, &device, 0);
    ASK(cuDeviceGetName, name, sizeof name, device);
    ASK(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    ASK(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    ASK(cuDevicePrimaryCtxRetain, &context, device);
    record_version("cuda", version / 1000, version % 1000 / 10);
    record("driver", "device", name);
    record_version("compute_capability", major, minor);

    Dl_info library;
    if (dladdr(interposer ? interposer->unwatched("cuInit") : (void *)cuInit, &library))
        record("library", "", library.dli_fname);
}
