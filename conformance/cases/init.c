/* INIT-1 to INIT-5: first use and missing features. Until the first use, these cases call no
 * fixture, since fixtures set the driver up. */
#include <stdlib.h>

#include "adder.h"
#include "case.h"
#include "overlap.h"

#define CONTEXT_SET_UP "cuDevicePrimaryCtxRetain cuCtxCreate"

constexpr int THREADS = 8;

static void first_use(void *) {
    conform_object *stream;
    DO(stream_create, 0, &stream);
}

/* For the rules that leave the outcome to INIT-1. */
static void try_first_use(void *) {
    conform_object *stream;
    (void)TRY(stream_create, 0, &stream);
}

static void first_use_and_launch(void *unused) {
    first_use(unused);
    expect_launch_works();
}

/* ---- INIT-1 ---- */

static void overlap_first_uses(const char *calls) {
    require_first_launch_works();
    overlap(calls, ACTION(first_use, nullptr), ACTION(first_use_and_launch, nullptr));
}

CASE("INIT-1.1", FORCED, "A thread arrives as another begins to look up the driver") {
    overlap_first_uses("cu*");
}

CASE("INIT-1.2", FORCED, "A thread arrives as another initializes the driver") {
    overlap_first_uses("cuInit cuDevice*");
}

CASE("INIT-1.3", FORCED, "A thread arrives as another sets up the device") {
    overlap_first_uses(CONTEXT_SET_UP);
}

static void race_first_use(int, void *data) {
    first_use_and_launch(data);
}

CASE("INIT-1.4", STRESS, "Many threads make their first calls together") {
    require_first_launch_works();
    race(THREADS, race_first_use, nullptr);
}

/* ---- INIT-2 ---- */

static int count_lone_initializations(void) {
    observer_start();
    first_use(nullptr);
    return (int)observer_count("cuInit");
}

static void expect_initializations(int alone, const char *which) {
    int seen = (int)observer_count("cuInit");
    EXPECT(seen <= alone, "cuInit is called no more often than for one first use",
           "%d more calls with %s thread", seen - alone, which);
}

CASE("INIT-2.1", FORCED, "Neither an overlapping nor a later thread initializes again") {
    int alone = control_in_child(count_lone_initializations);
    CONTROL(overlap("cu*", ACTION(try_first_use, nullptr), ACTION(try_first_use, nullptr)));
    expect_initializations(alone, "an overlapping");
    CONTROL(on_new_thread(first_use, nullptr));
    expect_initializations(alone, "a later");
}

/* ---- INIT-3 ---- */

static void first_use_with_host_lock(void *unused) {
    adapter->host_set_locked(true);
    try_first_use(unused);
    adapter->host_set_locked(false);
}

static void overlap_with_host_lock(const char *calls) {
    NEED(host_set_locked);
    require_first_launch_works();
    action use = ACTION(first_use_with_host_lock, nullptr);
    overlap(calls, use, use);
    expect_launch_works();
}

CASE("INIT-3.1", FORCED, "A thread with the host lock waits for the driver's initialization") {
    overlap_with_host_lock("cu*");
}

CASE("INIT-3.2", FORCED, "A thread with the host lock waits for a device's set-up") {
    overlap_with_host_lock(CONTEXT_SET_UP);
}

static atomic_int reentries_begun, reentries_ended;

static void reenter(void) {
    try_first_use(nullptr);
    reentries_ended++;
}

/* User code runs only where it could in a real program: as a signal's handler or a finalizer does,
 * when the thread next runs host code; or as a listener does, inside the driver's call. */
static void reenter_once(const observed_call *call, void *) {
    if (call->returning || atomic_exchange(&reentries_begun, 1))
        return;
    if (adapter->host_defer)
        adapter->host_defer(reenter);
    else
        reenter();
}

static void first_use_on_main_thread(void *unused) {
    main_call(first_use, unused);
}

static void expect_reentry_returns(const char *calls) {
    if (!adapter->host_defer && (!adapter->listen || adapter->raw_binding))
        case_not_applicable("no user code can run while it initializes");
    require_first_launch_works();
    observer_start();
    observer_watch(calls, reenter_once, nullptr);
    const char *expected = "a call that re-enters initialization returns";
    task_join(task_start(first_use_on_main_thread, nullptr), expected);
    if (!reentries_begun)
        case_not_applicable("the first use did not enter %s", calls);
    AWAIT(&reentries_ended, 1, expected);
    expect_launch_works();
}

CASE("INIT-3.3", FORCED, "The driver's initialization is re-entered") {
    expect_reentry_returns("cuInit");
}

CASE("INIT-3.4", FORCED, "A device's set-up is re-entered") {
    expect_reentry_returns(CONTEXT_SET_UP);
}

