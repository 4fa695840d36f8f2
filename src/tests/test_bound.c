/* CLEAN-11: only memory that the caller has dropped makes a launch wait, and a wait releases what
 * it has seen finish. An interrupt check that always fires tells whether a launch would wait. */
#include "test.h"

constexpr size_t GIB = (size_t)1 << 30;

static cupact_kernel *echo;
static cupact_stream *stream;
static cupact_arg out;
static atomic_int releases;

static latch *set_up_stalled(void) {
    echo = suite_kernel("echo_pointer");
    stream = new_stream();
    out = cupact_arg_address(pinned(8));
    OK(LAUNCH(echo, stream, out, cupact_arg_address(nullptr)));
    cupact_set_interrupt_check(always_interrupt);
    return hold(stream);
}

static void finish(latch *gate) {
    cupact_set_interrupt_check(nullptr);
    open_latch(gate);
    OK(cupact_device_synchronize(0));
}

/* The kernel only echoes the address, so the memory need not exist. */
static cupact_array new_array(size_t bytes) {
    static uintptr_t made;
    return (cupact_array){(void *)(++made << 32), bytes, .memory = CUPACT_MEMORY_PINNED,
                          .owner = counted(&releases)};
}

static bool has_to_wait(cupact_status status) {
    CHECK(status == CUPACT_OK || status == CUPACT_ERROR_INTERRUPTED);
    return status != CUPACT_OK;
}

static bool launch_waits(cupact_stream *on, cupact_array array) {
    return has_to_wait(LAUNCH(echo, on, out, cupact_arg_array(&array)));
}

TEST(all_streams_of_a_device_share_one_bound) {
    latch *gate = set_up_stalled();
    int launched = 0;
    for (; launched < 100; launched++) {
        cupact_stream *other = new_stream();
        OK(cupact_stream_wait_stream(other, stream));
        if (launch_waits(other, new_array(GIB / 8)))
            break;
    }
    CHECK(launched == 9);
    CHECK(!launch_waits(stream, new_array(CUPACT_MIN_COUNTED_BYTES - 1)));
    finish(gate);
    CHECK(releases == 10); /* The launch that was interrupted took no owner. */
    CHECK(!launch_waits(stream, new_array(GIB)));
}

TEST(one_launch_may_keep_any_amount) {
    latch *gate = set_up_stalled();
    cupact_array first = new_array(8 * GIB), second = new_array(8 * GIB);
    OK(LAUNCH(echo, stream, out, cupact_arg_array(&first), cupact_arg_kept(&second)));
    CHECK(!launch_waits(stream, new_array(8 * GIB)));
    CHECK(launch_waits(stream, new_array(8 * GIB)));
    CHECK(!launch_waits(stream, first));
    cupact_array third = new_array(8 * GIB);
    OK(cupact_keep(stream,
                   &third)); /* Its work is queued already, so waiting would save nothing. */
    finish(gate);
}

TEST(another_device_has_a_bound_of_its_own) {
    need_model();
    latch *gate = set_up_stalled();
    while (!launch_waits(stream, new_array(GIB)))
        continue;
    cupact_stream *other = nullptr;
    OK(cupact_stream_create(1, 0, &other));
    CHECK(!launch_waits(other, new_array(GIB)));
    finish(gate);
}

static cupact_buffer *adopt(cupact_array array) {
    cupact_buffer *buffer = nullptr;
    OK(cupact_buffer_adopt(&array, &buffer));
    return buffer;
}

TEST(running_out_of_host_memory_leaves_an_array_kept_and_uncounted) {
    latch *gate = set_up_stalled();
    cupact_array array = new_array(GIB);
    CHECK(!launch_waits(stream, new_array(8)));
    heap_fail(2, 1); /* After the fence's two blocks comes the ledger's. */
    CHECK(!launch_waits(stream, array) && heap_failures() == 1);
    OK(cupact_drain());
    CHECK(releases == 0);
    finish(gate);
    CHECK(releases == 2);
}

TEST(a_buffer_counts_once_it_and_its_views_are_dropped) {
    latch *gate = set_up_stalled();
    cupact_buffer *views[100];
    for (size_t i = 0; i < COUNT(views); i++) {
        cupact_buffer *whole = adopt(new_array(GIB));
        cupact_array part = *cupact_buffer_array(whole);
        part.bytes = 1;
        views[i] = adopt(part);
        CHECK(!launch_waits(stream, *cupact_buffer_array(i % 2 ? whole : views[i])));
        cupact_release(whole);
    }
    for (size_t i = 0; i < COUNT(views); i++)
        cupact_release(views[i]);
    CHECK(launch_waits(stream, new_array(GIB)));
    finish(gate);
    CHECK(releases == COUNT(views));
}

/* ---- A binding whose objects count their references ---- */

static atomic_size_t references[40];
static atomic_int released_as_shared;
static pthread_t waiting_thread;

static void drop_reference(void *count) {
    --*(atomic_size_t *)count;
}

static const void *object_of(cupact_owner owner) {
    return owner.release == drop_reference ? owner.data : nullptr;
}

