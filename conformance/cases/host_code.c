/* HOST-4 and HOST-6: host code runs with the host lock, and the driver never waits for that. */
#include "all_operations.h"
#include "callbacks.h"
#include "case.h"
#include "host_lock.h"
#include "overlap.h"

/* ---- HOST-4 ---- */

static bool locked_on_entry;

static void expect_lock_as_found(const char *operation) {
    EXPECT(adapter->host_locked() == locked_on_entry, "the host lock is left as it was",
           "%s returned %s it", operation, locked_on_entry ? "without" : "with");
}

CASE("HOST-4.1", FORCED, "Each call, failed or not, returns with the host lock as it came") {
    require_host();
    call_operations(ALL_OPERATIONS, expect_lock_as_found);
    locked_on_entry = true;
    adapter->host_set_locked(true);
    call_operations(ALL_OPERATIONS, expect_lock_as_found);
    adapter->host_set_locked(false);
}

static void expect_ran_locked(const probe *callback) {
    AWAIT(&callback->runs, 1, "the callback runs");
    EXPECT(callback->run_locked, "host code runs with the host lock", "it ran without");
}

CASE("HOST-4.2", FORCED, "A host function runs with the host lock") {
    require_host();
    probe *callback = probe_new(nullptr, nullptr);
    DO(enqueue, new_stream(), HOST_WORK(callback));
    expect_ran_locked(callback);
}

CASE("HOST-4.3", FORCED, "A completion callback and the error hook run with the host lock") {
    NEED(on_completion);
    require_host();
    conform_object *stream = new_stream();
    expect_ran_locked(complete(stream, nullptr, nullptr));
    const probe *hook = reports_catch();
    call_back(stream, probe_failing());
    expect_ran_locked(hook);
}

static probe *listen_to(conform_source source) {
    probe *callback = probe_new(nullptr, nullptr);
    source_require(source);
    listener_new(source, callback);
    return callback;
}

CASE("HOST-4.4", FORCED, "A listener runs with the host lock") {
    require_host();
    const probe *listener = listen_to(CONFORM_LOG);
    source_fire(CONFORM_LOG);
    expect_ran_locked(listener);
}

CASE("HOST-4.5", FORCED, "A finalizer runs with the host lock") {
    require_host();
    probe *owner = probe_new(nullptr, nullptr);
    adapter->drop(owned_buffer(owner));
    expect_released(owner, "after its buffer is dropped");
    EXPECT(owner->release_locked, "host code runs with the host lock", "it ran without");
}

/* ---- HOST-6 ---- */

typedef struct locked_wait {
    action in_driver;
    atomic_int returned;
} locked_wait;

static void *wait_in_driver(void *data) {
    locked_wait *self = data;
    self->in_driver.body(self->in_driver.data);
    self->returned = 1;
    return nullptr;
}

/* Stands in for another library that waits in the driver under the host lock. The wait is on a
 * thread that the host does not know, so that this one can give up and say why. */
static void expect_locked_wait_returns(action in_driver, const probe *callback) {
    static locked_wait wait;
    wait.in_driver = in_driver;
    pthread_t waiter;
    adapter->host_set_locked(true);
    if (pthread_create(&waiter, nullptr, wait_in_driver, &wait))
        case_skip("no thread could be started");
    EXPECT(reaches_locked(&wait.returned, PATIENCE), "the driver does not wait for the host lock",
           "it is still waiting after %g s", PATIENCE);
    adapter->host_set_locked(false);
    pthread_join(waiter, nullptr);
    AWAIT(&callback->runs, 1, "the callback runs once the host lock is free");
}

typedef struct held_stream {
    CUstream stream;
    latch *gate;
} held_stream;

static void open_and_synchronize(void *data) {
    const held_stream *held = data;
    latch_open(held->gate);
    CU(cuStreamSynchronize(held->stream));
}

CASE("HOST-6.1", FORCED, "A stream with a completion callback finishes under the host lock") {
    NEED(on_completion);
    require_host();
    conform_object *stream = new_stream();
    AWAIT(&complete(stream, nullptr, nullptr)->runs, 1, "a completion callback runs");
    held_stream held = {raw_stream(stream), latch_new()};
    latch_hold(held.gate, held.stream);
    const probe *callback = complete(stream, nullptr, nullptr);
    expect_locked_wait_returns(ACTION(open_and_synchronize, &held), callback);
}

static void fire(void *source) {
    source_fire(*(conform_source *)source);
}

static void expect_event_passes(conform_source source) {
    require_host();
    expect_locked_wait_returns(ACTION(fire, &source), listen_to(source));
}

CASE("HOST-6.2", FORCED, "A driver call that logs returns while the host lock is taken") {
    expect_event_passes(CONFORM_LOG);
}

CASE("HOST-6.3", MODEL_ONLY, "A device's notification returns while the host lock is taken") {
    expect_event_passes(CONFORM_NOTIFICATIONS);
}
