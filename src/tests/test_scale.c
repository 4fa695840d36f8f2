/* Sizes at which quadratic time would pass the time limit, and recursion the end of the stack. */
#include <unistd.h>

#include "test.h"

constexpr int MANY = 100000;
static atomic_int releases;

TEST(a_graph_of_100000_nodes) {
    static cupact_node nodes[MANY];
    cupact_kernel *add = suite_kernel("add");
    cupact_array sum = owned_array(pinned(4), &releases);
    cupact_graph *graph = nullptr;
    cupact_executable *executable = nullptr;
    OK(cupact_graph_create(0, &graph));
    for (int i = 0; i < MANY; i++)
        OK(cupact_graph_add(graph, &KERNEL_WORK(add, cupact_arg_array(&sum), cupact_arg_int(1)),
                            &nodes[i ? i - 1 : 0], i > 0, &nodes[i]));
    OK(cupact_graph_instantiate(graph, &executable));
    for (int i = 0; i < MANY; i++) {
        OK(cupact_graph_remove(graph, nodes[i]));
        OK(cupact_executable_edit(executable, &nodes[i],
                                  &KERNEL_WORK(add, cupact_arg_array(&sum), cupact_arg_int(2)), 1));
    }
    OK(cupact_executable_launch(executable, nullptr));
    cupact_release(executable);
    OK(cupact_stream_synchronize(nullptr));
    CHECK(*(int *)sum.address == 2 * MANY);
    EVENTUALLY(releases == 2 * MANY);
}

static int count_run(void *runs, const cupact_notice *notice) {
    *(atomic_int *)runs += notice->kind == CUPACT_NOTICE_OVER_BUDGET;
    return 0;
}

TEST(a_registry_of_100000_listeners) {
    const model_controls *model = need_model();
    static cupact_listener listeners[MANY];
    static atomic_int calls;
    for (int i = 0; i < MANY; i++)
        OK(cupact_listen_to_device(0, count_run, counted(&calls), &listeners[i]));
    model->notify(0, 1);
    EVENTUALLY(calls == MANY);
    for (int i = 0; i < MANY; i++)
        OK(cupact_listener_remove(listeners[i * 7919 % MANY]));
    OK(cupact_drain());
    CHECK(calls == 2 * MANY);
}

/* Each buffer keeps the one before it, so one release makes them all due. */
TEST(a_chain_of_a_million_cleanups) {
    cupact_buffer *last = nullptr;
    for (int i = 0; i < 10 * MANY; i++) {
        cupact_array array = {.buffer = last, .owner = counted(&releases)};
        OK(cupact_buffer_adopt(&array, &last));
        cupact_release(array.buffer);
    }
    OK(cupact_drain());
    CHECK(releases == 0);
    cupact_release(last);
    OK(cupact_drain());
    CHECK(releases == 10 * MANY && heap_blocks() == 0);
}

static void drop_owner(void (*release)(void *)) {
    cupact_buffer *buffer = nullptr;
    OK(cupact_buffer_adopt(&(cupact_array){.owner = {nullptr, release}}, &buffer));
    cupact_release(buffer);
}

static void release_slowly(void *) {
    usleep(20);
    releases++;
}

static void *make(int kind) {
    static cupact_graph *empty;
    void *made = nullptr;
    if (!empty)
        OK(cupact_graph_create(0, &empty));
    OK(kind == 0   ? cupact_buffer_create(0, CUPACT_MEMORY_DEVICE, 1, (cupact_buffer **)&made)
       : kind == 1 ? cupact_stream_create(0, 0, (cupact_stream **)&made)
       : kind == 2 ? cupact_event_create(0, (cupact_event **)&made)
       : kind == 3 ? cupact_graph_create(0, (cupact_graph **)&made)
                   : cupact_graph_instantiate(empty, (cupact_executable **)&made));
    return made;
}

TEST(making_and_dropping_cannot_outrun_cleanup) {
    for (int kind = 0; kind < 5; kind++) {
        releases = 0;
        for (int dropped = 0; dropped < 4000; dropped++) {
            cupact_release(make(kind));
            CHECK(dropped - releases < 1100);
            drop_owner(release_slowly);
        }
        OK(cupact_drain());
    }
}

static void release_after_a_nap(void *) {
    nap();
    releases++;
}

/* These launches end together, and their finalizers take a second in all. */
TEST(a_long_run_of_finalizers_is_not_taken_for_a_stuck_one) {
    enum {
        LAUNCHES = 900
    };
    cupact_kernel *add = suite_kernel("add");
    cupact_stream *stream = new_stream();
    cupact_array sum = owned_array(pinned(4), nullptr);
    sum.owner.release = release_after_a_nap;
    latch *gate = hold(stream);
    for (int i = 0; i < LAUNCHES; i++)
        OK(LAUNCH(add, stream, cupact_arg_array(&sum), cupact_arg_int(1)));
    open_latch(gate);
    OK(cupact_stream_synchronize(stream));
    EVENTUALLY(releases > 0);
    for (int dropped = 0; releases < LAUNCHES; dropped++) {
        cupact_release(make(2));
        CHECK(dropped < 5000);
    }
}

static atomic_bool is_stuck, may_go_on;

static void release_when_told(void *) {
    is_stuck = true;
    while (!may_go_on)
        nap();
}

/* As when the finalizer needs a lock that this thread holds. */
TEST(a_stuck_finalizer_does_not_stop_making) {
    drop_owner(release_when_told);
    EVENTUALLY(is_stuck);
    for (int i = 0; i < 10000; i++)
        cupact_release(make(i % 5));
    may_go_on = true;
    OK(cupact_drain());
}

/* The cleanup thread destroys each copy while this one works on its source. */
TEST(copies_of_a_graph_are_dropped_while_it_is_edited) {
    cupact_kernel *nothing = suite_kernel("nothing");
    cupact_work work = {.kernel = nothing, .config = &one_thread};
    cupact_graph *graph = nullptr;
    cupact_node node = 0;
    OK(cupact_graph_create(0, &graph));
    for (int i = 0; i < 10000; i++) {
        cupact_graph *clone = nullptr;
        cupact_executable *executable = nullptr;
        OK(cupact_graph_add(graph, &work, nullptr, 0, &node));
        OK(cupact_graph_clone(graph, &clone));
        OK(cupact_graph_add(clone, &(cupact_work){.kind = CUPACT_WORK_CHILD, .child = graph},
                            nullptr, 0, nullptr));
        OK(cupact_graph_instantiate(graph, &executable));
        cupact_release(clone);
        cupact_release(executable);
        OK(cupact_graph_remove(graph, node));
    }
}
