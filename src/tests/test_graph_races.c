/* Graphs and events where one call meets another, or meets what an earlier one left. */
#include "test.h"

static cupact_stream *stream;
static cupact_kernel *add, *store;
static int *word;

#define ADD(value) KERNEL_WORK(add, cupact_arg_address(word), cupact_arg_int(value))
#define STORE(value) KERNEL_WORK(store, cupact_arg_address(word), cupact_arg_int(value))

static cupact_graph *graph_of(int value, cupact_node *node) {
    if (!stream) {
        stream = new_stream();
        add = suite_kernel("add");
        store = suite_kernel("store");
        word = pinned(sizeof *word);
    }
    cupact_graph *graph = nullptr;
    OK(cupact_graph_create(0, &graph));
    OK(cupact_graph_add(graph, &ADD(value), nullptr, 0, node));
    return graph;
}

static cupact_executable *instantiate(cupact_graph *graph) {
    cupact_executable *executable = nullptr;
    OK(cupact_graph_instantiate(graph, &executable));
    return executable;
}

/* What one launch makes of 100. */
static int replay(cupact_executable *executable) {
    *word = 100;
    OK(cupact_executable_launch(executable, stream));
    OK(cupact_stream_synchronize(stream));
    return *word;
}

/* ---- Batches ---- */

static cupact_kernel *store_of_another_library(void) {
    cupact_library *library = nullptr;
    cupact_kernel *kernel = nullptr;
    OK(cupact_library_load_file(SUITE_PTX, &library));
    OK(cupact_library_kernel(library, "store", "int*, int", &kernel));
    cupact_release(library);
    return kernel;
}

TEST(edits_of_one_node_in_a_batch_follow_one_another) {
    for (int updated = 0; updated < 2; updated++) {
        cupact_node node = 0;
        cupact_graph *graph = graph_of(1, &node);
        cupact_executable *executable = instantiate(graph);
        if (updated)
            OK(cupact_executable_update(executable, graph));
        cupact_node twice[] = {node, node};
        store = store_of_another_library();
        OK(cupact_executable_edit(executable, twice, (cupact_work[]){STORE(2), ADD(3)}, 2));
        cupact_release(store);
        OK(cupact_trim());
        CHECK(replay(executable) == 103);
        OK(cupact_executable_edit(executable, &node, &ADD(4), 1));
        CHECK(replay(executable) == 104);

        store = suite_kernel("store");
        cupact_work works[] = {STORE(5), STORE(6)};
        works[1].kernel = nullptr;
        OK(cupact_executable_edit(executable, twice, works, 2));
        CHECK(replay(executable) == 6);
    }
}

TEST(the_private_clone_follows_a_kernel_there_and_back) {
    cupact_node node = 0;
    cupact_executable *executable = instantiate(graph_of(1, &node));
    watch_calls("cuGraphNodeSetParams");
    OK(cupact_executable_edit(executable, (cupact_node[]){node, node},
                              (cupact_work[]){STORE(2), ADD(3)}, 2));
    CHECK(watched_calls == 2);
}

/* ---- Updates ---- */

TEST(an_updated_executable_is_independent_of_its_graph) {
    for (int change = 0; change < 7; change++) {
        cupact_node first = 0, second = 0;
        cupact_graph *graph = graph_of(1, &first);
        OK(cupact_graph_add(graph, &ADD(10), &first, 1, &second));
        cupact_executable *executable = instantiate(graph);
        OK(cupact_executable_update(executable, graph));
        int graph_gives = (int[]){120, 7, 110, 116, 0, 0, 111}[change];
        if (change == 0)
            OK(cupact_graph_edit(graph, first, &ADD(10)));
        if (change == 1)
            OK(cupact_graph_edit(graph, second, &STORE(7)));
        if (change == 2)
            OK(cupact_graph_remove(graph, first));
        if (change == 3)
            OK(cupact_graph_add(graph, &ADD(5), &second, 1, nullptr));
        if (change == 4)
            OK(cupact_graph_disconnect(graph, first, second));
        if (change == 5)
            OK(cupact_close(graph));
        OK(cupact_drain());
        CHECK(replay(executable) == 111);
        OK(cupact_executable_edit(executable, &second, &ADD(20), 1));
        CHECK(replay(executable) == 121);
        CHECK(!graph_gives || replay(instantiate(graph)) == graph_gives);
    }
}

TEST(new_arguments_and_updates_clone_nothing) {
    cupact_node node = 0;
    cupact_graph *graph = graph_of(1, &node);
    cupact_executable *executable = instantiate(graph);
    watch_calls("cuGraphClone");
    for (int value = 2; value < 5; value++) {
        OK(cupact_graph_edit(graph, node, &ADD(value)));
        OK(cupact_executable_update(executable, graph));
        CHECK(replay(executable) == 100 + value);
    }
    CHECK(watched_calls == 0);
}

