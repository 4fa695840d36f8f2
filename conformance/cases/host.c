/* HOST: the host language's lock. */
#include <stdio.h>
#include <time.h>

#include "adder.h"
#include "overlap.h"
#include "tour.h"

static void require_host(void) {
    NEED(host_locked);
    NEED(host_set_locked);
    adapter->host_set_locked(true);
    bool seen = adapter->host_locked();
    adapter->host_set_locked(false);
    PREMISE(seen && !adapter->host_locked(), "an adapter that sees the host lock");
}

/* Unlike reaches(), this keeps the host lock. */
static bool reaches_locked(const atomic_int *counter, double seconds) {
    double deadline = seconds_now() + seconds;
    while (!*counter && seconds_now() < deadline)
        nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
    return *counter;
}

/* ---- HOST-1 and HOST-2 ---- */

/* The spec's list, less the copies. */
#define WAITING_CALLS                                                                              \
    "cuMemFree cuMemFreeHost cuLibraryUnload cuModuleUnload cuStreamSynchronize "                  \
    "cuEventSynchronize cuCtxSynchronize cuLogsUnregisterCallback " KERNEL_LAUNCHES

static void forbid_lock(const observed_call *call, void *unused) {
    (void)unused;
    EXPECT(!call->host_locked || strstr(call->name, "Async"),
           "a call that can wait is entered without the host lock", "%s was entered with it",
           call->name);
}

/* From here on, none of `calls` may be entered with the lock. */
static void watch_lock(const char *calls) {
    require_host();
    observer_start();
    expect_launch_works();
    PREMISE(observer_count(KERNEL_LAUNCHES), "a launch that the observer sees");
    observer_watch(calls, forbid_lock, NULL);
}

static void watch_waiting_calls(void) {
    watch_lock(WAITING_CALLS " cuMemcpy*");
}

CASE("HOST-1.1", FORCED, "A launch, the first included, releases the host lock") {
    watch_lock(KERNEL_LAUNCHES);
    adder counter = *adder_from(own_library());
    adder_launch(&counter);
    adder_launch(&counter);
    adder_expect(&counter, 2);
}

/* An object of each kind whose release can wait. */
typedef struct possessions {
    conform_object *objects[4];
    size_t count;
} possessions;

static possessions *possessions_new(void) {
    static possessions self;
    if (adapter->library_load) {
        conform_object *library = own_library();
        adder counter = *adder_from(library);
        adder_launch(&counter);
        adder_expect(&counter, 1);
        self.objects[self.count++] = counter.kernel;
        self.objects[self.count++] = library;
    }
    NEED(buffer_create);
    for (conform_memory memory = CONFORM_DEVICE; memory <= CONFORM_PINNED; memory++)
        self.count += adapter->buffer_create(0, memory, 1, &self.objects[self.count]) == CONFORM_OK;
    return &self;
}

CASE("HOST-1.2", FORCED, "Closing and trimming release the host lock") {
    NEED(close);
    const possessions *owned = possessions_new();
    watch_waiting_calls();
    for (size_t i = 0; i < owned->count; i++)
        adapter->close(owned->objects[i]); /* Not every kind need have a close. */
    settle();
    if (adapter->trim)
        DO(trim);
}

CASE("HOST-1.3", FORCED, "Waits, and all other calls that can wait, release the host lock") {
    watch_waiting_calls();
    tour(TOUR_EVERYTHING & ~TOUR_DROPS, NULL);
}

static void drop_all(const possessions *owned) {
    for (size_t i = 0; i < owned->count; i++)
        adapter->drop(owned->objects[i]);
}

CASE("HOST-2.1", FORCED, "Dropped buffers and code are freed without the host lock") {
    const possessions *owned = possessions_new();
    watch_waiting_calls();
    drop_all(owned);
    settle();
}

static int drop_all_on_run(probe *self, const char *text) {
    (void)text;
    drop_all(self->data);
    return 0;
}

CASE("HOST-2.2", FORCED, "What a callback drops is freed without the host lock") {
    probe *callback = probe_new(drop_all_on_run, possessions_new());
    watch_waiting_calls();
    call_back(new_stream(), callback);
    AWAIT(&callback->runs, 1, "the callback runs");
    settle();
}

static void run_on_release(probe *self) {
    self->on_run(self, NULL);
}

/* Has the implementation run `body` as a finalizer, and waits for it. */
static void finalize(int (*body)(probe *self, const char *text), void *data) {
    probe *owner = probe_new(body, data);
    owner->on_release = run_on_release;
    adapter->drop(owned_buffer(owner));
    expect_released(owner, "after its buffer is dropped");
}

CASE("HOST-2.3", FORCED, "What a finalizer drops is freed without the host lock") {
    possessions *owned = possessions_new();
    watch_waiting_calls();
    finalize(drop_all_on_run, owned);
    settle();
}

/* Whether a callback may make these calls is for other rules to say. */
static int launch_and_wait(probe *self, const char *text) {
    (void)text;
    const adder *counter = self->data;
    if (TRY(enqueue, counter->stream, ADDER_WORK(counter)) && adapter->stream_wait)
        (void)TRY(stream_wait, counter->stream);
    return 0;
}

static probe *complete(conform_object *stream, int (*body)(probe *self, const char *text),
                       void *data) {
    probe *callback = probe_new(body, data);
    conform_object *completion;
    DO(on_completion, stream, &callback->payload, &completion);
    return callback;
}

CASE("HOST-2.4", FORCED, "A completion callback launches and waits without the host lock") {
    adder *counter = adder_warm();
    watch_waiting_calls();
    AWAIT(&complete(new_stream(), launch_and_wait, counter)->runs, 1, "the callback returns");
}

