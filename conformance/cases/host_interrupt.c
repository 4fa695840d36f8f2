/* HOST-7: an interrupt ends a wait. */
#include "adder.h"
#include "attempt.h"
#include "callbacks.h"
#include "case.h"

typedef struct main_wait {
    attempt trial;
    atomic_int begun;
} main_wait;

static void wait_here(void *data) {
    main_wait *self = data;
    self->begun = 1;
    attempt_make(&self->trial);
}

static void wait_on_main(void *a_wait) {
    main_call(wait_here, a_wait);
}

static void expect_wait_succeeds(bool (*wait)(void *stream), adder *counter) {
    main_wait plain = {.trial = {.call = wait, .data = counter->stream}};
    int before = tally_read(counter->count);
    main_call(adder_launch, counter);
    on_new_thread(wait_on_main, &plain);
    EXPECT(plain.trial.succeeded, "a wait that nothing interrupts succeeds", "%s",
           plain.trial.error);
    EXPECT(tally_read(counter->count) == before + 1, "a wait lasts until its work has run",
           "it returned first");
}

static void expect_interruptible(bool (*wait)(void *stream)) {
    NEED(host_interrupt);
    adder *counter = adder_warm();
    CONTROL(expect_wait_succeeds(wait, counter));
    latch *gate = stream_stall(counter->stream);
    main_wait held = {.trial = {.call = wait, .data = counter->stream}};
    task *waiter = task_start(wait_on_main, &held);
    PREMISE(reaches(&held.begun, 1, PATIENCE), "a main thread that answers");
    /* The glance lasts until that thread is asleep or spinning, and so inside the wait. */
    PREMISE(!reaches(&held.trial.done, 1, 2 * GLANCE), "a wait that lasts while its work is held");
    adapter->host_interrupt();
    EXPECT(reaches(&held.trial.done, 1, PATIENCE / 4), "an interrupt ends the wait",
           "it is still waiting after %g s", PATIENCE / 4);
    EXPECT(!held.trial.succeeded, "an interrupted wait is an error", "it succeeded");
    task_join(waiter, "the main thread goes on");
    latch_open(gate);
    variant("a launch and a wait afterwards");
    expect_wait_succeeds(wait, counter);
}

static bool try_stream_wait(void *stream) {
    return TRY(stream_wait, stream);
}

CASE("HOST-7.1", FORCED, "An interrupt ends a wait for a stream") {
    expect_interruptible(try_stream_wait);
}

static bool try_device_wait(void *) {
    return TRY(device_wait, 0);
}

CASE("HOST-7.2", FORCED, "An interrupt ends a wait for the device") {
    expect_interruptible(try_device_wait);
}

static bool try_wait_for_new_completion(void *stream) {
    return TRY(completion_wait, completion_new(stream, probe_new(nullptr, nullptr)));
}

CASE("HOST-7.3", FORCED, "An interrupt ends a wait for a completion") {
    NEED(completion_wait);
    expect_interruptible(try_wait_for_new_completion);
}