static bool is_held(const void *count, size_t ours) {
    return *(const atomic_size_t *)count > ours;
}

static bool release_if_shared(cupact_owner owner) {
    CHECK(pthread_equal(pthread_self(), waiting_thread));
    if (!object_of(owner) || !is_held(owner.data, 1))
        return false;
    drop_reference(owner.data);
    released_as_shared++;
    return true;
}

static cupact_array array_of(atomic_size_t *count) {
    cupact_array array = new_array(GIB);
    array.owner = (cupact_owner){count, drop_reference};
    ++*count;
    return array;
}

TEST(hooks_tell_which_owners_the_caller_still_holds) {
    static const cupact_owner_hooks hooks = {object_of, is_held, nullptr};
    REFUSED(cupact_set_owner_hooks(&(cupact_owner_hooks){.is_held = is_held}), INVALID, "need");
    REFUSED(cupact_set_owner_hooks(&(cupact_owner_hooks){.object_of = object_of}), INVALID, "need");
    OK(cupact_set_owner_hooks(&hooks));
    latch *gate = set_up_stalled();
    for (size_t i = 0; i < COUNT(references); i++) {
        references[i] = 1;
        cupact_buffer *buffer = adopt(array_of(&references[i]));
        CHECK(!launch_waits(stream, *cupact_buffer_array(buffer)));
        cupact_release(buffer);
    }
    atomic_size_t launched_twice = 1;
    for (int i = 0; i < 2; i++)
        CHECK(!launch_waits(stream, array_of(&launched_twice)));
    launched_twice--;
    references[0]--;
    int launched = 0;
    while (launched < 2 && !launch_waits(stream, new_array(GIB)))
        launched++;
    CHECK(launched < 2);
    finish(gate);
    CHECK(launched_twice == 0 && references[0] == 0 && references[1] == 1);
    OK(cupact_set_owner_hooks(nullptr));
}

TEST(a_wait_drops_a_shared_reference_on_its_own_thread) {
    static const cupact_owner_hooks hooks = {object_of, is_held, release_if_shared};
    waiting_thread = pthread_self();
    OK(cupact_set_owner_hooks(&hooks));
    finish(set_up_stalled());
    references[0] = 1;
    /* The cleanup thread may find the fence first, so only some rounds go that way. */
    for (int round = 0; round < 20 || !released_as_shared; round++) {
        cupact_array shared = array_of(&references[0]), last = array_of(&references[1]);
        OK(LAUNCH(echo, stream, out, cupact_arg_array(&shared), cupact_arg_kept(&last)));
        OK(cupact_stream_synchronize(stream));
        CHECK(references[0] == 1 && references[1] == 0 && round < 10000);
    }
}

static int note_thread(void *) {
    waiting_thread = pthread_self();
    return 0;
}

TEST(a_host_function_drops_a_shared_reference_as_it_ends) {
    static const cupact_owner_hooks hooks = {object_of, is_held, release_if_shared};
    OK(cupact_set_owner_hooks(&hooks));
    references[0] = 1;
    for (size_t i = 0; i < 2; i++)
        OK(cupact_host_function(nullptr, note_thread, array_of(&references[i]).owner));
    OK(cupact_stream_synchronize(nullptr));
    OK(cupact_drain());
    CHECK(released_as_shared == 1 && references[0] == 1 && references[1] == 0);
}

/* ---- Executables ---- */

static cupact_graph *graph_of(cupact_array array, bool as_child, cupact_node *node) {
    cupact_graph *graph = nullptr, *parent = nullptr;
    OK(cupact_graph_create(0, &graph));
    OK(cupact_graph_add(graph, &KERNEL_WORK(echo, out, cupact_arg_array(&array)), nullptr, 0,
                        node));
    if (!as_child)
        return graph;
    OK(cupact_graph_create(0, &parent));
    OK(cupact_graph_add(parent, &(cupact_work){CUPACT_WORK_CHILD, .child = graph}, nullptr, 0,
                        nullptr));
    cupact_release(graph);
    return parent;
}

TEST(edits_and_updates_cannot_run_ahead_of_the_gpu) {
    enum {
        EDIT,
        UPDATE,
        UPDATE_CHILD
    };
    for (int way = EDIT; way <= UPDATE_CHILD; way++) {
        finish(set_up_stalled());
        cupact_node node = 0;
        cupact_executable *executable = nullptr;
        cupact_graph *graph = graph_of(new_array(1), way == UPDATE_CHILD, &node);
        OK(cupact_graph_instantiate(graph, &executable));
        cupact_release(graph);
        latch *gate = hold(stream);
        cupact_set_interrupt_check(always_interrupt);
        int launched = 0;
        for (; launched < 100; launched++) {
            cupact_array array = new_array(GIB / 4);
            graph = way == EDIT ? nullptr : graph_of(array, way == UPDATE_CHILD, nullptr);
            OK(graph
                   ? cupact_executable_update(executable, graph)
                   : cupact_executable_edit(executable, &node,
                                            &KERNEL_WORK(echo, out, cupact_arg_array(&array)), 1));
            cupact_release(graph);
            if (has_to_wait(cupact_executable_launch(executable, stream)))
                break;
        }
        CHECK(launched == 5);
        releases = 0;
        cupact_release(executable);
        finish(gate);
        CHECK(releases >= 6);
    }
}

