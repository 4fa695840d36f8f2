/* LAUNCH-9 and LAUNCH-10: where work goes, when the caller's stream is implied. */
#include "adder.h"
#include "case.h"
#include "overlap.h"
#include "raw_objects.h"

static void launch_unnamed(void *an_adder) {
    const adder *counter = an_adder;
    DO(enqueue_unnamed, ADDER_WORK(counter));
}

/* ---- LAUNCH-9 ---- */

static void expect_unnamed_runs(void *an_adder) {
    const adder *counter = an_adder;
    int before = tally_read(counter->count);
    launch_unnamed(an_adder);
    tally_await(counter->count, before + 1,
                "work with no stream stays off another thread's stream");
}

static adder *unnamed_adder(void) {
    NEED(enqueue_unnamed);
    adder *counter = adder_warm();
    CONTROL(expect_unnamed_runs(counter), on_new_thread(expect_unnamed_runs, counter));
    return counter;
}

/* Its stream holds back no work on the legacy stream. */
static adder *bystander(void) {
    adder *other = adder_warm();
    other->stream = adopted_stream();
    adder_launch(other);
    adder_expect(other, 1);
    return other;
}

CASE("LAUNCH-9.1", FORCED, "Work with no stream ignores the stream that another thread is using") {
    adder *counter = unnamed_adder(), *other = bystander();
    latch *gate = stream_stall(other->stream);
    variant("during another thread's launch");
    overlap(KERNEL_LAUNCHES, ACTION(adder_launch, other), ACTION(expect_unnamed_runs, counter));
    variant("after it");
    expect_unnamed_runs(counter);
    if (adapter->stream_select) {
        variant("while another thread has selected a stream");
        DO(stream_select, other->stream);
        on_new_thread(expect_unnamed_runs, counter);
    }
    latch_open(gate);
}

CASE("LAUNCH-9.2", FORCED, "Work with no stream stays out of another thread's capture") {
    adder *counter = unnamed_adder(), *other = bystander();
    conform_object *capture, *graph;
    DO(capture_begin, other->stream, &capture);
    adder_launch(other);
    on_new_thread(expect_unnamed_runs, counter);
    DO(capture_end, capture, &graph);
}

static void use_second_device(void *an_adder) {
    const adder *counter = an_adder;
    conform_object *stream;
    CUcontext context = nullptr;
    DO(stream_create, 1, &stream);
    CU(cuDevicePrimaryCtxRetain(&context, 1));
    raw_check("cuCtxPushCurrent", BARE(cuCtxPushCurrent(context)));
    (void)TRY(enqueue_unnamed, ADDER_WORK(counter)); /* A kernel may be tied to one device. */
}

/* Whether work with no stream waits behind a kernel on device 0's legacy stream. */
static bool goes_to_first_device(adder *counter) {
    int before = tally_read(counter->count);
    latch *gate = raw_stall(CU_STREAM_LEGACY);
    launch_unnamed(counter);
    bool overtook = reaches((atomic_int *)counter->count, before + 1, GLANCE);
    latch_open(gate);
    tally_await(counter->count, before + 1, "the launch runs");
    return !overtook;
}

CASE("LAUNCH-9.3", MODEL_ONLY, "Work with no stream ignores another thread's device") {
    adder *counter = unnamed_adder();
    if (!goes_to_first_device(counter))
        case_not_applicable("work with no stream is not ordered with the legacy stream");
    on_new_thread(use_second_device, adder_new());
    EXPECT(goes_to_first_device(counter), "work stays on its thread's device", "it ran elsewhere");
}

/* ---- LAUNCH-10 ---- */

constexpr int PRODUCED = 9;

#define RUNS_AFTER "work runs after what its caller has enqueued in another library, or is refused"

