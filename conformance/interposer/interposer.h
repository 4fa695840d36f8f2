/* A libcuda.so.1 that stands in front of the driver or the model. Its listeners see each call with
 * its arguments and result. A listener parks a call by not returning. */
#pragma once

#include <cuda.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

constexpr int MOST_CALL_ARGUMENTS = 16;
constexpr int MOST_LISTENERS = 8;

/* One version or per-thread form of a call. */
typedef struct call_form {
    const char *name;   /* "cuMemFree" */
    const char *suffix; /* "_v2" */
    /* A letter for each parameter: g for a graph, x for an executable, n for a node, s for a
     * stream, e for an event, p for a device address, and a dot for all else. A capital stands for
     * a pointer to one. */
    const char *roles;
    int version;
} call_form;

static inline bool form_is_per_thread(const call_form *form) {
    for (const char *letter = form->suffix; *letter; letter++)
        if (*letter == 'p')
            return true;
    return false;
}

typedef struct driver_call {
    const call_form *form;
    const void *caller; /* The return address. */
    /* The upper bits of a narrower argument are undefined. */
    uintptr_t arguments[MOST_CALL_ARGUMENTS];
    CUresult result; /* Set once the driver has returned. */
} driver_call;

typedef enum callback_kind {
    HOST_FUNCTION, /* On a stream, or in a graph. */
    STREAM_CALLBACK,
    DESTRUCTOR, /* Of a user object. */
    LOG_CALLBACK,
} callback_kind;

typedef struct driver_callback {
    callback_kind kind;
    const void *function, *data;
} driver_callback;

/* Any member may be NULL. Each runs on the thread that it speaks of, under no lock. */
typedef struct call_listener {
    /* What it returns is given to `after`. */
    void *(*before)(const driver_call *call);
    void (*after)(const driver_call *call, void *note);
    /* The call is about to hand this callback to the driver. */
    void (*queued)(const driver_call *call, const driver_callback *callback);
    /* Runs in the callback's place, which `run(context)` runs. One listener may have it. */
    void (*around)(const driver_callback *callback, void (*run)(void *context), void *context);
} call_listener;

/* Calls are named without their suffix. */
typedef struct interposer_controls {
    /* Adds a listener for good. Listeners run in the order in which they were added. */
    void (*listen)(const call_listener *listener);
    /* Lets `skip` calls of `name` (NULL: of any name) succeed, then fails `times` of them with
     * `result` and no effect. Negative `times` fails all. It replaces the earlier order. */
    void (*fail)(const char *name, int skip, int times, CUresult result);
    /* The same for any name, but it counts and fails only the calling thread's calls. */
    void (*fail_here)(int skip, int times, CUresult result);
    /* How many calls the current order has failed. */
    int (*failures)(void);
    /* The driver's own function for an exported symbol, or NULL. No listener sees its calls. */
    void *(*unwatched)(const char *symbol);
    /* Whether a callback went unwrapped, because too many different functions were queued. */
    bool (*missed_callbacks)(void);
    const call_form *forms;
    size_t form_count;
} interposer_controls;

/* Look it up in libcuda.so.1 with dlsym(). */
[[gnu::visibility("default")]] extern const interposer_controls cupact_interposer;

/* If CUPACT_INTERPOSER_CLIENT names a library, the interposer loads it and calls this. */
[[gnu::visibility("default")]] void cupact_client_start(const interposer_controls *);

#ifdef __cplusplus
}
#endif
