/* LAUNCH-8: other threads' captures survive. */
#include "adder.h"
#include "all_operations.h"
#include "callbacks.h"
#include "case.h"
#include "overlap.h"

static CUstream capturing;

static bool capture_broken(void *) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CU(cuStreamIsCapturing(capturing, &status));
    return status != CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

static void expect_capture_intact(const char *operation) {
    EXPECT(!capture_broken(nullptr), "another thread's capture survives", "%s broke it", operation);
}

static void allocate_carelessly(void *) {
    CUdeviceptr address;
    RAW(cuMemAlloc(&address, 1));
}

/* Runs an action on another thread during a global-mode capture, and gives whether it survived. */
static bool capture_survives(unsigned stream_flags, action what) {
    CU(cuStreamCreate(&capturing, stream_flags));
    CU(cuStreamBeginCapture(capturing, CU_STREAM_CAPTURE_MODE_GLOBAL));
    on_new_thread(what.body, what.data);
    CUgraph graph;
    return RAW(cuStreamEndCapture(capturing, &graph)) == CUDA_SUCCESS;
}

static void expect_capture_survives(unsigned stream_flags, action what) {
    if (capture_survives(stream_flags, ACTION(allocate_carelessly, nullptr)))
        case_skip("an allocation in global mode does not break a capture here");
    EXPECT(capture_survives(stream_flags, what), "another thread's capture survives",
           "it ended in error");
}

static void call_beside_capture(void *parts) {
    call_operations(*(unsigned *)parts, expect_capture_intact);
}

static void load_and_launch(void *an_adder) {
    adder *counter = an_adder;
    conform_object *library;
    bool loaded = adapter->library_compile ? TRY(library_compile, &library)
                                           : TRY(library_load, suite_ptx(), &library);
    expect_capture_intact("library_load");
    EXPECT(loaded, "library_load succeeds", "%s", adapter->last_error());
    counter->kernel = kernel_from(library, "add");
    expect_capture_intact("kernel_get");
    adder_launch(counter);
    expect_capture_intact("a kernel's first launch");
}

CASE("LAUNCH-8.1", FORCED, "Loading and launching new code spares a capture") {
    adder *counter = adder_warm();
    expect_capture_survives(CU_STREAM_NON_BLOCKING, ACTION(load_and_launch, counter));
    adder_expect(counter, 1);
}

static void expect_calls_spare_capture(unsigned stream_flags, unsigned parts) {
    call_operations(parts, nullptr);
    expect_capture_survives(stream_flags, ACTION(call_beside_capture, &parts));
}

CASE("LAUNCH-8.2", FORCED, "Launches, waits and callbacks on another stream spare a capture") {
    expect_calls_spare_capture(CU_STREAM_NON_BLOCKING, WITH_CALLBACKS);
    /* This one is also broken by any use of the legacy stream. */
    expect_calls_spare_capture(CU_STREAM_DEFAULT, WITH_CODE | WITH_CALLBACKS);
}

typedef struct pending {
    adder *counter;
    latch *gate;
} pending;

static void let_work_finish(void *data) {
    const pending *self = data;
    latch_open(self->gate);
    tally_await(self->counter->count, 1, "the held work runs");
    eventually(capture_broken, nullptr, GLANCE);
}

/* The calls are over before the capture begins; only what they left to do is not. */
CASE("LAUNCH-8.3", FORCED, "Background work for a launch that ends spares a capture") {
    adder *counter = adder_warm();
    conform_object *buffer = new_buffer(CONFORM_DEVICE, sizeof(int));
    pending work = {counter, stream_stall(counter->stream)};
    DO(enqueue, counter->stream, KERNEL_WORK(counter->kernel, ARG_BUFFER(buffer), ARG_I32(1)));
    if (adapter->on_completion)
        call_back(counter->stream, probe_new(nullptr, nullptr));
    adder_launch(counter);
    expect_capture_survives(CU_STREAM_NON_BLOCKING, ACTION(let_work_finish, &work));
}
