/* EXIT-3: a forked child. */
#include <sys/wait.h>
#include <unistd.h>

#include "adder.h"
#include "attempt.h"
#include "case.h"
#include "owner.h"
#include "timed_exit.h"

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
    require_first_launch_works();
    fork_and_run(use_in_full);
}

static owner *inherited;
static conform_object *inherited_buffer;

static bool create_stream(void *) {
    conform_object *stream = nullptr;
    return TRY(stream_create, 0, &stream);
}

static bool launch_inherited(void *) {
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
    (void)launch_inherited(nullptr);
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
        DO(on_completion, replay_stream(), &probe_new(nullptr, nullptr)->payload,
           &(conform_object *){nullptr});
    AWAIT(&running->started, 1, "a host function runs");
    fork_and_run(exit_on_the_clock);
    open = 1;
}

static void first_use(void *) {
    new_stream();
}

static void create_after_fork(void) {
    expect_names_fork(create_stream);
}

CASE("EXIT-3.5", FORCED, "A child forked during another thread's first use gets the error too") {
    require_first_launch_works();
    observer_start();
    park *spot = park_next("cuDevicePrimaryCtxRetain cuStreamCreate*", PARK_ON_RETURN);
    task *first = task_start(first_use, nullptr);
    const observed_call *call = park_await(spot, PATIENCE);
    PREMISE(call, "a first use that the observer sees");
    if (call->host_locked)
        case_not_applicable("its first use holds the host lock, so no other thread can fork then");
    fork_and_run(create_after_fork);
    park_release(spot);
    task_join(first, "the first use returns");
}
