/* What the model of the driver offers beyond cuda.h. A real driver has none of it. */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum model_resource {
    MODEL_ALLOCATIONS,
    MODEL_STREAMS,
    MODEL_EVENTS,
    MODEL_LIBRARIES,
    MODEL_GRAPHS,
    MODEL_EXECUTABLES,
    MODEL_USER_OBJECTS,
    MODEL_RESOURCE_KINDS,
} model_resource;

/* Calls are named without their suffix: "cuMemFree", not "cuMemFree_v2". */
typedef struct model_controls {
    /* These three are the interposer's, and interposer.h describes them. */
    void (*fail)(const char *name, int skip, int times, CUresult result);
    void (*fail_here)(int skip, int times, CUresult result);
    int (*failures)(void);
    /* Poses as an older driver, which lacks later symbols. Call it before any other use. */
    void (*set_version)(int version);
    /* Sets each device's memory, so that a test can run out of it. */
    void (*set_memory)(size_t bytes);
    /* Fires a device's over-budget notification on a driver thread, and waits for its callbacks. */
    void (*notify)(int device, size_t bytes);
    /* Calls `hook` on the calling thread, with no lock held, as each call begins and returns. */
    void (*observe)(void (*hook)(const char *name, bool returning));
    size_t (*live)(model_resource kind);
    /* The first thing done that a real driver leaves undefined, or NULL: overlapping calls on one
     * graph, a destroyed handle, a second free, code unloaded under a graph that then runs. */
    const char *(*misuse)(void);
    /* Poses as a device with this attribute. The calls on pools obey those that concern them. */
    void (*set_attribute)(int device, CUdevice_attribute attribute, int value);
} model_controls;

/* Look it up with dlsym(): NULL there means a real driver. */
__attribute__((visibility("default"))) extern const model_controls cupact_model;

#ifdef __cplusplus
}
#endif
