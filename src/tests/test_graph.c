#include "test.h"

static cupact_stream *stream;
static cupact_kernel *append;
static int *entries;

static cupact_graph *new_graph(void) {
    if (!stream) {
        stream = new_stream();
        append = suite_kernel("append");
        entries = pinned(64);
    }
    cupact_graph *graph = nullptr;
    OK(cupact_graph_create(0, &graph));
    return graph;
}

#define DIGIT(digit) KERNEL_WORK(append, cupact_arg_address(entries), cupact_arg_int(digit))

static cupact_node add_digit(cupact_graph *graph, int digit, cupact_node after) {
    cupact_node node = 0;
    OK(cupact_graph_add(graph, &DIGIT(digit), &after, after != 0, &node));
    return node;
}

static cupact_executable *instantiate(cupact_graph *graph) {
    cupact_executable *executable = nullptr;
    OK(cupact_graph_instantiate(graph, &executable));
    return executable;
}

/* The digits that one launch appends, as a number. */
static int replay(cupact_executable *executable) {
    entries[0] = 0;
    OK(cupact_executable_launch(executable, stream));
    OK(cupact_stream_synchronize(stream));
    int digits = 0;
    for (int i = 1; i <= entries[0]; i++)
        digits = digits * 10 + entries[i];
    return digits;
}

TEST(dependencies_and_nodes_can_be_changed) {
    cupact_graph *graph = new_graph();
    cupact_node first = add_digit(graph, 1, 0);
    cupact_node second = add_digit(graph, 2, first);
    cupact_node third = add_digit(graph, 3, second);
    CHECK(replay(instantiate(graph)) == 123);
    OK(cupact_graph_disconnect(graph, first, second));
    REFUSED(cupact_graph_disconnect(graph, first, second), DRIVER, "must be connected");
    OK(cupact_graph_connect(graph, third, first));
    CHECK(replay(instantiate(graph)) == 231);
    OK(cupact_graph_remove(graph, second));
    REFUSED(cupact_graph_remove(graph, second), NOT_FOUND, "was removed");
    REFUSED(cupact_graph_remove(new_graph(), first), NOT_FOUND, "another graph");
    OK(cupact_graph_edit(graph, third, &DIGIT(7)));
    CHECK(replay(instantiate(graph)) == 71);

    cupact_node nodes[3] = {};
    size_t count = 0;
    OK(cupact_graph_nodes(graph, nodes, 1, &count));
    CHECK(count == 2 && nodes[0] == first && nodes[1] == 0);
    OK(cupact_graph_connect(graph, first, third));
    cupact_executable *cycle = nullptr;
    REFUSED(cupact_graph_instantiate(graph, &cycle), DRIVER, "no cycle");
}

TEST(captured_nodes_take_new_arguments_all_or_none) {
    cupact_graph *graph = new_graph();
    OK(cupact_capture_begin(stream, &graph));
    for (int digit = 1; digit <= 3; digit++)
        OK(LAUNCH(append, stream, cupact_arg_address(entries), cupact_arg_int(digit)));
    OK(cupact_capture_end(graph));
    cupact_node nodes[3];
    size_t count = 0;
    OK(cupact_graph_nodes(graph, nodes, 3, &count));
    cupact_executable *executable = instantiate(graph);
    OK(cupact_close(graph));
    OK(cupact_close(append));
    OK(cupact_drain());

    cupact_work works[] = {DIGIT(4), DIGIT(5), DIGIT(6)};
    REFUSED(cupact_executable_edit(executable, nodes, works, 3), CLOSED, "kernel is closed");
    for (int i = 0; i < 3; i++)
        works[i].kernel = nullptr, works[i].config = nullptr;
    works[2].count = 1;
    REFUSED(cupact_executable_edit(executable, nodes, works, 3), TYPE,
            "edit 3 of 3: kernel append");
    CHECK(count == 3 && replay(executable) == 123);
    works[2].count = 2;
    OK(cupact_executable_edit(executable, nodes, works, 3));
    CHECK(replay(executable) == 456);
}

