/* What a binding needs to share memory and streams with another library. */
#include "test.h"

static atomic_int releases;

static cupact_buffer *view_of(const cupact_buffer *buffer, cupact_owner owner) {
    cupact_array part = *cupact_buffer_array(buffer);
    part.owner = owner;
    cupact_buffer *view = nullptr;
    OK(cupact_buffer_adopt(&part, &view));
    return view;
}

TEST(an_array_is_kept_for_another_librarys_work) {
    for (int legacy = 0; legacy < 2; legacy++) {
        cupact_stream *stream = legacy ? nullptr : new_stream();
        cupact_array array = cupact_host_array(&array, 1 << 20);
        array.owner = counted(&releases);
        array.has_gaps = array.read_only = true;
        latch *gate = hold(stream);
        OK(cupact_keep(stream, &array));
        OK(cupact_release_finished());
        OK(cupact_drain());
        CHECK(releases == legacy);
        open_latch(gate);
        EVENTUALLY(releases == legacy + 1);
    }
    REFUSED(cupact_keep(nullptr, nullptr), INVALID, "array is NULL");
}

TEST(an_array_that_is_kept_in_a_capture_lasts_as_long_as_its_graph) {
    cupact_stream *stream = new_stream();
    cupact_kernel *nothing = suite_kernel("nothing");
    cupact_array array = owned_array(pinned(4), &releases);
    cupact_graph *graph = nullptr;
    cupact_executable *executable = nullptr;
    OK(cupact_capture_begin(stream, &graph));
    OK(cupact_launch(nothing, &one_thread, stream, nullptr, 0));
    OK(cupact_keep(stream, &array));
    OK(cupact_capture_end(graph));
    size_t count = 0;
    OK(cupact_graph_nodes(graph, nullptr, 0, &count));
    OK(cupact_graph_instantiate(graph, &executable));
    cupact_release(graph);
    OK(cupact_trim());
    CHECK(count == 1 && releases == 0);
    cupact_release(executable);
    EVENTUALLY(releases == 1);
}

TEST(an_owner_is_kept_until_its_device_is_idle) {
    OK(cupact_keep_until_idle(0, counted(&releases)));
    OK(cupact_stream_synchronize(nullptr));
    OK(cupact_drain());
    CHECK(releases == 0);
    OK(cupact_device_synchronize(0));
    CHECK(releases == 1);
    need_model();
    OK(cupact_keep_until_idle(1, counted(&releases)));
    OK(cupact_device_synchronize(0));
    CHECK(releases == 1);
    OK(cupact_trim());
    CHECK(releases == 2);
}

TEST(arrays_behind_a_struct_are_kept_and_not_passed) {
    cupact_kernel *store = suite_kernel("store");
    cupact_stream *stream = new_stream();
    int *word = pinned(sizeof *word);
    cupact_array array = owned_array(word, &releases), borrowed = array;
    array.has_gaps = array.read_only = true;
    borrowed.owner = (cupact_owner){};
    cupact_arg address = cupact_arg_address(word), five = cupact_arg_int(5);
    cupact_arg kept = cupact_arg_kept(&array);
    latch *gate = hold(stream);
    OK(LAUNCH(store, stream, address, five, kept, cupact_arg_kept(&borrowed), kept));
    OK(cupact_drain());
    CHECK(releases == 0);
    open_latch(gate);
    OK(cupact_stream_synchronize(stream));
    CHECK(*word == 5 && releases == 2);

    cupact_graph *graph = nullptr;
    OK(cupact_graph_create(0, &graph));
    OK(cupact_graph_add(graph, &KERNEL_WORK(store, address, five, kept), nullptr, 0, nullptr));
    OK(cupact_drain());
    CHECK(releases == 2);
    cupact_release(graph);
    OK(cupact_drain());
    CHECK(releases == 3);

    REFUSED(LAUNCH(store, stream, address, kept), TYPE, "expected 2 arguments, got 1");
    REFUSED(LAUNCH(store, stream, kept, five), TYPE, "got an array that is only kept");
    REFUSED(LAUNCH(store, stream, address, five, cupact_arg_kept(nullptr)), INVALID,
            "array is NULL");
    array.memory = CUPACT_MEMORY_PAGEABLE;
    REFUSED(LAUNCH(store, stream, address, five, kept), INVALID, "only kept: expected memory");
}

TEST(sharing_is_noted_for_all_parts_of_the_memory) {
    cupact_buffer *whole = new_buffer(8), *other = new_buffer(8);
    cupact_buffer *view = view_of(whole, (cupact_owner){});
    cupact_buffer *owned_view = view_of(view, counted(&releases));
    CHECK(!cupact_buffer_is_shared(whole) && !cupact_buffer_is_shared(nullptr));
    cupact_buffer_share(owned_view);
    cupact_buffer_share(nullptr);
    CHECK(cupact_buffer_is_shared(whole) && cupact_buffer_is_shared(view));
    CHECK(!cupact_buffer_is_shared(other));
}