TEST(replays_of_the_same_memory_never_wait) {
    finish(set_up_stalled());
    cupact_executable *executables[2];
    for (size_t i = 0; i < COUNT(executables); i++)
        OK(cupact_graph_instantiate(graph_of(new_array(8 * GIB), false, nullptr), &executables[i]));
    latch *gate = hold(stream);
    cupact_set_interrupt_check(always_interrupt);
    for (size_t i = 0; i < 20; i++)
        OK(cupact_executable_launch(executables[i % COUNT(executables)], stream));
    finish(gate);
}

/* ---- Waits ---- */

static void wait_in_way(int way) {
    cupact_event *event = nullptr;
    cupact_completion *completion = nullptr;
    cupact_array host = cupact_host_array(&(int){}, sizeof(int));
    if (way == 0) {
        OK(cupact_stream_synchronize(stream));
    } else if (way == 1) {
        OK(cupact_device_synchronize(0));
    } else if (way == 2) {
        OK(cupact_event_create(0, &event));
        OK(cupact_event_record(event, stream));
        OK(cupact_event_synchronize(event));
    } else if (way == 3) {
        OK(cupact_on_completion(stream, nullptr, (cupact_owner){}, &completion));
        OK(cupact_completion_wait(completion, -1));
    } else if (way == 4) {
        OK(cupact_copy(stream, &host,
                       &(cupact_array){(void *)out.as.address, .bytes = sizeof(int)}));
    } else {
        CU(cuStreamSynchronize, cupact_stream_handle(stream));
        OK(cupact_release_finished());
    }
}

TEST(each_wait_releases_what_it_has_seen_finish) {
    finish(set_up_stalled());
    for (int round = 0; round < 180; round++) {
        int kind = round / 6 % 3;
        cupact_set_interrupt_check(round / 18 % 2 ? never_interrupt : nullptr);
        cupact_buffer *buffer = kind == 1 ? adopt(new_array(8)) : nullptr;
        cupact_executable *executable = nullptr;
        if (kind == 2) {
            cupact_graph *graph = graph_of(new_array(8), round / 36 % 2, nullptr);
            OK(cupact_graph_instantiate(graph, &executable));
            cupact_release(graph);
            OK(cupact_executable_launch(executable, stream));
        } else {
            CHECK(!launch_waits(stream, buffer ? *cupact_buffer_array(buffer) : new_array(8)));
        }
        cupact_release(buffer);
        cupact_release(executable);
        wait_in_way(round % 6);
        CHECK(releases == round + 1);
    }
}

TEST(waiting_and_dropping_makes_room_under_a_cap) {
    need_model()->set_memory((size_t)10 << 20);
    finish(set_up_stalled());
    for (int i = 0; i < 10; i++) {
        cupact_buffer *buffer = new_buffer((size_t)8 << 20);
        OK(LAUNCH(echo, stream, out, cupact_arg_buffer(buffer)));
        OK(cupact_stream_synchronize(stream));
        cupact_release(buffer);
    }
}

/* ---- A finalizer that does not return ---- */

TEST(running_out_of_memory_does_not_wait_for_a_stuck_finalizer) {
    need_model()->set_memory((size_t)10 << 20);
    new_buffer((size_t)8 << 20);
    stick_finalizer();
    cupact_buffer *buffer = nullptr;
    REFUSED(cupact_buffer_create(0, CUPACT_MEMORY_DEVICE, (size_t)8 << 20, &buffer), NO_MEMORY,
            "allocating");
    unstick_finalizer();
}

TEST(a_stuck_finalizer_holds_up_no_launch_and_keeps_no_fences) {
    enum {
        LAUNCHES = 30000
    };
    finish(set_up_stalled());
    long blocks = heap_blocks();
    stick_finalizer();
    for (int i = 0; i < LAUNCHES; i++) {
        CHECK(!launch_waits(stream, new_array(i < 100 ? GIB : 8)));
        if (i % 500 == 0)
            CU(cuStreamSynchronize, cupact_stream_handle(stream));
    }
    CHECK(releases == 0);
    unstick_finalizer();
    OK(cupact_stream_synchronize(stream));
    OK(cupact_drain());
    CHECK(releases == LAUNCHES && heap_blocks() - blocks < LAUNCHES); /* A fence has two blocks. */
}

static void launch_much(void *done) {
    for (int i = 0; i < 5; i++)
        CHECK(!launch_waits(stream, new_array(GIB)));
    *(atomic_bool *)done = true;
}

TEST(a_finalizer_does_not_wait_for_room) {
    latch *gate = set_up_stalled();
    atomic_bool done = false;
    cupact_release(adopt((cupact_array){.owner = {&done, launch_much}}));
    EVENTUALLY(done);
    finish(gate);
}