TEST(after_an_update_the_nodes_are_the_new_graphs) {
    cupact_graph *old = new_graph(), *new = new_graph();
    cupact_node old_node = add_digit(old, 2, add_digit(old, 1, 0));
    cupact_node new_node = add_digit(new, 3, 0);
    cupact_executable *executable = instantiate(old);
    REFUSED(cupact_executable_update(executable, new), INVALID, "topology");
    add_digit(new, 4, new_node);
    OK(cupact_executable_update(executable, new));
    CHECK(replay(executable) == 34);
    REFUSED(cupact_executable_edit(executable, &old_node, &DIGIT(5), 1), NOT_FOUND,
            "another graph");
    OK(cupact_executable_edit(executable, &new_node, &DIGIT(5), 1));
    CHECK(replay(executable) == 54 && replay(instantiate(new)) == 34);
}

TEST(a_child_is_copied_and_can_be_replaced) {
    cupact_graph *parent = new_graph(), *child = new_graph();
    cupact_node first = add_digit(parent, 1, 0);
    cupact_node inner = add_digit(child, 2, 0);
    cupact_node outer = 0;
    cupact_work work = {.kind = CUPACT_WORK_CHILD, .child = child};
    REFUSED(cupact_graph_add(child, &work, nullptr, 0, nullptr), INVALID, "its own child");
    OK(cupact_graph_add(parent, &work, &first, 1, &outer));
    add_digit(child, 3, inner);
    cupact_executable *executable = instantiate(parent);
    CHECK(replay(executable) == 12);
    OK(cupact_graph_edit(parent, outer, &work));
    CHECK(replay(instantiate(parent)) == 123);
    REFUSED(cupact_executable_edit(executable, &outer, &work, 1), UNSUPPORTED, "update the whole");
    REFUSED(cupact_graph_edit(parent, first, &work), INVALID, "kind");
}

TEST(copy_and_fill_nodes_run_and_can_be_edited) {
    cupact_graph *graph = new_graph();
    const cupact_array *middle = cupact_buffer_array(new_buffer(8));
    cupact_array end = {.address = pinned(8), .bytes = 8, .memory = CUPACT_MEMORY_PINNED};
    cupact_work fill = {.kind = CUPACT_WORK_FILL, .to = middle, .value = 0x0102, .value_bytes = 2};
    cupact_work copy = {.kind = CUPACT_WORK_COPY, .to = &end, .from = middle};
    cupact_node filler = 0;
    OK(cupact_graph_add(graph, &fill, nullptr, 0, &filler));
    OK(cupact_graph_add(graph, &copy, &filler, 1, nullptr));
    cupact_executable *executable = instantiate(graph);
    replay(executable);
    CHECK(*(uint64_t *)end.address == 0x0102010201020102);
    fill.value = 7;
    OK(cupact_executable_edit(executable, &filler, &fill, 1));
    replay(executable);
    CHECK(*(uint64_t *)end.address == 0x0007000700070007);
    end.memory = CUPACT_MEMORY_PAGEABLE;
    REFUSED(cupact_graph_add(graph, &copy, nullptr, 0, nullptr), INVALID, "pageable");
    fill.to = cupact_buffer_array(new_buffer(0));
    REFUSED(cupact_graph_add(graph, &fill, nullptr, 0, nullptr), INVALID, "0 bytes");
}

TEST(a_node_has_its_launch_settings_and_keeps_them) {
    cupact_graph *graph = new_graph();
    cupact_library *library = nullptr;
    cupact_kernel *report = nullptr;
    OK(cupact_library_load_file(SUITE_PTX, &library));
    OK(cupact_library_kernel(library, "report_geometry", "struct geometry*", &report));
    geometry *seen = pinned(2 * sizeof *seen);
    cupact_config configs[] = {
        {.grid = {16}, .block = {2}, .cluster = {16}, .priority = -1, .dependent = true},
        {.grid = {2}, .block = {1}, .shared_bytes = 100000, .cooperative = true}};
    cupact_node last = add_digit(graph, 1, 0);
    cupact_work work;
    for (int i = 0; i < 2; i++) {
        work = KERNEL_WORK(report, cupact_arg_address(&seen[i]));
        work.config = &configs[i];
        OK(cupact_graph_add(graph, &work, &last, 1, &last));
    }
    replay(instantiate(graph));
    CHECK(seen[0].cluster[0] == 16 && seen[0].block[0] == 2 && !seen[0].cooperative);
    CHECK(seen[1].shared_bytes == 100000 && seen[1].cooperative);
    REFUSED(cupact_graph_edit(graph, last, &DIGIT(1)), INVALID, "cooperative");
}