/* The cleanup thread destroys what the executable was made from, while that is being launched. */
TEST(updates_and_launches_go_on_while_old_graphs_are_destroyed) {
    cupact_node node = 0;
    for (int round = 0; round < 300; round++) {
        cupact_graph *graph = graph_of(1, &node);
        cupact_executable *executable = instantiate(graph);
        *word = 0;
        for (int turn = 0; turn < 4; turn++) {
            cupact_release(graph);
            OK(cupact_executable_update(executable, graph = graph_of(2, &node)));
            for (int launch = 0; launch < 5; launch++)
                OK(cupact_executable_launch(executable, stream));
        }
        cupact_release(graph);
        cupact_release(executable);
        OK(cupact_stream_synchronize(stream));
        CHECK(*word == 40);
    }
}

static void instantiate_and_drop(void *graph) {
    cupact_release(instantiate(graph));
}

TEST(cleanup_goes_on_while_a_dropped_graphs_relative_instantiates) {
    const model_controls *model = need_model();
    cupact_graph *graph = graph_of(1, nullptr), *clone = nullptr;
    OK(cupact_graph_clone(graph, &clone));
    cupact_executable *executable = instantiate(graph);
    atomic_int releases = 0;
    cupact_array kept = owned_array(word, &releases);
    OK(cupact_graph_add(clone, &KERNEL_WORK(add, cupact_arg_array(&kept), cupact_arg_int(1)),
                        nullptr, 0, nullptr));
    pthread_t thread =
        start_parked((parking){"cuGraphInstantiateWithFlags", false, instantiate_and_drop, graph});
    cupact_release(clone);
    cupact_release(executable);
    cupact_stream *other = nullptr;
    OK(cupact_stream_adopt(nullptr, 0, counted(&releases), &other));
    cupact_release(other);
    OK(cupact_drain());
    CHECK(is_parked && releases == 2);
    resume(thread);
    OK(cupact_drain());
    CHECK(model->live(MODEL_GRAPHS) == 1 && model->live(MODEL_EXECUTABLES) == 0);
}

/* ---- Events ---- */

static cupact_event *event;
static atomic_bool stop;

static cupact_graph *begin_capture(void) {
    cupact_graph *graph = graph_of(1, nullptr);
    cupact_release(graph);
    if (!event)
        OK(cupact_event_create(0, &event));
    OK(cupact_capture_begin(stream, &graph));
    OK(LAUNCH(add, stream, cupact_arg_address(word), cupact_arg_int(1)));
    return graph;
}

static void check_whole(cupact_graph *capture) {
    OK(cupact_capture_end(capture));
    cupact_executable *executable = instantiate(capture);
    CHECK(replay(executable) == 101);
    cupact_release(executable);
    cupact_release(capture);
}

static void record(void *) {
    OK(cupact_event_record(event, stream));
}

TEST(an_event_is_refused_as_soon_as_a_capture_records_it) {
    cupact_graph *capture = begin_capture();
    bool reached = false;
    pthread_t thread = start_parked((parking){"cuEventRecord", true, record, nullptr});
    REFUSED(cupact_event_query(event, &reached), CAPTURE, "recorded in a capture");
    REFUSED(cupact_event_synchronize(event), CAPTURE, "recorded in a capture");
    REFUSED(cupact_stream_wait_event(nullptr, event), CAPTURE, "cannot join");
    resume(thread);
    check_whole(capture);
    OK(cupact_event_record(event, stream));
    OK(cupact_event_synchronize(event));
}

static void query(void *) {
    OK(cupact_event_query(event, &(bool){}));
}

TEST(a_capture_cannot_record_an_event_that_a_thread_keeps_asking_about) {
    cupact_graph *capture = begin_capture();
    pthread_t thread = start_parked((parking){"cuEventQuery", false, query, nullptr});
    REFUSED(cupact_event_record(event, stream), CAPTURE, "another thread");
    resume(thread);
    query(nullptr);
    check_whole(capture);
}

static void *keep_asking(void *unused) {
    for (bool reached = false; !stop;) {
        cupact_status status = cupact_event_query(event, &reached);
        CHECK(status == CUPACT_OK || strstr(cupact_error_message(), "recorded in a capture"));
    }
    return unused;
}

TEST(polling_an_event_breaks_no_capture) {
    check_whole(begin_capture());
    pthread_t thread;
    pthread_create(&thread, nullptr, keep_asking, nullptr);
    for (int round = 0; round < 200; round++) {
        cupact_graph *capture = begin_capture();
        record(nullptr);
        check_whole(capture);
        record(nullptr);
    }
    stop = true;
    pthread_join(thread, nullptr);
}
