#include <pthread.h>

#include "test.h"

TEST(a_warm_launch_allocates_nothing) {
    cupact_kernel *add = suite_kernel("add");
    cupact_stream *stream = new_stream();
    cupact_buffer *buffer = new_buffer(4);
    latch *gate = hold(stream);
    for (int i = 0; i < 200; i++)
        OK(LAUNCH(add, stream, cupact_arg_buffer(buffer), cupact_arg_int(1)));
    open_latch(gate);
    OK(cupact_stream_synchronize(stream));
    OK(cupact_drain());
    size_t requests = heap_requests();
    for (int i = 0; i < 200; i++)
        OK(LAUNCH(add, stream, cupact_arg_buffer(buffer), cupact_arg_int(1)));
    CHECK(heap_requests() == requests);
}

TEST(arrays_are_released_as_far_as_the_stream_has_come) {
    cupact_kernel *add = suite_kernel("add");
    cupact_stream *stream = new_stream();
    int *sum = pinned(sizeof *sum);
    atomic_int early = 0, late = 0;
    cupact_array first = owned_array(sum, &early);
    cupact_array second = owned_array(sum, &late);
    latch *start = hold(stream);
    latch *middle = pinned(sizeof *middle);
    for (int i = 0; i < 333; i++)
        OK(LAUNCH(add, stream, cupact_arg_array(&first), cupact_arg_int(1)));
    OK(LAUNCH(suite_kernel("hold"), stream, cupact_arg_address(middle)));
    for (int i = 0; i < 77; i++)
        OK(LAUNCH(add, stream, cupact_arg_array(&second), cupact_arg_int(1)));
    open_latch(start);
    EVENTUALLY(early == 333);
    OK(cupact_drain());
    CHECK(late == 0);
    open_latch(middle);
    EVENTUALLY(late == 77);
}

static struct {
    cupact_kernel *kernel;
    cupact_stream *stream;
    atomic_int launched, releases;
} large;

/* The kernel only echoes the address, so the arrays need not exist. */
static void launch_large(uintptr_t address, bool as_view) {
    static void *out;
    out = out ? out : pinned(8);
    cupact_array array = {.address = (void *)address,
                          .bytes = CUPACT_MAX_KEPT_BYTES,
                          .owner = counted(&large.releases)};
    if (as_view)
        array = (cupact_array){
            .address = array.address, .bytes = 1, .owner = array.owner, .owned_bytes = array.bytes};
    OK(LAUNCH(large.kernel, large.stream, cupact_arg_address(out), cupact_arg_array(&array)));
    large.launched++;
}

static void *launch_new_arrays(void *unused) {
    for (uintptr_t i = 1; i <= 50; i++) {
        launch_large(i << 32, i == 1);
        CHECK(large.launched - large.releases <= 5);
    }
    return unused;
}

TEST(what_a_stream_keeps_is_bounded) {
    large.kernel = suite_kernel("echo_pointer");
    large.stream = new_stream();
    latch *gate = hold(large.stream);
    pthread_t thread;
    pthread_create(&thread, nullptr, launch_new_arrays, nullptr);
    EVENTUALLY(large.launched == 2);
    for (int i = 0; i < 100; i++)
        CHECK(nap() && large.launched == 2);
    open_latch(gate);
    pthread_join(thread, nullptr);
    EVENTUALLY(large.releases == 50);
}

TEST(the_same_large_array_or_views_of_one_never_wait) {
    large.kernel = suite_kernel("echo_pointer");
    large.stream = new_stream();
    latch *gate = hold(large.stream);
    for (uintptr_t i = 0; i < 50; i++)
        launch_large(i % 2 ? 1ULL << 32 : i + 1, i % 2 == 0);
    open_latch(gate);
}

