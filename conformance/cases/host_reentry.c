/* HOST-3: the library's own locks never deadlock with host code or the host lock. */
#include <stdio.h>

#include "adder.h"
#include "all_operations.h"
#include "callbacks.h"
#include "case.h"
#include "host_lock.h"
#include "overlap.h"

/* Calls that might need the lock under which a careless library runs user code. */
static void reenter(void *an_adder) {
    const adder *counter = an_adder;
    conform_object *made;
    (void)TRY(enqueue, counter->stream, ADDER_WORK(counter));
    if (TRY(stream_create, 0, &made))
        adapter->drop(made);
    if (adapter->buffer_create && TRY(buffer_create, 0, CONFORM_DEVICE, 1, &made))
        adapter->drop(made);
    if (adapter->on_completion &&
        TRY(on_completion, counter->stream, &probe_new(nullptr, nullptr)->payload, &made))
        adapter->drop(made);
    if (adapter->set_error_hook)
        (void)TRY(set_error_hook, &probe_new(nullptr, nullptr)->payload);
}

static int reenter_on_run(probe *self, const char *) {
    reenter(self->data);
    return 0;
}

CASE("HOST-3.1", FORCED, "A completion callback calls the library") {
    NEED(on_completion);
    adder *counter = adder_warm();
    AWAIT(&complete(counter->stream, reenter_on_run, counter)->runs, 1,
          "a callback that calls the library returns");
}

static void finalize_with_reentry(void *counter) {
    finalize(reenter_on_run, counter);
}

CASE("HOST-3.2", FORCED, "A finalizer calls the library") {
    task_join(task_start(finalize_with_reentry, adder_warm()),
              "a finalizer that calls the library returns");
}

CASE("HOST-3.3", FORCED, "The error hook calls the library, and replaces itself") {
    probe *hook = probe_new(reenter_on_run, adder_warm());
    DO(set_error_hook, &hook->payload);
    call_back(new_stream(), probe_failing());
    PREMISE(reaches(&hook->started, 1, PATIENCE), "a failure that reaches the hook (CALL-6)");
    AWAIT(&hook->runs, 1, "a hook that calls the library returns");
}

#define BUSY_OPERATIONS (WITH_MEMORY | WITH_CALLBACKS | WITH_GRAPHS | WITH_DROPS)

static void call_locked(void *parts) {
    adapter->host_set_locked(true);
    call_operations(*(unsigned *)parts, nullptr);
    adapter->host_set_locked(false);
}

static thread_local bool leading;

/* Picks the leading thread's first call of each name. */
static bool is_new_call(const observed_call *call) {
    static char seen[4096];
    if (!leading || is_listed(call->name, seen))
        return false;
    size_t used = strlen(seen);
    return snprintf(seen + used, sizeof seen - used, "%s ", call->name) > 0;
}

static void call_as_leader(void *parts) {
    leading = true;
    call_locked(parts);
}

/* One thread is in the driver, perhaps under a library lock. The other takes the host lock and
 * asks for the same things, so the first must not want the host lock back too soon. */
CASE("HOST-3.4", FORCED, "A thread with the host lock calls while another is in the driver") {
    require_host();
    unsigned parts = BUSY_OPERATIONS;
    call_operations(parts, nullptr);
    intruder *second =
        intruder_start((intrusion){ACTION(call_locked, &parts), is_new_call, nullptr});
    task_join(task_start(call_as_leader, &parts), "a call that must retake the host lock returns");
    intruder_stop(second);
}

static conform_object *side_stream;

/* Leaves a completion callback and a finalizer waiting for this thread's host lock. Nothing shows
 * when they have begun to wait, so they are given a moment. */
static void summon_waiters(const char *) {
    static const atomic_int never;
    conform_object *buffer =
        adapter->buffer_adopt ? owned_buffer(probe_new(nullptr, nullptr)) : nullptr;
    latch *gate = stream_stall(side_stream);
    if (adapter->on_completion)
        complete(side_stream, nullptr, nullptr);
    latch_open(gate);
    if (buffer)
        adapter->drop(buffer);
    reaches_locked(&never, GLANCE / 10);
}

static void call_past_waiters(void *) {
    adapter->host_set_locked(true);
    summon_waiters(nullptr);
    call_operations(BUSY_OPERATIONS & ~WITH_DROPS, summon_waiters);
    adapter->host_set_locked(false);
}

CASE("HOST-3.5", STRESS, "A thread calls while a callback and a finalizer await its host lock") {
    require_host();
    if (!adapter->buffer_adopt)
        NEED(on_completion);
    side_stream = new_stream();
    call_operations(BUSY_OPERATIONS & ~WITH_DROPS, nullptr);
    task_join(task_start(call_past_waiters, nullptr), "the holder of the host lock gets through");
}
