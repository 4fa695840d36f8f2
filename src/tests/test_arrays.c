/* PACK-9: an array that would give wrong values is refused by every call that can meet it. */
#include "test.h"

static cupact_stream *stream;
static cupact_kernel *add;
static atomic_int releases;

static cupact_status enqueue(const cupact_work *work) {
    if (work->kind == CUPACT_WORK_KERNEL)
        return cupact_launch(add, work->config, stream, work->args, work->count);
    if (work->kind == CUPACT_WORK_COPY)
        return cupact_copy(stream, work->to, work->from);
    return work->args ? cupact_fill_with(stream, work->to, *work->args)
                      : cupact_fill(stream, work->to, work->value, work->value_bytes);
}

static void check_refused_everywhere(const cupact_work *good, const cupact_work *bad,
                                     cupact_status refusal, const char *cause) {
#define CHECK_REFUSED(call) CHECK((call) == refusal && strstr(cupact_error_message(), cause))
    cupact_graph *graph = nullptr;
    cupact_executable *executable = nullptr;
    cupact_node node = 0;
    CHECK_REFUSED(enqueue(bad));
    OK(cupact_capture_begin(stream, &graph));
    CHECK_REFUSED(enqueue(bad));
    OK(cupact_capture_end(graph));
    CHECK_REFUSED(cupact_graph_add(graph, bad, nullptr, 0, nullptr));
    OK(cupact_graph_add(graph, good, nullptr, 0, &node));
    CHECK_REFUSED(cupact_graph_edit(graph, node, bad));
    OK(cupact_graph_instantiate(graph, &executable));
    CHECK_REFUSED(cupact_executable_edit(executable, &node, bad, 1));
    OK(cupact_drain());
    CHECK(releases == 0);
}

static cupact_array set_up(void) {
    stream = new_stream();
    add = suite_kernel("add");
    return (cupact_array){pinned(24), 24, CUPACT_INT32, .memory = CUPACT_MEMORY_PINNED};
}

static void check_no_work_takes(const cupact_array *good, cupact_array bad, const char *cause) {
    cupact_buffer *adopted = nullptr;
    OK(cupact_buffer_adopt(&bad, &adopted));
    bad.owner = counted(&releases);
    cupact_arg one = cupact_arg_int(1);
#define WORKS_ON(array)                                                                            \
    {                                                                                              \
        KERNEL_WORK(add, cupact_arg_array(array), one),                                            \
            {CUPACT_WORK_COPY, .to = (array), .from = good},                                       \
            {CUPACT_WORK_COPY, .to = good, .from = (array)},                                       \
            {CUPACT_WORK_FILL, .to = (array), .value_bytes = 4}, {                                 \
            CUPACT_WORK_FILL, .to = (array), .args = &one                                          \
        }                                                                                          \
    }
    const cupact_work works[][5] = {WORKS_ON(good), WORKS_ON(&bad),
                                    WORKS_ON(cupact_buffer_array(adopted))};
    for (size_t i = 0; i < 2 * COUNT(*works); i++)
        check_refused_everywhere(&works[0][i / 2], &works[1 + i % 2][i / 2], CUPACT_ERROR_INVALID,
                                 cause);
}

TEST(a_transposed_array_is_refused) {
    cupact_array good = set_up(), transposed = good;
    cupact_array_set_layout(&transposed, 4, 2, (int64_t[]){3, 2}, (int64_t[]){1, 3});
    check_no_work_takes(&good, transposed, "row-major");
    cupact_array_set_layout(&transposed, 4, 2, (int64_t[]){3, 2}, nullptr);
    CHECK(!transposed.has_gaps && transposed.bytes == 24);
}

TEST(an_array_with_no_memory_is_refused_unless_it_is_empty) {
    cupact_array good = set_up(), missing = good;
    missing.address = nullptr;
    check_no_work_takes(&good, missing, "24 bytes at NULL");
    cupact_array empty_elsewhere = {.device = 1};
    OK(LAUNCH(suite_kernel("echo_pointer"), stream, cupact_arg_array(&good),
              cupact_arg_array(&empty_elsewhere)));
}