TEST(a_bad_configuration_is_refused_with_its_cause) {
    static const struct {
        cupact_config config;
        const char *cause;
    } bad[] = {
        {{.grid = {1}}, "a block of 0 x 1 x 1"},
        {{.grid = {1, 65536}, .block = {1}}, "a grid of 1 x 65536 x 1"},
        {{.grid = {1}, .block = {33, 32}}, "a block of 33 x 32 x 1"},
        {{.grid = {1}, .block = {1U << 31, 1U << 31, 4}}, "a block of"},
        {{.grid = {1}, .block = {1}, .shared_bytes = 1 << 20}, "dynamic shared memory"},
        {{.grid = {3}, .block = {1}, .cluster = {2}}, "does not divide"},
    };
    cupact_kernel *nothing = suite_kernel("nothing");
    for (size_t i = 0; i < COUNT(bad); i++)
        REFUSED(cupact_launch(nothing, &bad[i].config, nullptr, nullptr, 0), INVALID, bad[i].cause);
    REFUSED(cupact_launch(nothing, nullptr, nullptr, nullptr, 0), INVALID, "config is NULL");
    REFUSED(cupact_launch(nullptr, &one_thread, nullptr, nullptr, 0), INVALID, "kernel is NULL");
    cupact_stream *stream = nullptr;
    REFUSED(cupact_stream_create(64, 0, &stream), INVALID, "no device 64");
}

TEST(events_and_streams_order_other_streams) {
    cupact_kernel *store = suite_kernel("store");
    cupact_stream *streams[] = {new_stream(), new_stream(), new_stream()};
    cupact_event *event = nullptr;
    OK(cupact_event_create(0, &event));
    int *out = pinned(sizeof *out);
    latch *gate = hold(streams[0]);
    OK(cupact_event_record(event, streams[0]));
    OK(cupact_stream_wait_event(streams[1], event));
    OK(cupact_stream_wait_stream(streams[2], streams[1]));
    OK(LAUNCH(store, streams[2], cupact_arg_address(out), cupact_arg_int(1)));
    bool done = true;
    for (int i = 0; i < 20; i++)
        CHECK(nap() && cupact_stream_query(streams[2], &done) == CUPACT_OK && !done);
    CHECK(cupact_event_query(event, &done) == CUPACT_OK && !done);
    open_latch(gate);
    OK(cupact_event_synchronize(event));
    CHECK(cupact_event_query(event, &done) == CUPACT_OK && done);
    OK(cupact_stream_synchronize(streams[2]));
    CHECK(*out == 1 && cupact_event_handle(event));
}

TEST(an_adopted_stream_keeps_its_owner) {
    cupact_stream *ours = new_stream();
    cupact_stream *adopted = nullptr;
    atomic_int releases = 0;
    REFUSED(cupact_stream_adopt(cupact_stream_handle(ours), 1, counted(&releases), &adopted),
            INVALID, "on device 0, not on device 1");
    OK(cupact_stream_adopt(cupact_stream_handle(ours), CUPACT_CURRENT_DEVICE, counted(&releases),
                           &adopted));
    CHECK(cupact_stream_device(adopted) == 0);
    OK(cupact_drain());
    CHECK(releases == 0);
    cupact_release(adopted);
    OK(cupact_drain());
    CHECK(releases == 1);
    OK(cupact_stream_synchronize(ours));
}

TEST(work_goes_to_the_device_of_its_stream) {
    need_model();
    cupact_stream *stream = nullptr;
    cupact_buffer *buffer = nullptr;
    cupact_event *event = nullptr;
    OK(cupact_stream_adopt(nullptr, 1, (cupact_owner){}, &stream));
    OK(cupact_buffer_create(1, CUPACT_MEMORY_DEVICE, 4, &buffer));
    OK(cupact_event_create(0, &event));
    cupact_kernel *store = suite_kernel("store");
    OK(LAUNCH(store, stream, cupact_arg_buffer(buffer), cupact_arg_int(9)));
    REFUSED(LAUNCH(store, nullptr, cupact_arg_buffer(buffer), cupact_arg_int(1)), INVALID,
            "on device 0, got one on device 1");
    REFUSED(cupact_event_record(event, stream), INVALID, "the stream on device 1");
    int value = 0;
    cupact_array host = cupact_host_array(&value, sizeof value);
    OK(cupact_copy(stream, &host, cupact_buffer_array(buffer)));
    CHECK(value == 9);
}
