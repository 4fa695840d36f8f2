/* A launch that meets the start of a capture, or another thread's launch, half way. */
#include "test.h"

static cupact_stream *stream;
static cupact_kernel *add;
static cupact_array word;
static atomic_int raced_releases, later_releases;

static void set_up(void) {
    stream = new_stream();
    add = suite_kernel("add");
    word = owned_array(pinned(sizeof(int)), &raced_releases);
    raced_releases = later_releases = 0;
    OK(LAUNCH(add, stream, cupact_arg_address(word.address), cupact_arg_int(0)));
    OK(cupact_stream_synchronize(stream));
}

static void launch(void *array) {
    OK(LAUNCH(add, stream, cupact_arg_array(array), cupact_arg_int(1)));
}

static void check_stream_goes_on(void) {
    cupact_array later = owned_array(pinned(sizeof(int)), &later_releases);
    int before = later_releases;
    launch(&later);
    OK(cupact_stream_synchronize(stream));
    CHECK(later_releases == before + 1);
}

static int replay_and_drop(cupact_graph *graph) {
    cupact_executable *executable = nullptr;
    OK(cupact_graph_instantiate(graph, &executable));
    cupact_release(graph);
    OK(cupact_trim());
    int before = *(int *)word.address, releases = raced_releases;
    OK(cupact_executable_launch(executable, stream));
    OK(cupact_stream_synchronize(stream));
    int added = *(int *)word.address - before;
    CHECK(!added || releases == 0);
    cupact_release(executable);
    return added;
}

/* Where the launch stands when the capture begins. At the first alone is its kernel captured. */
static const parking places[] = {
    {"cuLaunchKernelEx", false, launch, &word},
    {"cuEventRecord", false, launch, &word},
    {"cuEventRecord", true, launch, &word},
};

TEST(a_launch_that_races_a_capture_or_a_join_is_kept_for_both_outcomes) {
    for (size_t i = 0; i < 2 * COUNT(places); i++) {
        set_up();
        cupact_stream *origin = i % 2 ? new_stream() : stream;
        cupact_graph *graph = nullptr;
        pthread_t thread = start_parked(places[i / 2]);
        OK(cupact_capture_begin(origin, &graph));
        OK(cupact_stream_wait_stream(stream, origin));
        resume(thread);
        OK(cupact_drain());
        OK(cupact_stream_wait_stream(origin, stream));
        OK(cupact_capture_end(graph));
        check_stream_goes_on();
        CHECK(replay_and_drop(graph) == (i / 2 == 0) && *(int *)word.address == 1);
        EVENTUALLY(raced_releases == 1);
    }
}

TEST(another_librarys_capture_keeps_a_launch_that_it_caught) {
    set_up();
    CUstream handle = cupact_stream_handle(stream);
    CUgraph graph = nullptr;
    pthread_t thread = start_parked(places[0]);
    CU(cuStreamBeginCapture_v2, handle, CU_STREAM_CAPTURE_MODE_GLOBAL);
    resume(thread);
    CU(cuStreamEndCapture, handle, &graph);
    check_stream_goes_on();
    OK(cupact_trim());
    CHECK(raced_releases == 0);
    CU(cuGraphDestroy, graph);
    EVENTUALLY(raced_releases == 1);
}

static void launch_and_drop_code(void *) {
    cupact_library *library = nullptr;
    cupact_kernel *kernel = nullptr;
    OK(cupact_library_load_file(SUITE_PTX, &library));
    OK(cupact_library_kernel(library, "add", "int*, int", &kernel));
    OK(LAUNCH(kernel, stream, cupact_arg_address(word.address), cupact_arg_int(1)));
    cupact_release(kernel);
    cupact_release(library);
}

TEST(a_capture_keeps_the_code_of_a_launch_that_it_caught) {
    set_up();
    cupact_graph *graph = nullptr;
    pthread_t thread = start_parked((parking){"cuLaunchKernelEx", .body = launch_and_drop_code});
    OK(cupact_capture_begin(stream, &graph));
    resume(thread);
    OK(cupact_capture_end(graph));
    CHECK(replay_and_drop(graph) == 1);
}

