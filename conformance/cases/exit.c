/* EXIT-1: a process ends promptly, whatever is under way. */
#include <math.h>

#include "callbacks.h"
#include "case.h"
#include "graphs.h"
#include "timed_exit.h"

static void exits_promptly(void (*set_scene)(void)) {
    if (in_child()) {
        set_scene();
        exit_on_the_clock();
    }
    expect_exit(child_run(3 * PATIENCE), OWN_STATUS);
}

static void leave_work(void) {
    owner *launch = owner_new(OWNED_NOTHING);
    conform_object *buffer = new_buffer(CONFORM_DEVICE, sizeof(int));
    new_buffer(CONFORM_PINNED, sizeof(int));
    conform_object *executable =
        adapter->instantiate ? executable_of(graph_given(owner_new(OWNED_NOTHING))) : nullptr;
    stream_stall(replay_stream());
    launch->args[0] = ARG_BUFFER(buffer);
    DO(enqueue, replay_stream(), &launch->work);
    if (executable)
        DO(enqueue, replay_stream(), GRAPH_WORK(executable));
}

CASE("EXIT-1.1", FORCED, "Exit while a kernel runs, with a launch and a graph behind it") {
    exits_promptly(leave_work);
}

/* Lasts for `*data` seconds, without the host lock. */
static int linger(probe *self, const char *) {
    reaches(&self->runs, 1, *(double *)self->data);
    return 0;
}

/* What a program keeps in global variables, which the host drops as it shuts down. */
static conform_object *globals[3];

static void drop_globals(void) {
    for (size_t i = 0; i < sizeof globals / sizeof *globals; i++)
        adapter->drop(globals[i]);
}

static conform_object *stream_among_globals(void) {
    conform_object *stream = globals[0] = new_stream();
    conform_object *store = globals[1] = kernel("store");
    conform_object *buffer = globals[2] = new_buffer(CONFORM_DEVICE, sizeof(int));
    DO(enqueue, stream, KERNEL_WORK(store, ARG_BUFFER(buffer), ARG_I32(1)));
    if (adapter->host_at_shutdown)
        adapter->host_at_shutdown(drop_globals);
    return stream;
}

static void leave_host_functions(void) {
    static double seconds = GLANCE;
    conform_object *stream = stream_among_globals();
    probe *first = probe_new(linger, &seconds);
    conform_object *executable =
        adapter->graph_add ? executable_of(graph_given(owner_new(OWNED_CALLBACK))) : nullptr;
    DO(enqueue, stream, HOST_WORK(first));
    for (int i = 1; i < 200; i++)
        DO(enqueue, stream, HOST_WORK(probe_new(linger, &seconds)));
    if (executable)
        DO(enqueue, stream, GRAPH_WORK(executable));
    AWAIT(&first->started, 1, "a host function runs");
}

CASE("EXIT-1.2", FORCED, "Exit with 200 host functions queued, and a graph's behind them") {
    exits_promptly(leave_host_functions);
}

static double forever = INFINITY;

static void leave_stuck_host_function(void) {
    probe *stuck = probe_new(linger, &forever);
    DO(enqueue, new_stream(), HOST_WORK(stuck));
    AWAIT(&stuck->started, 1, "a host function runs");
}

CASE("EXIT-1.3", FORCED, "Exit during a host function that never returns") {
    exits_promptly(leave_stuck_host_function);
}

/* Daemon threads ignore results: at shutdown, any of their calls may fail. */
static void wait_for_completion(void *completion) {
    (void)adapter->completion_wait(completion);
}

static void leave_stuck_completion(void) {
    probe *stuck = probe_new(linger, &forever);
    conform_object *completion = completion_new(new_stream(), stuck);
    if (adapter->completion_wait)
        task_start(wait_for_completion, completion);
    AWAIT(&stuck->started, 1, "a completion callback runs");
}

CASE("EXIT-1.4", FORCED, "Exit during a completion callback that never returns, and its waiter") {
    NEED(on_completion);
    exits_promptly(leave_stuck_completion);
}

typedef struct daemon_job {
    conform_object *stream;
    const conform_work *work;
    atomic_int rounds;
} daemon_job;

static void work_for_ever(void *data) {
    daemon_job *job = data;
    for (;; job->rounds++) {
        conform_object *buffer = nullptr;
        if (adapter->buffer_create(0, CONFORM_DEVICE, TRACKED_BYTES, &buffer) == CONFORM_OK)
            adapter->drop(buffer);
        (void)adapter->enqueue(job->stream, job->work);
        (void)adapter->stream_wait(job->stream);
    }
}

static void leave_daemons(void) {
    static daemon_job jobs[3];
    NEED(buffer_create);
    NEED(stream_wait);
    const conform_work *work = &owner_new(OWNED_NOTHING)->work;
    for (int i = 0; i < 3; i++) {
        jobs[i].stream = new_stream();
        jobs[i].work = work;
        task_start(work_for_ever, &jobs[i]);
    }
    for (int i = 0; i < 3; i++)
        PREMISE(reaches(&jobs[i].rounds, 2 + (int)random_below(8), PATIENCE),
                "threads that make progress side by side (HOST-3)");
}

CASE("EXIT-1.5", STRESS, "Exit while daemon threads allocate, launch, wait and drop") {
    exits_promptly(leave_daemons);
}
