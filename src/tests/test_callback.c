#include <dirent.h>
#include <pthread.h>

#include "test.h"

static atomic_int runs;
static atomic_bool may_return;

static int fail_with_seven(void *) {
    return 7;
}

static int count_when_allowed(void *, const cupact_notice *notice) {
    CHECK(notice->kind == CUPACT_NOTICE_LOG_ERROR && notice->message[0]);
    runs++;
    EVENTUALLY(may_return);
    return 0;
}

static void cause_log_events(int count) {
    typeof(&cuDeviceGet) get = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuDeviceGet");
    for (CUdevice device; count > 0; count--)
        CHECK(get(&device, 999) != CUDA_SUCCESS);
}

TEST(a_failure_with_no_hook_goes_to_the_next_hook) {
    for (int i = 0; i < 2; i++)
        OK(cupact_host_function(nullptr, fail_with_seven, (cupact_owner){}));
    OK(cupact_stream_synchronize(nullptr));
    listen_for_errors();
    CHECK(heard.count == 1 && heard.status == CUPACT_ERROR_CALLBACK);
    CHECK(strstr(heard.message, "returned 7 (the first of 2"));
}

TEST(events_past_the_queue_are_counted_and_reported) {
    listen_for_errors();
    cupact_listener listener = 0;
    OK(cupact_listen_to_log(count_when_allowed, (cupact_owner){}, &listener));
    cause_log_events(1100);
    may_return = true;
    EVENTUALLY(runs == 1024 && heard.count == 1);
    CHECK(heard.status == CUPACT_ERROR_DROPPED && strstr(heard.message, "76 events"));
    REFUSED(cupact_listener_remove(listener + 1), NOT_FOUND, "never was");
}

static int count_in(void *counter, const cupact_notice *notice) {
    *(atomic_int *)counter += notice != nullptr;
    return 0;
}

/* The callback thread takes turns, so each completion lets at least one notice through. */
static void let_notices_through(void) {
    for (int turn = 0; turn < 10; turn++) {
        cupact_completion *sentinel = nullptr;
        OK(cupact_on_completion(nullptr, nullptr, (cupact_owner){}, &sentinel));
        OK(cupact_completion_wait(sentinel, -1));
    }
}

TEST(a_listener_hears_neither_our_probes_nor_earlier_events) {
    static atomic_int late_runs;
    cupact_listener listener = 0;
    OK(cupact_listen_to_log(count_when_allowed, (cupact_owner){}, &listener));
    suite_kernel("store");
    let_notices_through();
    CHECK(runs == 0);
    cause_log_events(2);
    OK(cupact_listen_to_log(count_in, (cupact_owner){&late_runs, nullptr}, &listener));
    may_return = true;
    let_notices_through();
    CHECK(runs >= 2 && late_runs == 0);
}

static int note_budget(void *device, const cupact_notice *notice) {
    CHECK(notice->kind == CUPACT_NOTICE_OVER_BUDGET && notice->device == *(int *)device);
    runs += (int)notice->bytes;
    return 0;
}

TEST(a_notification_goes_to_its_own_devices_listeners) {
    const model_controls *model = need_model();
    static int devices[] = {0, 1};
    cupact_listener listener = 0;
    for (int i = 0; i < 2; i++)
        OK(cupact_listen_to_device(i, note_budget, (cupact_owner){&devices[i], nullptr},
                                   &listener));
    model->notify(1, 100);
    model->notify(0, 20);
    EVENTUALLY(runs == 120);
}

static void *shut_down_soon(void *unused) {
    for (int i = 0; i < 20; i++)
        nap();
    cupact_shutdown();
    return unused;
}

