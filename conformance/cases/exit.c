/* EXIT: the end of a process, and fork. */
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "owner.h"

enum {
    OWN_STATUS = 42,
    CHECKED_STATUS = 43
};

/* The alarm times the exit alone, without the process's start-up. */
static _Noreturn void exit_on_the_clock(void) {
    alarm((unsigned)PATIENCE);
    exit_normally(OWN_STATUS);
}

static bool timed_out(int status) {
    return status == -1 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM);
}

static void expect_exit(int status, int wanted) {
    const char *expected = "a prompt exit, with the process's own status";
    EXPECT(!timed_out(status), expected, "still running after %g s", PATIENCE);
    EXPECT(!WIFSIGNALED(status), expected, "%s", strsignal(WTERMSIG(status)));
    EXPECT(WEXITSTATUS(status) == wanted, expected, "status %d", WEXITSTATUS(status));
}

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
        adapter->instantiate ? executable_of(graph_given(owner_new(OWNED_NOTHING))) : NULL;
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
static int linger(probe *self, const char *text) {
    (void)text;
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
        adapter->graph_add ? executable_of(graph_given(owner_new(OWNED_CALLBACK))) : NULL;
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
    conform_object *completion = NULL;
    DO(on_completion, new_stream(), &stuck->payload, &completion);
    if (adapter->completion_wait)
        task_start(wait_for_completion, completion);
    AWAIT(&stuck->started, 1, "a completion callback runs");
}

CASE("EXIT-1.4", FORCED, "Exit during a completion callback that never returns, and its waiter") {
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
        conform_object *buffer = NULL;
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
        AWAIT(&jobs[i].rounds, 2 + (int)random_below(8), "a daemon thread makes progress");
}

CASE("EXIT-1.5", STRESS, "Exit while daemon threads allocate, launch, wait and drop") {
    exits_promptly(leave_daemons);
}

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
    conform_object *completion = NULL;
    latch *gate = stream_stall(replay_stream());
    DO(on_completion, replay_stream(), &forbidden(probe_new(NULL, NULL))->payload, &completion);
    adapter->drop(completion);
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

typedef struct forked {
    void (*body)(void); /* Runs on the child's main thread, its only one. */
    pid_t id;
    int status;
} forked;

static void fork_here(void *data) {
    forked *child = data;
    child->id = adapter->host_fork ? adapter->host_fork() : fork();
    if (child->id != 0)
        return;
    alarm((unsigned)PATIENCE);
    child->body();
    _exit(OWN_STATUS);
}

static void fork_and_run(void (*body)(void)) {
    forked child = {.body = body};
    main_call(fork_here, &child);
    if (child.id < 0)
        case_skip("fork() failed");
    while (waitpid(child.id, &child.status, 0) != child.id)
        continue;
    expect_exit(child.status, OWN_STATUS);
}

/* ThreadSanitizer stops at a new thread on the stack of one that the fork left behind. */
static void outgrow_inherited_stacks(void) {
    pthread_attr_t defaults;
    size_t bytes = 0;
    pthread_getattr_default_np(&defaults);
    pthread_attr_getstacksize(&defaults, &bytes);
    pthread_attr_setstacksize(&defaults, 2 * bytes);
    pthread_setattr_default_np(&defaults);
}

static void use_in_full(void) {
    outgrow_inherited_stacks();
    conform_object *stream = new_stream();
    int *tally = tally_new();
    DO(enqueue, stream, KERNEL_WORK(kernel("add"), ARG_ADDRESS(tally), ARG_I32(1)));
    tally_await(tally, 1, "the child's kernel runs");
}

CASE("EXIT-3.1", FORCED, "A child forked before first use can launch") {
    fork_and_run(use_in_full);
}

static owner *inherited;
static conform_object *inherited_buffer;

static bool create_stream(void *unused) {
    (void)unused;
    conform_object *stream = NULL;
    return TRY(stream_create, 0, &stream);
}

static bool launch_inherited(void *unused) {
    (void)unused;
    return TRY(enqueue, replay_stream(), &inherited->work);
}

static void expect_names_fork(bool (*call)(void *unused)) {
    attempt in_fork = {.call = call};
    attempt_make(&in_fork);
    expect_attempt_refused(&in_fork, "fork");
}

static void use_after_fork(void) {
    expect_names_fork(launch_inherited);
    expect_names_fork(create_stream);
}

CASE("EXIT-3.2", FORCED, "A child forked after first use gets an error that names the fork") {
    inherited = owner_new(OWNED_NOTHING);
    fork_and_run(use_after_fork);
}

static void forbid_call_in_fork(const observed_call *call, void *parent) {
    EXPECT(getpid() == *(pid_t *)parent, "no driver call in the child", "%s", call->name);
}

static void use_and_drop_after_fork(void) {
    (void)launch_inherited(NULL);
    adapter->drop(inherited->work.object);
    adapter->drop(inherited_buffer);
    adapter->drop(replay_stream());
    settle();
}

CASE("EXIT-3.3", FORCED, "Such a child makes no driver call, not even when it drops objects") {
    static pid_t parent;
    parent = getpid();
    observer_start();
    inherited = owner_new(OWNED_NOTHING);
    inherited_buffer = new_buffer(CONFORM_DEVICE, sizeof(int));
    observer_watch("cu*", forbid_call_in_fork, &parent);
    fork_and_run(use_and_drop_after_fork);
}

CASE("EXIT-3.4", FORCED, "Such a child exits without waiting for its parent's callbacks") {
    static atomic_int open;
    probe *running = probe_gated(&open);
    DO(enqueue, replay_stream(), HOST_WORK(running));
    if (adapter->on_completion)
        DO(on_completion, replay_stream(), &probe_new(NULL, NULL)->payload,
           &(conform_object *){NULL});
    AWAIT(&running->started, 1, "a host function runs");
    fork_and_run(exit_on_the_clock);
    open = 1;
}

static void first_use(void *unused) {
    (void)unused;
    new_stream();
}

static void create_after_fork(void) {
    expect_names_fork(create_stream);
}

CASE("EXIT-3.5", FORCED, "A child forked during another thread's first use gets the error too") {
    observer_start();
    park *spot = park_next("cuDevicePrimaryCtxRetain cuStreamCreate*", PARK_ON_RETURN);
    task *first = task_start(first_use, NULL);
    const observed_call *call = park_await(spot, PATIENCE);
    PREMISE(call && !call->host_locked, "a first use that lets other threads run");
    fork_and_run(create_after_fork);
    park_release(spot);
    task_join(first, "the first use returns");
}