TEST(a_view_of_a_view_keeps_the_owners_and_no_chain) {
    cupact_buffer *whole = new_buffer(8);
    cupact_buffer *view = view_of(whole, counted(&releases));
    cupact_release(whole);
    long blocks = heap_blocks();
    for (int i = 0; i < 100000; i++) {
        cupact_buffer *next = view_of(view, (cupact_owner){});
        cupact_release(view);
        view = next;
    }
    OK(cupact_drain());
    CHECK(heap_blocks() <= blocks + 1 && releases == 0);
    OK(cupact_fill(nullptr, cupact_buffer_array(view), 0, 1));
    cupact_release(view);
    OK(cupact_stream_synchronize(nullptr));
    CHECK(releases == 1);
}

static void check_wait(cupact_buffer *buffer, bool is_expected) {
    cupact_stream *importer = new_stream();
    OK(cupact_stream_wait_buffer(importer, buffer));
    bool idle = false;
    for (int naps = 0; naps < (is_expected ? 50 : 10000) && !idle && nap(); naps++)
        OK(cupact_stream_query(importer, &idle));
    CHECK(idle != is_expected);
}

TEST(a_stream_waits_for_the_work_on_a_buffers_memory_and_no_other) {
    cupact_stream *stream = new_stream();
    cupact_kernel *add = suite_kernel("add");
    cupact_buffer *used = new_buffer(4), *replayed = new_buffer(4), *unused = new_buffer(4);
    cupact_buffer *view = view_of(used, counted(&releases));
    cupact_graph *graph = nullptr;
    cupact_executable *executable = nullptr;
    OK(cupact_graph_create(0, &graph));
    OK(cupact_graph_add(graph, &KERNEL_WORK(add, cupact_arg_buffer(replayed), cupact_arg_int(1)),
                        nullptr, 0, nullptr));
    OK(cupact_graph_instantiate(graph, &executable));
    latch *gate = hold(stream);
    for (int i = 0; i < 3; i++)
        OK(LAUNCH(add, stream, cupact_arg_buffer(view), cupact_arg_int(1)));
    check_wait(replayed, false);
    OK(cupact_executable_launch(executable, stream));
    check_wait(unused, false);
    check_wait(used, true);
    check_wait(replayed, true);
    open_latch(gate);
    OK(cupact_device_synchronize(0));
    check_wait(used, false);
    OK(cupact_capture_begin(stream, &graph));
    REFUSED(cupact_stream_wait_buffer(stream, used), CAPTURE, "outside its capture");
    OK(cupact_capture_end(graph));
}

static uint64_t capture_id(cupact_stream *stream) {
    uint64_t id = 99;
    OK(cupact_stream_capture_id(stream, &id));
    return id;
}

TEST(streams_in_one_capture_have_its_number) {
    cupact_stream *origin = new_stream(), *joined = new_stream();
    uint64_t earlier = 0;
    for (int i = 0; i < 2; i++) {
        cupact_graph *graph = nullptr;
        OK(cupact_capture_begin(origin, &graph));
        uint64_t id = capture_id(origin);
        CHECK(id && id != earlier && !capture_id(joined) && !capture_id(nullptr));
        OK(cupact_stream_wait_stream(joined, origin));
        CHECK(capture_id(joined) == id);
        OK(cupact_stream_wait_stream(origin, joined));
        OK(cupact_capture_end(graph));
        CHECK(!capture_id(origin) && !capture_id(joined));
        earlier = id;
    }
}

TEST(a_preserved_handle_stays_valid_and_serves_a_new_stream_once_idle) {
    cupact_stream *stream = new_stream(), *adopted = nullptr, *urgent = nullptr;
    void *handle = cupact_stream_handle(stream);
    OK(cupact_stream_adopt(handle, 0, (cupact_owner){}, &adopted));
    CHECK(!cupact_stream_preserve(adopted) && !cupact_stream_preserve(nullptr));
    CHECK(cupact_stream_preserve(stream));
    OK(cupact_close(stream));
    CHECK(!cupact_stream_preserve(stream));
    cupact_release(stream);
    OK(cupact_drain());

    latch *gate = hold(adopted);
    CHECK(cupact_stream_handle(new_stream()) != handle);
    open_latch(gate);
    OK(cupact_stream_synchronize(adopted));
    cupact_graph *graph = nullptr;
    OK(cupact_capture_begin(adopted, &graph));
    CHECK(cupact_stream_handle(new_stream()) != handle);
    OK(cupact_capture_end(graph));
    OK(cupact_stream_create(0, -1, &urgent));
    CHECK(cupact_stream_handle(urgent) != handle);
    for (int i = 0; i < 3; i++) {
        stream = new_stream();
        CHECK(cupact_stream_handle(stream) == handle);
        cupact_release(stream);
        OK(cupact_drain());
    }
    OK(cupact_stream_synchronize(adopted));
}