TEST(a_wait_ends_with_its_time_or_with_shutdown) {
    cupact_kernel *store = suite_kernel("store");
    cupact_stream *stream = new_stream();
    atomic_int releases = 0;
    cupact_array out = owned_array(pinned(4), &releases);
    latch *gate = hold(stream);
    cupact_completion *completion = nullptr;
    OK(cupact_on_completion(stream, nullptr, counted(&releases), &completion));
    REFUSED(cupact_completion_wait(completion, 0.01), TIMEOUT, "0.01 seconds");
    pthread_t thread;
    pthread_create(&thread, nullptr, shut_down_soon, nullptr);
    REFUSED(cupact_completion_wait(completion, -1), SHUTDOWN, "shutdown");
    pthread_join(thread, nullptr);

    cupact_listener listener = 0;
    REFUSED(cupact_host_function(stream, fail_with_seven, counted(&releases)), SHUTDOWN,
            "shutdown");
    REFUSED(cupact_on_completion(stream, nullptr, counted(&releases), nullptr), SHUTDOWN,
            "shutdown");
    REFUSED(cupact_listen_to_log(count_when_allowed, counted(&releases), &listener), SHUTDOWN,
            "shutdown");
    REFUSED(cupact_drain(), SHUTDOWN, "shutdown");
    open_latch(gate);
    OK(LAUNCH(store, stream, cupact_arg_array(&out), cupact_arg_int(3)));
    OK(cupact_stream_synchronize(stream));
    CHECK(*(int *)out.address == 3 && releases == 0);
}

/* How often the runtime's threads have gone to sleep, and how many there are. */
static long count_sleeps(int *threads) {
    long sleeps = 0;
    *threads = 0;
    DIR *tasks = opendir("/proc/self/task");
    CHECK(tasks);
    for (const struct dirent *task; (task = readdir(tasks));) {
        char text[4096] = "";
        snprintf(text, sizeof text, "/proc/self/task/%s/status", task->d_name);
        FILE *status = task->d_name[0] == '.' ? nullptr : fopen(text, "r");
        if (status && fread(text, 1, sizeof text - 1, status) && strstr(text, "Name:\tcupact-")) {
            const char *field = strstr(text, "\nvoluntary_ctxt_switches:");
            sleeps += field ? strtol(strchr(field, ':') + 1, nullptr, 10) : 0;
            ++*threads;
        }
        CHECK(!status || fclose(status) == 0);
    }
    closedir(tasks);
    return sleeps;
}

static bool stays_asleep(int *threads) {
    long before = count_sleeps(threads);
    for (int i = 0; i < 100; i++)
        nap();
    return count_sleeps(threads) == before;
}

TEST(two_threads_start_when_needed_and_sleep_when_idle) {
    int threads = 0;
    OK(cupact_launch(suite_kernel("nothing"), &one_thread, nullptr, nullptr, 0));
    CHECK(stays_asleep(&threads) && threads == 0);
    OK(cupact_fill(nullptr, cupact_buffer_array(new_buffer(4)), 0, 1));
    OK(cupact_on_completion(nullptr, nullptr, (cupact_owner){}, nullptr));
    /* A thread names itself once it runs. */
    EVENTUALLY(stays_asleep(&threads) && threads >= 2);
    CHECK(threads == 2);
}

TEST(an_owner_needs_its_hook) {
    REFUSED(cupact_set_error_hook(nullptr, counted(&runs)), INVALID, "no error hook");
}

static int take_a_while(void *naps, cupact_status status) {
    OK(status);
    for (intptr_t i = 0; i < (intptr_t)naps; i++)
        nap();
    runs++;
    return 0;
}

static void shut_down_behind(int count, intptr_t naps_each) {
    for (int i = 0; i < count; i++)
        OK(cupact_on_completion(nullptr, take_a_while, (cupact_owner){(void *)naps_each, nullptr},
                                nullptr));
    OK(cupact_stream_synchronize(nullptr));
    cupact_shutdown();
}

TEST(shutdown_first_runs_the_completions_that_are_due) {
    cupact_stream *stalled = new_stream();
    latch *gate = hold(stalled);
    OK(cupact_on_completion(stalled, take_a_while, (cupact_owner){}, nullptr));
    shut_down_behind(200, 2);
    CHECK(runs == 200);
    open_latch(gate);
}

TEST(shutdown_gives_up_on_a_stuck_completion) {
    shut_down_behind(2, INTPTR_MAX);
    CHECK(runs == 0);
}

TEST(shutdown_gives_up_on_a_long_backlog) {
    shut_down_behind(200, 100);
    CHECK(runs > 0 && runs < 200);
}

static int shut_down(void *, cupact_status status) {
    cupact_shutdown();
    runs++;
    return (int)status;
}

TEST(a_completion_may_shut_down) {
    OK(cupact_on_completion(nullptr, shut_down, (cupact_owner){}, nullptr));
    EVENTUALLY(runs == 1);
    REFUSED(cupact_drain(), SHUTDOWN, "shutdown");
}
