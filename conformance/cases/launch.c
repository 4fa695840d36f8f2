/* LAUNCH-1 to LAUNCH-4, and LAUNCH-6: a launch's thread, its order and its errors. */
#include <stdlib.h>

#include "adder.h"
#include "all_operations.h"
#include "case.h"
#include "overlap.h"

/* ---- LAUNCH-1 ---- */

CASE("LAUNCH-1.1", FORCED, "A new thread launches a kernel, the first time and again") {
    adder *counter = adder_warm();
    on_new_thread(adder_launch, counter);
    counter->kernel = kernel_from(own_library(), "add");
    on_new_thread(adder_launch, counter);
    adder_expect(counter, 2);
}

CASE("LAUNCH-1.2", FORCED, "A new thread launches on the legacy stream") {
    adder *counter = adder_warm();
    DO(stream_adopt, 0, CU_STREAM_LEGACY, &counter->stream);
    on_new_thread(adder_launch, counter);
    adder_expect(counter, 1);
}

static CUcontext push_context(int device) {
    CUcontext context = nullptr;
    CU(cuDevicePrimaryCtxRetain(&context, device));
    raw_check("cuCtxPushCurrent", BARE(cuCtxPushCurrent(context)));
    return context;
}

CASE("LAUNCH-1.3", MODEL_ONLY, "A thread launches while another device's context is current") {
    adder *counter = adder_warm();
    push_context(1);
    adder_launch(counter);
    adder_expect(counter, 1);
}

/* ---- LAUNCH-2 ---- */

static CUcontext context_before;
static CUstreamCaptureMode mode_before;

static CUstreamCaptureMode exchange_mode(CUstreamCaptureMode mode) {
    raw_check("cuThreadExchangeStreamCaptureMode", BARE(cuThreadExchangeStreamCaptureMode(&mode)));
    return mode;
}

static CUcontext current_context(void) {
    CUcontext context = nullptr;
    raw_check("cuCtxGetCurrent", BARE(cuCtxGetCurrent(&context)));
    return context;
}

static void expect_state_kept(const char *operation) {
    CUcontext context = current_context();
    EXPECT(context == context_before, "the thread's context stays", "%s changed it from %p to %p",
           operation, (void *)context_before, (void *)context);
    CUstreamCaptureMode mode = exchange_mode(mode_before);
    EXPECT(mode == mode_before, "the thread's capture mode stays", "%s changed it from %d to %d",
           operation, mode_before, mode);
}

/* A negative device means no context. */
static void call_in_state(int device, CUstreamCaptureMode mode) {
    CU(cuInit(0));
    context_before = device < 0 ? nullptr : push_context(device);
    mode_before = mode;
    exchange_mode(mode);
    call_operations(ALL_OPERATIONS, expect_state_kept);
    if (device < 0)
        return;
    raw_check("cuCtxPopCurrent", BARE(cuCtxPopCurrent(&context_before)));
    EXPECT(!current_context(), "each push of a context is popped", "one is left on the stack");
}

