/* Callbacks and listeners: in the bare driver, then in cupact. */
#include "native.h"

/* Drivers before 12.9 lack them. */
#pragma weak cuLogsRegisterCallback
#pragma weak cuLogsUnregisterCallback

static const cupact_owner no_owner;
static cupact_listener listeners[MOST_OBJECTS];

static void bare_host_function(void *) {}
static void bare_completion(CUstream, CUresult, void *) {}
static void bare_log(void *, CUlogLevel, char *, size_t) {}
static void bare_notice(CUasyncNotificationInfo *, void *, CUasyncCallbackHandle) {}

static int host_function(void *) {
    return 0;
}

static int complete(void *, cupact_status status) {
    return (int)status;
}

static int hear(void *, const cupact_notice *) {
    return 0;
}

LOOP(bare_host_functions) {
    EACH(cuLaunchHostFunc(to->handle, bare_host_function, nullptr));
    CHECK(cuStreamSynchronize(to->handle));
    lap("queue and run");
}

LOOP(our_host_functions) {
    EACH(cupact_host_function(to->stream, host_function, no_owner));
    CHECK(cupact_stream_synchronize(to->stream));
    lap("queue and run");
}

LOOP(bare_completions) {
    EACH(cuStreamAddCallback(to->handle, bare_completion, nullptr, 0));
    CHECK(cuStreamSynchronize(to->handle));
    lap("queue and run");
}

LOOP(our_completions) {
    cupact_completion *last = nullptr;
    EACH(cupact_on_completion(to->stream, complete, no_owner, i == count - 1 ? &last : nullptr));
    CHECK(cupact_completion_wait(last, -1));
    cupact_release(last);
    lap("queue and run");
}

LOOP(bare_log_listeners) {
    static CUlogsCallbackHandle handles[MOST_OBJECTS];
    CHECK(cuLogsRegisterCallback == nullptr);
    STEP("register", cuLogsRegisterCallback(bare_log, nullptr, &handles[i]));
    STEP("remove", cuLogsUnregisterCallback(handles[i]));
}

LOOP(our_log_listeners) {
    STEP("register", cupact_listen_to_log(hear, no_owner, &listeners[i]));
    STEP("remove", cupact_listener_remove(listeners[i]));
}

LOOP(bare_device_listeners) {
    static CUasyncCallbackHandle handles[MOST_OBJECTS];
    STEP("register", cuDeviceRegisterAsyncNotification(0, bare_notice, nullptr, &handles[i]));
    STEP("remove", cuDeviceUnregisterAsyncNotification(0, handles[i]));
}

LOOP(our_device_listeners) {
    STEP("register", cupact_listen_to_device(0, hear, no_owner, &listeners[i]));
    STEP("remove", cupact_listener_remove(listeners[i]));
}