static void order_before(void *stream, void *consumer) {
    CUevent event;
    CU(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    CU(cuEventRecord(event, stream));
    CU(cuStreamWaitEvent(consumer, event, 0));
}

typedef struct release_plan {
    latch *gate;
    atomic_int returned;
} release_plan;

/* A launch may wait for the other library's work on the host, so this cannot wait for it. */
static void open_later(void *data) {
    release_plan *plan = data;
    if (reaches(&plan->returned, 1, PATIENCE / 4))
        reaches(&plan->returned, 2, 2 * GLANCE); /* Work that is not ordered runs meanwhile. */
    latch_open(plan->gate);
}

/* A NULL stream is none. */
static bool is_accepted(conform_object *stream, const conform_work *work) {
    return stream ? TRY(enqueue, stream, work) : TRY(enqueue_unnamed, work);
}

/* `work` adds 1 to the word. The producer's stream stores to it first, but is held back. */
static void expect_runs_after(CUstream producer, int *word, conform_object *stream,
                              const conform_work *work) {
    release_plan plan = {.gate = raw_stall(producer)};
    CU(cuLaunchKernel(raw_kernel("store"), 1, 1, 1, 1, 1, 1, 0, producer,
                      (void *[]){&word, &(int){PRODUCED}}, nullptr));
    task *opener = task_start(open_later, &plan);
    bool accepted = is_accepted(stream, work);
    if (!accepted)
        case_note("refused: %s", adapter->last_error());
    plan.returned = 1;
    task_join(opener, "the held stream is released");
    CU(cuCtxSynchronize());
    int seen = 0;
    device_read(&seen, word, sizeof seen);
    EXPECT(seen == PRODUCED + accepted, RUNS_AFTER, "it ran first, and its result was overwritten");
}

CASE("LAUNCH-10.1", FORCED, "Work on an array waits for the stream that its producer names") {
    NEED(host_import);
    adder *counter = adder_warm();
    conform_array array = owned_array(nullptr);
    const conform_work *work = KERNEL_WORK(counter->kernel, ARG_ARRAY(array), ARG_I32(1));
    CONTROL(DO(enqueue, counter->stream, work), stream_finish(counter->stream));
    array.stream = plain_stream();
    array.order_before = order_before;
    expect_runs_after(array.stream, array.address, counter->stream, work);
}

static void expect_captured(CUstream current, conform_object *stream, const adder *counter) {
    int before = tally_read(counter->count);
    CUgraph graph = nullptr;
    CU(cuStreamBeginCapture(current, CU_STREAM_CAPTURE_MODE_RELAXED));
    if (!is_accepted(stream, ADDER_WORK(counter))) {
        case_note("refused: %s", adapter->last_error());
        return;
    }
    const char *expected = "work joins its caller's capture in another library, or is refused";
    CUresult ended = RAW(cuStreamEndCapture(current, &graph));
    if (ended != CUDA_SUCCESS) {
        case_note("the capture ended in error %d, so nothing was lost in silence", (int)ended);
        return;
    }
    CU(cuCtxSynchronize());
    EXPECT(tally_read(counter->count) == before, expected, "it ran at once");
    CU(cuGraphLaunch(raw_executable(graph), current));
    CU(cuStreamSynchronize(current));
    EXPECT(tally_read(counter->count) == before + 1, expected, "a replay did not run it");
}

/* The work has only an address, so no array tells the library about the framework. */
static void expect_follows_framework(bool names_stream) {
    CUstream current = plain_stream();
    DO(host_framework_select, current);
    adder *counter = adder_warm();
    conform_object *stream = names_stream ? counter->stream : nullptr;
    if (!is_accepted(stream, ADDER_WORK(counter)))
        case_note("refused: %s", adapter->last_error());
    CU(cuCtxSynchronize());
    variant("the framework's stream");
    expect_runs_after(current, counter->count, stream, ADDER_WORK(counter));
    variant("its capture");
    expect_captured(current, stream, counter);
}

CASE("LAUNCH-10.2", FORCED, "Work with no stream follows a framework's stream and capture") {
    NEED(enqueue_unnamed);
    expect_follows_framework(false);
}

CASE("LAUNCH-10.3", FORCED, "Work on a named stream follows a framework's stream and capture") {
    if (adapter->stream_select)
        case_not_applicable("its work goes to a current stream, and names none");
    expect_follows_framework(true);
}
