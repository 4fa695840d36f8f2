/* HOST-1 and HOST-2: no call that can wait is made with the host lock. */
#include "adder.h"
#include "all_operations.h"
#include "callbacks.h"
#include "case.h"
#include "host_lock.h"
#include "overlap.h"

/* The spec's list, less the copies. */
#define WAITING_CALLS                                                                              \
    "cuMemFree cuMemFreeHost cuLibraryUnload cuModuleUnload cuStreamSynchronize "                  \
    "cuEventSynchronize cuCtxSynchronize cuLogsUnregisterCallback " KERNEL_LAUNCHES

static void forbid_lock(const observed_call *call, void *) {
    EXPECT(!call->host_locked || strstr(call->name, "Async"),
           "a call that can wait is entered without the host lock", "%s was entered with it%s",
           call->name, call->in_callback ? ", inside a callback or a finalizer" : "");
}

/* From here on, none of `calls` may be entered with the lock. */
static void watch_lock(const char *calls) {
    require_host();
    observer_start();
    adder_warm();
    PREMISE(observer_count(KERNEL_LAUNCHES), "a launch that the observer sees");
    observer_watch(calls, forbid_lock, nullptr);
}

static void watch_waiting_calls(void) {
    watch_lock(WAITING_CALLS " cuMemcpy*");
}

CASE("HOST-1.1", FORCED, "A launch, the first included, releases the host lock") {
    watch_lock(KERNEL_LAUNCHES);
    adder counter = *adder_from(own_library());
    adder_launch(&counter);
    adder_launch(&counter);
    adder_expect(&counter, 2);
}

/* An object of each kind whose release can wait. */
typedef struct possessions {
    conform_object *objects[4];
    size_t count;
} possessions;

static possessions *possessions_new(void) {
    static possessions self;
    if (has_own_libraries()) {
        conform_object *library = own_library();
        adder counter = *adder_from(library);
        adder_launch(&counter);
        adder_expect(&counter, 1);
        self.objects[self.count++] = counter.kernel;
        self.objects[self.count++] = library;
    }
    NEED(buffer_create);
    for (conform_memory memory = CONFORM_DEVICE; memory <= CONFORM_PINNED; memory++)
        self.count += adapter->buffer_create(0, memory, 1, &self.objects[self.count]) == CONFORM_OK;
    return &self;
}

CASE("HOST-1.2", FORCED, "Closing and trimming release the host lock") {
    NEED(close);
    const possessions *owned = possessions_new();
    watch_waiting_calls();
    for (size_t i = 0; i < owned->count; i++)
        adapter->close(owned->objects[i]); /* Not every kind need have a close. */
    settle();
    if (adapter->trim)
        DO(trim);
}

CASE("HOST-1.3", FORCED, "Waits, and all other calls that can wait, release the host lock") {
    watch_waiting_calls();
    call_operations(ALL_OPERATIONS & ~WITH_DROPS, nullptr);
}

static void drop_all(const possessions *owned) {
    for (size_t i = 0; i < owned->count; i++)
        adapter->drop(owned->objects[i]);
}

CASE("HOST-2.1", FORCED, "Dropped buffers and code are freed without the host lock") {
    const possessions *owned = possessions_new();
    watch_waiting_calls();
    drop_all(owned);
    settle();
}

static int drop_all_on_run(probe *self, const char *) {
    drop_all(self->data);
    return 0;
}

CASE("HOST-2.2", FORCED, "What a callback drops is freed without the host lock") {
    probe *callback = probe_new(drop_all_on_run, possessions_new());
    watch_waiting_calls();
    call_back(new_stream(), callback);
    AWAIT(&callback->runs, 1, "the callback runs");
    settle();
}

CASE("HOST-2.3", FORCED, "What a finalizer drops is freed without the host lock") {
    possessions *owned = possessions_new();
    watch_waiting_calls();
    finalize(drop_all_on_run, owned);
    settle();
}

/* Whether a callback may make these calls is for other rules to say. */
static int launch_and_wait(probe *self, const char *) {
    const adder *counter = self->data;
    if (TRY(enqueue, counter->stream, ADDER_WORK(counter)) && adapter->stream_wait)
        (void)TRY(stream_wait, counter->stream);
    return 0;
}

CASE("HOST-2.4", FORCED, "A completion callback launches and waits without the host lock") {
    NEED(on_completion);
    adder *counter = adder_warm();
    watch_waiting_calls();
    AWAIT(&complete(new_stream(), launch_and_wait, counter)->runs, 1, "the callback returns");
}