TEST(a_launch_that_ran_before_a_capture_is_kept_until_it_has_finished) {
    set_up();
    latch *gate = hold(stream);
    cupact_graph *graph = nullptr;
    pthread_t thread = start_parked(places[1]);
    OK(cupact_capture_begin(stream, &graph));
    resume(thread);
    OK(cupact_capture_end(graph));
    cupact_release(graph);
    OK(cupact_drain());
    CHECK(raced_releases == 0);
    open_latch(gate);
    OK(cupact_device_synchronize(0));
    CHECK(raced_releases == 1);
}

/* The launch sees no capture at all, and learns of it only from its event. */
TEST(a_whole_capture_around_a_fence_costs_the_stream_nothing) {
    set_up();
    listen_for_errors();
    word.owned_bytes = 2 * CUPACT_MAX_KEPT_BYTES;
    need_model()->fail("cuEventQuery", 0, 1, CUDA_ERROR_CAPTURED_EVENT);
    launch(&word);
    EVENTUALLY(heard.count == 1);
    CHECK(raced_releases == 0);
    check_stream_goes_on();
    CHECK(raced_releases == 1);
}

static atomic_bool stop;

static void *keep_launching(void *launched) {
    while (!stop) {
        cupact_status status = LAUNCH(add, stream, cupact_arg_array(&word), cupact_arg_int(1));
        CHECK(status == CUPACT_OK || status == CUPACT_ERROR_CAPTURE);
        *(atomic_int *)launched += status == CUPACT_OK;
        sched_yield();
    }
    return nullptr;
}

/* Nothing is parked, so this runs on a GPU too. The launches stop before each capture ends. */
TEST(launches_that_race_many_captures_run_or_are_captured_and_all_go) {
    set_up();
    atomic_int launched = 0;
    for (int round = 0; round < 200; round++) {
        cupact_graph *graph = nullptr;
        cupact_executable *executable = nullptr;
        pthread_t thread;
        stop = false;
        int before = launched, ran_before = *(int *)word.address;
        pthread_create(&thread, nullptr, keep_launching, &launched);
        while (launched == before)
            sched_yield();
        OK(cupact_capture_begin(stream, &graph));
        stop = true;
        pthread_join(thread, nullptr);
        OK(cupact_capture_end(graph));
        OK(cupact_graph_instantiate(graph, &executable));
        cupact_release(graph);
        check_stream_goes_on();
        CHECK(raced_releases - before <= *(int *)word.address - ran_before);
        OK(cupact_executable_launch(executable, stream));
        cupact_release(executable);
        OK(cupact_stream_synchronize(stream));
        EVENTUALLY(raced_releases == launched);
        CHECK(*(int *)word.address == launched);
    }
}

/* CLEAN-8 */
TEST(a_paused_launch_holds_up_no_other_threads_owner) {
    for (size_t i = 0; i < COUNT(places); i++) {
        set_up();
        pthread_t thread = start_parked(places[i]);
        check_stream_goes_on();
        CHECK(raced_releases == 0);
        resume(thread);
        OK(cupact_stream_synchronize(stream));
        CHECK(raced_releases == 1);
    }
}

static void keep_on_legacy(void *array) {
    OK(cupact_keep(nullptr, array));
}

static void query_legacy(void *) {
    OK(cupact_stream_query(nullptr, &(bool){}));
}

static void *begin_capture(void *graph) {
    OK(cupact_capture_begin(stream, graph));
    return nullptr;
}

TEST(a_capture_of_a_blocking_stream_lets_a_use_of_the_legacy_stream_end_first) {
    const parking uses[] = {{"cuEventRecord", false, keep_on_legacy, &word},
                            {"cuStreamQuery", false, query_legacy, nullptr}};
    for (size_t i = 0; i < COUNT(uses); i++) {
        set_up();
        CUcontext context = nullptr;
        CUstream blocking = nullptr;
        CU(cuDevicePrimaryCtxRetain, &context, 0);
        CU(cuCtxSetCurrent, context);
        CU(cuStreamCreate, &blocking, CU_STREAM_DEFAULT);
        OK(cupact_stream_adopt(blocking, 0, (cupact_owner){}, &stream));
        cupact_graph *graph = nullptr;
        pthread_t user = start_parked(uses[i]), capturer;
        pthread_create(&capturer, nullptr, begin_capture, &graph);
        for (int naps = 0; naps < 100; naps++) /* Time to do the wrong thing. */
            nap();
        resume(user);
        pthread_join(capturer, nullptr);
        OK(cupact_capture_end(graph));
    }
}
