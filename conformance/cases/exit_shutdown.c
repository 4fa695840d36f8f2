/* EXIT-2: nothing enters the host once its shutdown has begun. */
#include <stdlib.h>
#include <unistd.h>

#include "callbacks.h"
#include "case.h"
#include "graphs.h"
#include "timed_exit.h"

/* A child that has made its checks ends with this. */
enum {
    CHECKED_STATUS = 43
};

/* What would enter host code waits behind a latch, which opens only once shutdown has begun. */
static struct {
    latch *gate;
    CUstream stream;
    bool log_event;
    atomic_bool begun;
} ambush;

static void forbid_late_release(probe *self) {
    (void)self;
    EXPECT(!ambush.begun || on_main_thread(), "no other thread enters host code after shutdown",
           "one ran a callback or a finalizer");
}

static int forbid_late_run(probe *self, const char *text) {
    (void)text;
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
    DO(enqueue, replay_stream(), HOST_WORK(forbidden(probe_new(NULL, NULL))));
    return gate;
}

static latch *lay_completion(void) {
    latch *gate = stream_stall(replay_stream());
    as_completion(replay_stream(), forbidden(probe_new(NULL, NULL)));
    return gate;
}

static latch *lay_destructor(void) {
    owner *subject = owner_new(OWNED_CALLBACK);
    forbidden(subject->life);
    conform_object *executable = executable_owning(subject, graph_owning(subject, NULL));
    return drop_keeping_in_flight(executable, subject->life);
}

static latch *lay_listener(void) {
    source_require(CONFORM_LOG);
    probe *events = forbidden(probe_new(NULL, NULL));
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
    nothing_enters(lay_completion, false);
}

CASE("EXIT-2.3", FORCED,
     "No graph's callback or finalizer enters the host once shutdown has begun") {
    nothing_enters(lay_destructor, false);
}

CASE("EXIT-2.4", FORCED, "No listener enters the host once shutdown has begun") {
    nothing_enters(lay_listener, false);
}

CASE("EXIT-2.5", FORCED, "A graph's late destructor is harmless after the host has gone") {
    nothing_enters(lay_destructor, true);
}