/* ---- INIT-4 ---- */

static bool first_use_works(void) {
    conform_object *stream;
    if (TRY(stream_create, 0, &stream))
        return true;
    EXPECT(*adapter->last_error(), "a failure has a message", "it has none");
    return false;
}

static void expect_first_use_fails(void *) {
    EXPECT(!first_use_works(), "an error, since initialization failed", "the call succeeded");
}

CASE("INIT-4.1", FORCED, "With no visible GPU, each call is an error") {
    require_first_launch_works();
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    bool worked = first_use_works();
    if (BARE(cuInit(0)) == CUDA_SUCCESS)
        case_skip("the driver was initialized before the GPUs could be hidden");
    EXPECT(!worked, "an error, since there is no GPU", "the call succeeded");
    expect_first_use_fails(nullptr);
    on_new_thread(expect_first_use_fails, nullptr);
}

/* Once the cause is gone, the library may recover or go on failing, but not something between. */
static void expect_no_half_state(void) {
    if (!interposer->failures())
        case_not_applicable("the first use does not make the call that was to fail");
    interposer->fail(nullptr, 0, 0, CUDA_SUCCESS);
    if (first_use_works())
        expect_launch_works();
}

static void expect_clean_failure(const char *call, CUresult result) {
    require_first_launch_works();
    interposer->fail(call, 0, -1, result);
    bool worked = first_use_works();
    EXPECT(!worked || !interposer->failures(), "an error, since initialization failed",
           "success although %s failed", call);
    expect_no_half_state();
}

CASE("INIT-4.2", FORCED, "A failure to initialize the driver leaves no half state") {
    expect_clean_failure("cuInit", CUDA_ERROR_SYSTEM_NOT_READY);
}

CASE("INIT-4.3", FORCED, "A failure to set up the device leaves no half state") {
    expect_clean_failure("cuDevicePrimaryCtxRetain", CUDA_ERROR_OUT_OF_MEMORY);
}

CASE("INIT-4.4", FORCED, "A failure midway through the symbol table leaves no half state") {
    require_first_launch_works();
    interposer->fail("cuGetProcAddress", 20, -1, CUDA_ERROR_UNKNOWN);
    first_use_works();
    expect_no_half_state();
}

CASE("INIT-4.5", FORCED, "A thread that waits for a failing initialization gets an error") {
    require_first_launch_works();
    observer_start();
    interposer->fail("cuInit", 0, -1, CUDA_ERROR_SYSTEM_NOT_READY);
    action use = ACTION(expect_first_use_fails, nullptr);
    overlap("cuInit", use, use);
}

/* ---- INIT-5 ---- */

static bool listening_works(conform_source source) {
    conform_object *listener;
    if (TRY(listen, source, &probe_new(nullptr, nullptr)->payload, &listener))
        return true;
    expect_mentions(adapter->last_error(), "support|driver|version|available|not found|require");
    return false;
}

static void expect_rest_works(conform_source source) {
    NEED(listen);
    require_first_launch_works();
    listening_works(source);
    expect_launch_works();
}

CASE("INIT-5.1", FORCED, "Listening to the log works or is a named error") {
    expect_rest_works(CONFORM_LOG);
}

CASE("INIT-5.2", FORCED, "Listening to a device works or is a named error") {
    expect_rest_works(CONFORM_NOTIFICATIONS);
}

static int listen_to_log(void) {
    NEED(listen);
    expect_launch_works();
    return listening_works(CONFORM_LOG) ? EXIT_SUCCESS : EXIT_FAILURE;
}

CASE("INIT-5.3", MODEL_ONLY, "A driver with no log gives a named error, and the rest works") {
    PREMISE(control_in_child(listen_to_log) == EXIT_SUCCESS, "a listener on a current driver");
    model->set_version(12040);
    EXPECT(!listening_works(CONFORM_LOG), "an error on driver 12.4", "the call succeeded");
    expect_launch_works();
}

static int listen_to_device(void) {
    NEED(listen);
    expect_launch_works();
    return listening_works(CONFORM_NOTIFICATIONS) ? EXIT_SUCCESS : EXIT_FAILURE;
}

CASE("INIT-5.4", FORCED, "A device with no notifications gives a named error") {
    PREMISE(control_in_child(listen_to_device) == EXIT_SUCCESS, "a listener on a capable device");
    interposer->fail("cuDeviceRegisterAsyncNotification", 0, -1, CUDA_ERROR_NOT_SUPPORTED);
    EXPECT(!listening_works(CONFORM_NOTIFICATIONS), "an error", "the call succeeded");
    expect_launch_works();
}