/* ---- HOST-3 ---- */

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
        TRY(on_completion, counter->stream, &probe_new(NULL, NULL)->payload, &made))
        adapter->drop(made);
    if (adapter->set_error_hook)
        (void)TRY(set_error_hook, &probe_new(NULL, NULL)->payload);
}

static int reenter_on_run(probe *self, const char *text) {
    (void)text;
    reenter(self->data);
    return 0;
}

CASE("HOST-3.1", FORCED, "A completion callback calls the library") {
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

#define BUSY_TOUR (TOUR_MEMORY | TOUR_CALLBACKS | TOUR_GRAPHS | TOUR_DROPS)

static void tour_locked(void *parts) {
    adapter->host_set_locked(true);
    tour(*(unsigned *)parts, NULL);
    adapter->host_set_locked(false);
}

static _Thread_local bool leading;

/* Picks the leading thread's first call of each name. */
static bool is_new_call(const observed_call *call) {
    static char seen[4096];
    if (!leading || call_matches(call->name, seen))
        return false;
    size_t used = strlen(seen);
    return snprintf(seen + used, sizeof seen - used, "%s ", call->name) > 0;
}

static void lead_tour(void *parts) {
    leading = true;
    tour_locked(parts);
}

/* One thread is in the driver, perhaps under a library lock. The other takes the host lock and
 * asks for the same things, so the first must not want the host lock back too soon. */
CASE("HOST-3.4", FORCED, "A thread with the host lock calls while another is in the driver") {
    require_host();
    unsigned parts = BUSY_TOUR;
    tour(parts, NULL);
    intruder *second = intruder_start((intrusion){ACTION(tour_locked, &parts), is_new_call, NULL});
    task_join(task_start(lead_tour, &parts), "a call that must retake the host lock returns");
    intruder_stop(second);
}

static conform_object *side_stream;

/* Leaves a completion callback and a finalizer waiting for this thread's host lock. Nothing shows
 * when they have begun to wait, so they are given a moment. */
static void summon_waiters(const char *operation) {
    (void)operation;
    static const atomic_int never;
    conform_object *buffer = adapter->buffer_adopt ? owned_buffer(probe_new(NULL, NULL)) : NULL;
    latch *gate = stream_stall(side_stream);
    if (adapter->on_completion)
        complete(side_stream, NULL, NULL);
    latch_open(gate);
    if (buffer)
        adapter->drop(buffer);
    reaches_locked(&never, GLANCE / 10);
}

static void tour_past_waiters(void *unused) {
    (void)unused;
    adapter->host_set_locked(true);
    summon_waiters(NULL);
    tour(BUSY_TOUR & ~TOUR_DROPS, summon_waiters);
    adapter->host_set_locked(false);
}

CASE("HOST-3.5", STRESS, "A thread calls while a callback and a finalizer await its host lock") {
    require_host();
    PREMISE(adapter->on_completion || adapter->buffer_adopt, "completion callbacks or finalizers");
    side_stream = new_stream();
    tour(BUSY_TOUR & ~TOUR_DROPS, NULL);
    task_join(task_start(tour_past_waiters, NULL), "the holder of the host lock gets through");
}

/* ---- HOST-4 ---- */

static bool locked_on_entry;

static void expect_lock_as_found(const char *operation) {
    EXPECT(adapter->host_locked() == locked_on_entry, "the host lock is left as it was",
           "%s returned %s it", operation, locked_on_entry ? "without" : "with");
}

CASE("HOST-4.1", FORCED, "Each call, failed or not, returns with the host lock as it came") {
    require_host();
    tour(TOUR_EVERYTHING, expect_lock_as_found);
    locked_on_entry = true;
    adapter->host_set_locked(true);
    tour(TOUR_EVERYTHING, expect_lock_as_found);
    adapter->host_set_locked(false);
}

static void expect_ran_locked(const probe *callback) {
    AWAIT(&callback->runs, 1, "the callback runs");
    EXPECT(callback->run_locked, "host code runs with the host lock", "it ran without");
}

CASE("HOST-4.2", FORCED, "A host function runs with the host lock") {
    require_host();
    probe *callback = probe_new(NULL, NULL);
    DO(enqueue, new_stream(), HOST_WORK(callback));
    expect_ran_locked(callback);
}

CASE("HOST-4.3", FORCED, "A completion callback and the error hook run with the host lock") {
    require_host();
    conform_object *stream = new_stream();
    expect_ran_locked(complete(stream, NULL, NULL));
    const probe *hook = reports_catch();
    call_back(stream, probe_failing());
    expect_ran_locked(hook);
}

static probe *listen_to(conform_source source) {
    probe *callback = probe_new(NULL, NULL);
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
    probe *owner = probe_new(NULL, NULL);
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
    return NULL;
}

/* Stands in for another library that waits in the driver under the host lock. The wait is on a
 * thread that the host does not know, so that this one can give up and say why. */
static void expect_locked_wait_returns(action in_driver, const probe *callback) {
    static locked_wait wait;
    wait.in_driver = in_driver;
    pthread_t waiter;
    adapter->host_set_locked(true);
    if (pthread_create(&waiter, NULL, wait_in_driver, &wait))
        case_skip("no thread could be started");
    EXPECT(reaches_locked(&wait.returned, PATIENCE), "the driver does not wait for the host lock",
           "it is still waiting after %g s", PATIENCE);
    adapter->host_set_locked(false);
    pthread_join(waiter, NULL);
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
    require_host();
    conform_object *stream = new_stream();
    AWAIT(&complete(stream, NULL, NULL)->runs, 1, "a completion callback runs");
    held_stream held = {raw_stream(stream), latch_new()};
    latch_hold(held.gate, held.stream);
    const probe *callback = complete(stream, NULL, NULL);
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
