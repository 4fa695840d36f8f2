/* EXIT-2 and EXIT-4: what is due enters the host before its shutdown, and nothing afterwards. */
#include <stdlib.h>
#include <unistd.h>

#include "callbacks.h"
#include "case.h"
#include "graphs.h"
#include "timed_exit.h"

/* A child that has made its checks ends with this. */
constexpr int CHECKED_STATUS = 43;

/* What would enter host code waits behind a latch, which opens only once shutdown has begun. */
static struct {
    latch *gate;
    CUstream stream;
    bool log_event;
    atomic_bool begun;
} ambush;

static void forbid_late_release(probe *) {
    EXPECT(!ambush.begun || on_main_thread(), "no other thread enters host code after shutdown",
           "one ran a callback or a finalizer");
}

static int forbid_late_run(probe *self, const char *) {
    forbid_late_release(self);
    return 0;
}

static probe *forbidden(probe *subject) {
    subject->on_run = forbid_late_run;
    subject->on_release = forbid_late_release;
    return subject;
}

static void count_run(void *counter) {
    ++*(atomic_int *)counter;
}

/* It ends the process itself, since the rest of the exit is EXIT-1's matter. */
static void spring_ambush(void) {
    static atomic_int sentinel;
    alarm(0);
    ambush.begun = true;
    if (ambush.log_event)
        source_fire(CONFORM_LOG);
    CU(cuLaunchHostFunc(ambush.stream, count_run, &sentinel));
    latch_open(ambush.gate);
    AWAIT(&sentinel, 1, "the driver's thread is neither killed nor hung by the host");
    reaches(&sentinel, 2, 2 * GLANCE); /* For the library's own threads. */
    _exit(CHECKED_STATUS);
}

static latch *lay_host_function(void) {
    latch *gate = stream_stall(replay_stream());
    DO(enqueue, replay_stream(), HOST_WORK(forbidden(probe_new(nullptr, nullptr))));
    return gate;
}

static latch *lay_completion(void) {
    latch *gate = stream_stall(replay_stream());
    as_completion(replay_stream(), forbidden(probe_new(nullptr, nullptr)));
    return gate;
}

static latch *lay_destructor(void) {
    owner *subject = owner_new(OWNED_CALLBACK);
    forbidden(subject->life);
    conform_object *executable = executable_owning(subject, graph_owning(subject, nullptr));
    return drop_keeping_in_flight(executable, subject->life);
}

static latch *lay_listener(void) {
    source_require(CONFORM_LOG);
    probe *events = forbidden(probe_new(nullptr, nullptr));
    listener_new(CONFORM_LOG, events);
    source_fire(CONFORM_LOG);
    AWAIT(&events->runs, 1, "a listener hears an event");
    ambush.log_event = true;
    return stream_stall(replay_stream());
}

static void nothing_enters(latch *(*lay)(void), bool host_gone) {
    NEED(host_shutdown);
    NEED(host_at_shutdown);
    if (in_child()) {
        ambush.stream = raw_stream(replay_stream());
        ambush.gate = lay();
        /* Coming after the driver's set-up, this handler runs before the driver's own. */
        if (host_gone)
            atexit(spring_ambush);
        else
            adapter->host_at_shutdown(spring_ambush);
        exit_on_the_clock();
    }
    int status = child_run(3 * PATIENCE);
    PREMISE(!timed_out(status), "a shutdown that does not wait for the GPU (EXIT-1)");
    expect_exit(status, CHECKED_STATUS);
}

CASE("EXIT-2.1", FORCED, "No host function enters the host once shutdown has begun") {
    nothing_enters(lay_host_function, false);
}

CASE("EXIT-2.2", FORCED, "No completion callback enters the host once shutdown has begun") {
    NEED(on_completion);
    nothing_enters(lay_completion, false);
}

CASE("EXIT-2.3", FORCED,
     "No graph's callback or finalizer enters the host once shutdown has begun") {
    nothing_enters(lay_destructor, false);
}

CASE("EXIT-2.4", FORCED, "No listener enters the host once shutdown has begun") {
    NEED(listen);
    nothing_enters(lay_listener, false);
}

CASE("EXIT-2.5", FORCED, "A graph's late destructor is harmless after the host has gone") {
    nothing_enters(lay_destructor, true);
}

/* ---- EXIT-4 ---- */

constexpr int DUE = 200;

static atomic_int exiting, completions_run;

/* The first lasts into the exit, so that the others are still queued when it begins. */
static int count_completion(probe *self, const char *text) {
    (void)self, (void)text;
    if (!completions_run && reaches(&exiting, 1, PATIENCE))
        reaches(&exiting, 2, GLANCE / 2);
    completions_run++;
    return 0;
}

static void expect_completions_ran(void) {
    int seen = completions_run;
    EXPECT(seen == DUE, "completion callbacks that are due run before shutdown begins",
           "%d of %d did", seen, DUE);
    _exit(CHECKED_STATUS);
}

CASE("EXIT-4.1", FORCED, "Completion callbacks whose work has finished run before shutdown") {
    NEED(on_completion);
    NEED(host_shutdown);
    NEED(host_at_shutdown);
    if (in_child()) {
        conform_object *stream = new_stream();
        CONTROL(AWAIT(&complete(stream, nullptr, nullptr)->runs, 1, "a completion callback runs"));
        for (int i = 0; i < DUE; i++)
            as_completion(stream, probe_new(count_completion, nullptr));
        stream_finish(stream);
        adapter->host_at_shutdown(expect_completions_ran);
        exiting = 1;
        exit_on_the_clock();
    }
    int status = child_run(3 * PATIENCE);
    PREMISE(WIFEXITED(status) && WEXITSTATUS(status) == CHECKED_STATUS,
            "a shutdown that is prompt and does not crash (EXIT-1)");
}