CASE("LAUNCH-2.1", FORCED, "A thread with no context has none after each call, failed or not") {
    call_in_state(-1, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

CASE("LAUNCH-2.2", FORCED, "A thread keeps its context and its own capture mode") {
    call_in_state(0, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
}

CASE("LAUNCH-2.3", MODEL_ONLY, "A thread keeps another device's context") {
    call_in_state(1, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

/* ---- LAUNCH-3 ---- */

constexpr int THREADS = 8;
constexpr int ENTRIES = 100;

/* Each writer appends its own numbers, in order: writer * ENTRIES and up. */
static struct {
    conform_object *stream, *append;
    int *log;
    int written[THREADS];
} journal;

static void write_entry(int writer) {
    int entry = writer * ENTRIES + journal.written[writer]++;
    DO(enqueue, journal.stream,
       KERNEL_WORK(journal.append, ARG_ADDRESS(journal.log), ARG_I32(entry)));
}

static void open_journal(void) {
    journal.stream = new_stream();
    journal.append = kernel("append");
    journal.log = mapped(sizeof(int) * (1 + 2 * THREADS * ENTRIES)); /* With room for repeats. */
    write_entry(0);
    stream_finish(journal.stream);
}

static void write_entries(int writer, void *) {
    while (journal.written[writer] < ENTRIES)
        write_entry(writer);
}

static void expect_journal_in_order(void) {
    stream_finish(journal.stream);
    int read[THREADS] = {};
    for (int i = 1; i <= journal.log[0]; i++) {
        unsigned writer = (unsigned)journal.log[i] / ENTRIES;
        int entry = journal.log[i] % ENTRIES;
        EXPECT(writer < THREADS, "only accepted launches run", "one wrote %d", journal.log[i]);
        EXPECT(entry == read[writer], "a thread's launches run once each, in order",
               "its launch %d ran in place of %d", entry, read[writer]);
        read[writer]++;
    }
    for (int writer = 0; writer < THREADS; writer++)
        EXPECT(read[writer] == journal.written[writer], "each accepted launch runs",
               "%d of a thread's %d ran", read[writer], journal.written[writer]);
}

static void write_as(void *writer) {
    write_entries(*(int *)writer, nullptr);
}

CASE("LAUNCH-3.1", FORCED,
     "Launches run in order behind a stall and during another thread's launch") {
    open_journal();
    latch *gate = stream_stall(journal.stream);
    write_entries(0, nullptr);
    latch_open(gate);
    expect_journal_in_order();
    overlap(KERNEL_LAUNCHES, ACTION(write_as, &(int){1}), ACTION(write_as, &(int){2}));
    expect_journal_in_order();
}

CASE("LAUNCH-3.2", STRESS, "Many threads share a stream") {
    open_journal();
    race(THREADS, write_entries, nullptr);
    expect_journal_in_order();
}

/* ---- LAUNCH-4 ---- */

static intruder *launch_during_driver_calls(adder *counter) {
    return intruder_start((intrusion){.what = ACTION(adder_launch, counter),
                                      .expected = "a launch returns while another thread is held"});
}

static void expect_launches_pass_each_other(adder *shared) {
    intruder *launching = launch_during_driver_calls(shared);
    adder_launch(shared);
    intruder_stop(launching);
}

CASE("LAUNCH-4.1", FORCED, "A launch does not wait for one of the same kernel and stream") {
    expect_launches_pass_each_other(adder_warm());
}

CASE("LAUNCH-4.2", FORCED, "A launch does not wait for any other call, or for cleanup") {
    call_operations(ALL_OPERATIONS, nullptr); /* A launch may wait for what is set up once. */
    intruder *launching = launch_during_driver_calls(adder_warm());
    call_operations(ALL_OPERATIONS, nullptr);
    intruder_stop(launching);
}

CASE("LAUNCH-4.3", FORCED, "A launch does not wait for one that keeps the same buffer") {
    adder *shared = adder_warm();
    shared->buffer = new_buffer(CONFORM_DEVICE, sizeof(int));
    adder_launch(shared);
    expect_launches_pass_each_other(shared);
}

/* ---- LAUNCH-6 ---- */

static void launch_impossible(void *an_adder) {
    const adder *counter = an_adder;
    conform_work work = *ADDER_WORK(counter);
    work.config = IMPOSSIBLE_BLOCK;
    EXPECT(!TRY(enqueue, counter->stream, &work), "the launch with an impossible block fails",
           "it succeeded");
    EXPECT(*adapter->last_error(), "the failure has a message", "it has none");
}

CASE("LAUNCH-6.1", FORCED, "A launch that is returning does not get another thread's error") {
    adder *shared = adder_warm();
    overlap_at(KERNEL_LAUNCHES, PARK_ON_RETURN, GLANCE, ACTION(adder_launch, shared),
               ACTION(launch_impossible, shared));
    CONTROL(adder_expect(shared, 1));
}

static void fail_otherwise(void *) {
    conform_object *library, *found;
    if (!adapter->library_load) {
        EXPECT(!TRY(stream_create, 999, &found), "a stream on device 999 is an error",
               "it was made");
        return;
    }
    EXPECT(!TRY(library_load, "This is not PTX.", &library) ||
               !TRY(kernel_get, library, "nothing", "", &found),
           "text that is not PTX is an error", "it gave a kernel");
}

CASE("LAUNCH-6.2", FORCED, "A bad launch fails with its own message, and later calls do not") {
    adder *counter = adder_warm();
    if (adapter->stream_wait)
        CONTROL(DO(stream_wait, counter->stream));
    launch_impossible(counter);
    char *message = strdup(adapter->last_error());
    on_new_thread(fail_otherwise, nullptr);
    EXPECT(strcmp(message, adapter->last_error()) == 0,
           "a message survives another thread's failure", "\"%s\" became \"%s\"", message,
           adapter->last_error());
    free(message);
    on_new_thread(adder_launch, counter);
    adder_launch(counter);
    if (adapter->stream_wait)
        DO(stream_wait, counter->stream);
    adder_expect(counter, 2);
}
