/* Callbacks and listeners: in the bare driver, then in cupact. */
#include "native.h"

/* Drivers before 12.9 lack them. */
#pragma weak cuLogsRegisterCallback
#pragma weak cuLogsUnregisterCallback

#define UNUSED __attribute__((unused))

static const cupact_owner no_owner;
static cupact_listener listeners[MOST_OBJECTS];

static void bare_host_function(UNUSED void *data) {}
static void bare_completion(UNUSED CUstream stream, UNUSED CUresult result, UNUSED void *data) {}
static void bare_log(UNUSED void *data, UNUSED CUlogLevel level, UNUSED char *message,
                     UNUSED size_t bytes) {}
static void bare_notice(UNUSED CUasyncNotificationInfo *info, UNUSED void *data,
                        UNUSED CUasyncCallbackHandle handle) {}

static int host_function(UNUSED void *data) {
    return 0;
}

static int complete(UNUSED void *data, cupact_status status) {
    return (int)status;
}

static int hear(UNUSED void *data, UNUSED const cupact_notice *notice) {
    return 0;
}

LOOP(bare_host_functions) {
    EACH(cuLaunchHostFunc(to->handle, bare_host_function, NULL));
    CHECK(cuStreamSynchronize(to->handle));
    lap("queue and run");
}

LOOP(our_host_functions) {
    EACH(cupact_host_function(to->stream, host_function, no_owner));
    CHECK(cupact_stream_synchronize(to->stream));
    lap("queue and run");
}

LOOP(bare_completions) {
    EACH(cuStreamAddCallback(to->handle, bare_completion, NULL, 0));
    CHECK(cuStreamSynchronize(to->handle));
    lap("queue and run");
}

LOOP(our_completions) {
    cupact_completion *last = NULL;
    EACH(cupact_on_completion(to->stream, complete, no_owner, i == count - 1 ? &last : NULL));
    CHECK(cupact_completion_wait(last, -1));
    cupact_release(last);
    lap("queue and run");
}

LOOP(bare_log_listeners) {
    static CUlogsCallbackHandle handles[MOST_OBJECTS];
    CHECK(cuLogsRegisterCallback == NULL);
    STEP("register", cuLogsRegisterCallback(bare_log, NULL, &handles[i]));
    STEP("remove", cuLogsUnregisterCallback(handles[i]));
}

LOOP(our_log_listeners) {
    STEP("register", cupact_listen_to_log(hear, no_owner, &listeners[i]));
    STEP("remove", cupact_listener_remove(listeners[i]));
}

LOOP(bare_device_listeners) {
    static CUasyncCallbackHandle handles[MOST_OBJECTS];
    STEP("register", cuDeviceRegisterAsyncNotification(0, bare_notice, NULL, &handles[i]));
    STEP("remove", cuDeviceUnregisterAsyncNotification(0, handles[i]));
}

LOOP(our_device_listeners) {
    STEP("register", cupact_listen_to_device(0, hear, no_owner, &listeners[i]));
    STEP("remove", cupact_listener_remove(listeners[i]));
}
