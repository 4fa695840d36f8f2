/* CUPTI is loaded at run time, so that versions 12 and 13 both serve and a build needs neither. */
#include "cupti_source.h"

#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    DRIVER_API_DOMAIN = 1
};

/* The start of CUpti_CallbackData. */
typedef struct callback_data {
    int returning;
    const char *name;
} callback_data;

typedef void callback_fn(void *data, int domain, uint32_t id, const callback_data *call);
typedef int subscribe_fn(void **subscriber, callback_fn *callback, void *data);
typedef int enable_domain_fn(uint32_t enable, void *subscriber, int domain);

static void (*report)(const char *name, bool returning);

static void on_callback(void *data, int domain, uint32_t id, const callback_data *call) {
    (void)data;
    (void)id;
    if (domain == DRIVER_API_DOMAIN)
        report(call->name, call->returning);
}

static void *load_cupti(void) {
    const char *paths[] = {getenv("CUPACT_CUPTI"), "libcupti.so.13", "libcupti.so.12"};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        void *library = paths[i] && *paths[i] ? dlopen(paths[i], RTLD_NOW) : NULL;
        if (library)
            return library;
    }
    return NULL;
}

static char obstacle[1024];
#define OBSTACLE(...) (snprintf(obstacle, sizeof obstacle, __VA_ARGS__), obstacle)

const char *cupti_observe(void (*hook)(const char *name, bool returning)) {
    void *library = load_cupti();
    if (!library)
        return OBSTACLE("the observer needs CUPTI: set CUPACT_CUPTI to libcupti's path (%s)",
                        dlerror());
    subscribe_fn *subscribe = (subscribe_fn *)dlsym(library, "cuptiSubscribe");
    enable_domain_fn *enable_domain = (enable_domain_fn *)dlsym(library, "cuptiEnableDomain");
    if (!subscribe || !enable_domain)
        return "the CUPTI library has no callback API";

    report = hook;
    void *subscriber = NULL;
    int error = subscribe(&subscriber, on_callback, NULL);
    if (!error)
        error = enable_domain(1, subscriber, DRIVER_API_DOMAIN);
    if (error)
        return OBSTACLE("CUPTI refused the observer with error %d; a profiler may be attached",
                        error);
    /* CUPTI reports nothing until the first cuInit has returned. */
    CUresult result = cuInit(0);
    return result ? OBSTACLE("the observer's cuInit gave error %d", (int)result) : NULL;
}
