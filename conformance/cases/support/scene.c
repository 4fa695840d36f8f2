#include "scene.h"
#include "support.h"

#include <stdio.h>

int *tally_new(void) {
    raw_kernel("add"); /* Loading it later could wait for whatever the case holds. */
    return mapped(sizeof(int));
}

int tally_read(const int *tally) {
    return __atomic_load_n(tally, __ATOMIC_ACQUIRE);
}

void tally_raise(int *tally, CUstream stream) {
    CUfunction add = raw_kernel("add");
    void *params[] = {(void *)&tally, &(int){1}};
    CU(cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, stream, params, NULL));
}

void tally_await(int *tally, int target, const char *expected) {
    AWAIT((atomic_int *)tally, target, expected);
}

void stream_finish(conform_object *stream) {
    CUstream handle = raw_stream(stream);
    CU(cuStreamSynchronize(handle));
}

latch *stream_stall(conform_object *stream) {
    latch *gate = latch_new();
    latch_hold(gate, raw_stream(stream));
    latch_await(gate);
    return gate;
}

static int wait_until_open(probe *self, const char *text) {
    (void)text;
    EXPECT(reaches(self->data, 1, 2 * PATIENCE), "the case goes on while a callback runs",
           "it waited for the callback");
    return 0;
}

probe *probe_gated(atomic_int *open) {
    return probe_new(wait_until_open, open);
}

static bool is_released_after_settling(void *subject) {
    settle();
    return ((probe *)subject)->releases > 0;
}

bool is_released_with_help(probe *subject) {
    return eventually(is_released_after_settling, subject, PATIENCE);
}

void expect_all_released(probe *const *subjects, int count, const char *when) {
    settle();
    for (int i = 0; i < count; i++)
        if (subjects[i]->releases != 1 || subjects[i]->late_runs)
            expect_released(subjects[i], when);
}

void attempt_make(void *an_attempt) {
    attempt *trial = an_attempt;
    trial->succeeded = trial->call(trial->data);
    if (!trial->succeeded)
        (void)snprintf(trial->error, sizeof trial->error, "%s", adapter->last_error());
    trial->done++;
}

static int attempt_in_run(probe *self, const char *text) {
    (void)text;
    attempt_make(self->data);
    return 0;
}

probe *probe_attempting(attempt *trial) {
    return probe_new(attempt_in_run, trial);
}

void expect_attempt_refused(attempt *trial, const char *words) {
    AWAIT(&trial->done, 1, "the call returns an error");
    EXPECT(!trial->succeeded, "the call returns an error", "it succeeded");
    expect_mentions(trial->error, words);
}

probe *reports_catch(void) {
    probe *hook = probe_new(NULL, NULL);
    DO(set_error_hook, &hook->payload);
    return hook;
}

static void fail_first(const observed_call *call, void *data) {
    if (!call->returning && !atomic_exchange((atomic_int *)data, 1))
        model->fail(call->name, 0, 1, CUDA_ERROR_INVALID_VALUE);
}

atomic_int *fail_next(const char *names) {
    atomic_int *made = allocate(sizeof *made);
    observer_watch(names, fail_first, made);
    return made;
}

static void drop_object(void *object) {
    adapter->drop(object);
}

task *drop_aside(conform_object *object) {
    return task_start(drop_object, object);
}

static void ignore_notification(CUasyncNotificationInfo *info, void *data,
                                CUasyncCallbackHandle handle) {
    (void)info, (void)data, (void)handle;
}

void source_require(conform_source source) {
    NEED(listen);
    if (source == CONFORM_LOG) {
        int version = 0;
        CU(cuDriverGetVersion(&version));
        if (version < 12090)
            case_skip("the driver's log needs driver 12.9");
        return;
    }
    CUasyncCallbackHandle handle = NULL;
    if (RAW(cuDeviceRegisterAsyncNotification(0, ignore_notification, NULL, &handle)))
        case_skip("this device has no notifications");
    CU(cuDeviceUnregisterAsyncNotification(0, handle));
}

conform_object *listener_new(conform_source source, probe *subject) {
    conform_object *listener = NULL;
    DO(listen, source, &subject->payload, &listener);
    return listener;
}

void source_fire(conform_source source) {
    CUdevice device = 0;
    if (source == CONFORM_LOG)
        (void)RAW(cuDeviceGet(&device, 999));
    else
        model->notify(0, 1 << 20);
}