TEST(a_copy_converts_nothing_but_raw_memory_takes_any_type) {
    cupact_array integers = set_up(), floats = set_up();
    cupact_work good = {CUPACT_WORK_COPY, .to = &integers, .from = &integers};
    cupact_work work = {CUPACT_WORK_COPY, .to = &floats, .from = &integers};
    floats.type = CUPACT_FLOAT32;
    check_refused_everywhere(&good, &work, CUPACT_ERROR_TYPE,
                             "holds float32, but its source int32");
    const cupact_array *raw = cupact_buffer_array(new_buffer(24));
    *(int *)integers.address = 0x3F800000;
    OK(cupact_copy(stream, raw, &integers));
    OK(cupact_copy(stream, &floats, raw));
    OK(cupact_stream_synchronize(stream));
    CHECK(*(float *)floats.address == 1);
}

TEST(an_empty_grid_is_checked_and_launches_nothing) {
    cupact_array word = set_up();
    word.owner = counted(&releases);
    cupact_work work = KERNEL_WORK(add, cupact_arg_array(&word), cupact_arg_int(1));
    work.config = &(cupact_config){.grid = {0, 5}, .block = {32}};
    OK(enqueue(&work));
    REFUSED(cupact_launch(add, work.config, stream, work.args, 1), TYPE, "expected 2 arguments");
    OK(cupact_stream_synchronize(stream));
    CHECK(*(int *)word.address == 0 && releases == 1);

    cupact_graph *graph = nullptr;
    size_t count = 9;
    OK(cupact_capture_begin(stream, &graph));
    OK(enqueue(&work));
    OK(cupact_capture_end(graph));
    OK(cupact_graph_nodes(graph, nullptr, 0, &count));
    cupact_release(graph);
    EVENTUALLY(count == 0 && releases == 2);
}

TEST(a_node_with_an_empty_grid_does_nothing_and_can_be_edited) {
    static const cupact_config settings[] = {
        {.shared_bytes = 99999}, {.cooperative = true}, {.cluster = {16}}, {.cluster = {2, 2}}};
    for (size_t i = 0; i < COUNT(settings); i++) {
        cupact_array word = set_up();
        cupact_config config = settings[i];
        config.block[0] = 32;
        config.grid[1] = 2;
        cupact_work work = KERNEL_WORK(add, cupact_arg_array(&word), cupact_arg_int(1));
        work.config = &config;
        cupact_graph *graph = nullptr;
        cupact_executable *executable = nullptr;
        cupact_node node = 0;
        OK(cupact_graph_create(0, &graph));
        OK(cupact_graph_add(graph, &work, nullptr, 0, &node));
        OK(cupact_graph_instantiate(graph, &executable));
        work.kernel = nullptr;
        for (int turn = 0; turn < 5; turn++) {
            OK(cupact_executable_launch(executable, stream));
            OK(cupact_stream_synchronize(stream));
            CHECK(*(int *)word.address == (turn + 1) / 2);
            config.grid[0] = turn % 2 ? 0 : 16;
            OK(turn < 2 ? cupact_executable_edit(executable, &node, &work, 1)
                        : cupact_graph_edit(graph, node, &work));
            OK(turn < 2 ? CUPACT_OK : cupact_executable_update(executable, graph));
        }
        config.grid[0] = 0;
        config.dependent = true;
        work.kernel = add;
        REFUSED(cupact_graph_add(graph, &work, nullptr, 0, nullptr), INVALID,
                "dependent launch of 0");
    }
}

TEST(a_huge_integer_is_called_an_integer) {
    cupact_array out = set_up();
    cupact_arg huge = {CUPACT_ARG_HUGE_INT, .as.real = {0x1p66}}, small = cupact_arg_int(1);
    REFUSED(LAUNCH(suite_kernel("echo_padded"), stream, cupact_arg_array(&out), small, huge, small),
            TYPE, "an integer of more than 64 bits");
    OK(LAUNCH(suite_kernel("echo_double"), stream, cupact_arg_array(&out), huge));
    OK(cupact_stream_synchronize(stream));
    CHECK(*(double *)out.address == 0x1p66);
}