TEST(an_update_never_loses_priorities) {
    cupact_graph *plain = new_graph(), *urgent = new_graph();
    add_digit(plain, 1, 0);
    cupact_work work = DIGIT(2);
    work.config = &(cupact_config){.grid = {1}, .block = {1}, .priority = -1};
    OK(cupact_graph_add(urgent, &work, nullptr, 0, nullptr));
    cupact_executable *without = instantiate(plain), *with = instantiate(urgent);
    REFUSED(cupact_executable_update(without, urgent), INVALID, "priorities");
    CHECK(replay(without) == 1);
    OK(cupact_executable_update(with, urgent));
    CHECK(replay(with) == 2);
}

TEST(what_would_break_a_capture_is_refused_and_it_goes_on) {
    cupact_graph *graph = new_graph(), *second = nullptr;
    cupact_executable *executable = instantiate(graph);
    cupact_stream *side = new_stream();
    cupact_event *event = nullptr;
    bool answer = false;
    OK(cupact_event_create(0, &event));
    REFUSED(cupact_capture_end(graph), CAPTURE, "not being captured");
    REFUSED(cupact_capture_begin(nullptr, &graph), CAPTURE, "default stream");
    OK(cupact_capture_begin(stream, &graph));
    CHECK(cupact_stream_is_capturing(stream, &answer) == CUPACT_OK && answer);
    REFUSED(cupact_capture_begin(stream, &second), CAPTURE, "another capture");
    REFUSED(cupact_graph_clone(graph, &second), CAPTURE, "still being captured");
    REFUSED(cupact_stream_synchronize(stream), CAPTURE, "be synchronized");
    REFUSED(cupact_stream_query(stream, &answer), CAPTURE, "be queried");
    REFUSED(cupact_stream_wait_stream(stream, side), CAPTURE, "outside its capture");
    REFUSED(cupact_stream_wait_stream(nullptr, stream), CAPTURE, "cannot join");
    REFUSED(cupact_on_completion(stream, nullptr, (cupact_owner){}, nullptr), CAPTURE,
            "completion");
    REFUSED(cupact_executable_launch(executable, stream), CAPTURE, "as a child");
    REFUSED(cupact_device_synchronize(0), CAPTURE, "would break a capture");
    OK(LAUNCH(append, stream, cupact_arg_address(entries), cupact_arg_int(1)));
    OK(cupact_event_record(event, stream));
    REFUSED(cupact_event_query(event, &answer), CAPTURE, "recorded in a capture");
    OK(cupact_stream_wait_event(side, event));
    OK(LAUNCH(append, side, cupact_arg_address(entries), cupact_arg_int(2)));
    OK(cupact_stream_wait_stream(stream, side));
    OK(cupact_capture_end(graph));
    CHECK(replay(instantiate(graph)) == 12);
}

TEST(dropping_an_open_capture_frees_its_stream_at_once) {
    cupact_graph *graph = new_graph();
    atomic_int releases = 0;
    cupact_array log = owned_array(entries, &releases);
    OK(cupact_capture_begin(stream, &graph));
    OK(LAUNCH(append, stream, cupact_arg_array(&log), cupact_arg_int(1)));
    cupact_release(graph);
    OK(cupact_stream_synchronize(stream));
    EVENTUALLY(releases == 1);
    CHECK(entries[0] == 0);
}

TEST(edits_behind_a_stalled_launch_keep_only_what_it_uses) {
    cupact_graph *graph = new_graph();
    atomic_int launched = 0, unlaunched = 0;
    cupact_array log = owned_array(entries, &launched);
    cupact_work work = KERNEL_WORK(append, cupact_arg_array(&log), cupact_arg_int(1));
    cupact_node node = 0;
    OK(cupact_graph_add(graph, &work, nullptr, 0, &node));
    cupact_executable *executable = instantiate(graph);
    cupact_release(graph);
    latch *gate = hold(stream);
    OK(cupact_executable_launch(executable, stream));
    log.owner = counted(&unlaunched);
    for (int i = 0; i < 1000; i++)
        OK(cupact_executable_edit(executable, &node, &work, 1));
    OK(cupact_drain());
    CHECK(launched == 0 && unlaunched == 999);
    open_latch(gate);
    EVENTUALLY(launched == 1);
}
