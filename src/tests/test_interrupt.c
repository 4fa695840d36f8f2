/* HOST-7: an interrupt ends each wait, and leaves the library usable. */
#include "test.h"

static cupact_stream *stream;
static cupact_event *event;
static cupact_completion *completion;
static cupact_array word;
static atomic_int checks, releases;

static bool interrupt_third_check(void) {
    return ++checks % 3 == 0;
}

static cupact_status wait_in_way(int way) {
    int value = 0;
    cupact_array host = cupact_host_array(&value, sizeof value);
    return way == 0   ? cupact_stream_synchronize(stream)
           : way == 1 ? cupact_event_synchronize(event)
           : way == 2 ? cupact_device_synchronize(0)
           : way == 3 ? cupact_trim()
           : way == 4 ? cupact_completion_wait(completion, -1)
           : way == 5 ? cupact_completion_wait(completion, 100)
                      : cupact_copy(stream, &host, &word);
}

TEST(each_wait_ends_and_can_be_made_again) {
    stream = new_stream();
    word = owned_array(pinned(sizeof(int)), &releases);
    OK(cupact_event_create(0, &event));
    latch *gate = hold(stream);
    OK(cupact_event_record(event, stream));
    OK(cupact_on_completion(stream, nullptr, (cupact_owner){}, &completion));
    cupact_set_interrupt_check(interrupt_third_check);
    for (int way = 0; way < 7; way++) {
        REFUSED(wait_in_way(way), INTERRUPTED, "interrupted");
        CHECK(checks == 3 * (way + 1));
    }
    REFUSED(cupact_completion_wait(completion, 0.001), TIMEOUT, "after 0.001 seconds");
    open_latch(gate);
    cupact_set_interrupt_check(never_interrupt);
    for (int way = 0; way < 7; way++)
        OK(wait_in_way(way));
    CHECK(releases == 1); /* The interrupted copy took no owner. */
}

static void *wait_for_stream(void *unused) {
    OK(cupact_stream_synchronize(stream));
    return unused;
}

TEST(a_check_belongs_to_its_thread) {
    stream = new_stream();
    latch *gate = hold(stream);
    cupact_set_interrupt_check(interrupt_third_check);
    pthread_t thread;
    pthread_create(&thread, nullptr, wait_for_stream, nullptr);
    REFUSED(cupact_stream_synchronize(stream), INTERRUPTED, "interrupted");
    open_latch(gate);
    pthread_join(thread, nullptr);
    CHECK(checks == 3);
}

TEST(a_long_copy_ends_between_two_parts) {
    size_t bytes = ((size_t)64 << 20) + 1;
    cupact_array host = cupact_host_array(calloc(bytes, 1), bytes);
    const cupact_array *target = cupact_buffer_array(new_buffer(bytes));
    cupact_set_interrupt_check(always_interrupt);
    REFUSED(cupact_copy(new_stream(), target, &host), INTERRUPTED, "interrupted");
    cupact_set_interrupt_check(never_interrupt);
    ((char *)host.address)[bytes - 1] = 7;
    OK(cupact_copy(nullptr, target, &host));
    ((char *)host.address)[bytes - 1] = 0;
    OK(cupact_copy(nullptr, &host, target));
    CHECK(((char *)host.address)[bytes - 1] == 7);
}

TEST(a_drain_behind_a_stuck_finalizer_ends) {
    stick_finalizer();
    cupact_set_interrupt_check(interrupt_third_check);
    REFUSED(cupact_drain(), INTERRUPTED, "interrupted");
    unstick_finalizer();
    cupact_set_interrupt_check(nullptr);
    OK(cupact_drain());
}

TEST(an_allocation_that_waits_for_memory_ends) {
    need_model()->set_memory((size_t)64 << 20);
    new_buffer((size_t)40 << 20);
    latch *gate = hold(new_stream());
    cupact_buffer *buffer = nullptr;
    cupact_set_interrupt_check(always_interrupt);
    REFUSED(cupact_buffer_create(0, CUPACT_MEMORY_DEVICE, (size_t)40 << 20, &buffer), INTERRUPTED,
            "interrupted");
    open_latch(gate);
}

TEST(a_fault_ends_a_wait_that_polls) {
    stream = new_stream();
    cupact_kernel *fault = suite_kernel("fault");
    cupact_set_interrupt_check(never_interrupt);
    OK(cupact_launch(fault, &one_thread, stream, nullptr, 0));
    REFUSED(cupact_stream_synchronize(stream), DRIVER, "the GPU has faulted");
}

TEST(a_driver_with_no_event_for_a_whole_device_still_waits) {
    need_model()->set_version(12040);
    cupact_set_interrupt_check(never_interrupt);
    int *out = pinned(sizeof *out);
    OK(LAUNCH(suite_kernel("store"), new_stream(), cupact_arg_address(out), cupact_arg_int(5)));
    OK(cupact_device_synchronize(0));
    CHECK(*out == 5);
}
