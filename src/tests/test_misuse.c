/* Each operation where it must be refused. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "operations.h"

/* Those named in `exempt` need nothing that is missing, and must succeed. */
static void expect_refusals(cupact_status refusal, const char *words, const char *exempt) {
    for (size_t i = 0; i < later_use_count; i++) {
        char name[40];
        snprintf(name, sizeof name, " %s ", test_subject = later_uses[i].name);
        cupact_status status = later_uses[i].call();
        if (strstr(exempt, name))
            OK(status);
        else
            CHECK(status == refusal && strstr(cupact_error_message(), words));
    }
}

TEST(closed_objects_are_refused) {
    set_up();
    void *objects[sizeof the / sizeof(void *)];
    memcpy(objects, &the, sizeof the);
    for (size_t i = 0; i < offsetof(struct world, made) / sizeof(void *); i++)
        OK(cupact_close(objects[i]));
    expect_refusals(CUPACT_ERROR_CLOSED, "is closed",
                    " adopt_stream adopt_kernel locate event synchronize keep_until_idle graph "
                    "abandon device_wait trim ");
}

static int try_in_host_function(void *) {
    expect_refusals(CUPACT_ERROR_HOST_FUNCTION, "host function", " adopt_buffer abandon ");
    REFUSED(cupact_release_finished(), HOST_FUNCTION, "host function");
    REFUSED(cupact_drain(), HOST_FUNCTION, "could wait for itself");
    return 0;
}

TEST(a_host_function_is_refused_the_driver) {
    set_up();
    OK(cupact_host_function(the.stream, try_in_host_function, (cupact_owner){}));
    OK(cupact_stream_synchronize(the.stream));
    OK(cupact_drain());
    CHECK(the.made && releases == 0);
}

TEST(a_forked_child_is_refused_everything) {
    set_up();
    if (fork() == 0) {
        expect_refusals(CUPACT_ERROR_FORKED, "forked", " abandon ");
        REFUSED(cupact_release_finished(), FORKED, "forked");
        REFUSED(cupact_listener_remove(1), FORKED, "forked");
        _exit(0);
    }
    int status = -1;
    wait(&status);
    CHECK(status == 0);
}

static void expect_all(cupact_status refusal, const char *words, const cupact_status *statuses,
                       size_t count) {
    for (size_t i = 0; i < count; i++)
        CHECK(statuses[i] == refusal);
    CHECK(!the.made && strstr(cupact_error_message(), words));
}
#define ALL_REFUSED(refusal, words, ...)                                                           \
    do {                                                                                           \
        cupact_status statuses[] = {__VA_ARGS__};                                                  \
        expect_all(CUPACT_ERROR_##refusal, words, statuses, COUNT(statuses));                      \
    } while (0)

TEST(a_closed_stream_is_refused_beside_open_objects) {
    set_up();
    OK(cupact_close(the.stream));
    ALL_REFUSED(CLOSED, "the stream is closed", cupact_event_record(the.event, the.stream),
                cupact_stream_wait_event(the.stream, the.event),
                cupact_stream_wait_stream(the.stream, nullptr),
                cupact_executable_launch(the.executable, the.stream));
}

TEST(a_device_that_does_not_exist_is_refused) {
    set_up();
    void *out = &the.made;
    cupact_owner owner = counted(&releases);
    int count = 0;
    OK(cupact_device_count(&count));
    for (int device = -2; device <= count; device += count + 2)
        ALL_REFUSED(INVALID, "there is no device", cupact_device_synchronize(device),
                    cupact_stream_create(device, 0, out), cupact_event_create(device, out),
                    cupact_stream_adopt(nullptr, device, owner, out),
                    cupact_buffer_create(device, CUPACT_MEMORY_DEVICE, 1, out),
                    cupact_library_global(the.library, "suite_global", device, out),
                    cupact_kernel_adopt_function(out, device, "", owner, out),
                    cupact_listen_to_device(device, hear_nothing, owner, out),
                    cupact_keep_until_idle(device, owner), cupact_graph_create(device, out));
    OK(cupact_drain());
    CHECK(releases == 0);
}

static void use_graph(cupact_graph *graph, cupact_status refusal, const char *words) {
    void *out = &the.made;
    cupact_work fill = {.kind = CUPACT_WORK_FILL, .to = &result, .value_bytes = 4};
    cupact_work child = {.kind = CUPACT_WORK_CHILD, .child = graph};
    cupact_status statuses[] = {
        cupact_graph_nodes(graph, nullptr, 0, &(size_t){}),
        cupact_graph_add(graph, &fill, nullptr, 0, nullptr),
        cupact_graph_add(the.joined, &child, nullptr, 0, nullptr),
        cupact_graph_edit(graph, nodes[0], &fill),
        cupact_graph_remove(graph, nodes[0]),
        cupact_graph_connect(graph, nodes[0], nodes[1]),
        cupact_graph_clone(graph, out),
        cupact_graph_instantiate(graph, out),
        cupact_executable_update(the.updated, graph),
    };
    expect_all(refusal, words, statuses, COUNT(statuses));
}

TEST(a_graph_is_refused_during_its_capture_and_once_closed) {
    set_up();
    use_graph(the.capture, CUPACT_ERROR_CAPTURE, "still being captured");
    OK(cupact_close(the.graph));
    use_graph(the.graph, CUPACT_ERROR_CLOSED, "is closed");
}

static int overlaps;

static void *intrude(void *unused) {
    use_graph(the.graph, CUPACT_ERROR_BUSY, "must be synchronized");
    ALL_REFUSED(BUSY, "must be synchronized", cupact_capture_end(the.graph),
                cupact_close(the.graph), cupact_close(the.executable),
                cupact_executable_launch(the.executable, nullptr),
                cupact_executable_update(the.executable, the.child),
                cupact_executable_edit(the.executable, nullptr, nullptr, 0));
    overlaps++;
    return unused;
}

static void intrude_on_update(const char *call, bool returning) {
    pthread_t other;
    if (!returning && strcmp(call, "cuGraphExecUpdate") == 0)
        CHECK(!pthread_create(&other, nullptr, intrude, nullptr) && !pthread_join(other, nullptr));
}

TEST(each_exclusive_call_is_refused_while_another_runs) {
    const model_controls *model = need_model();
    set_up();
    model->observe(intrude_on_update);
    OK(cupact_executable_update(the.executable, the.graph));
    CHECK(overlaps == 1);
    OK(cupact_executable_launch(the.executable, nullptr));
}

TEST(null_is_refused_by_name) {
    set_up();
    const cupact_array *array = cupact_buffer_array(the.buffer);
    cupact_owner none = {};
    cupact_work fill = {.kind = CUPACT_WORK_FILL, .to = array, .value_bytes = 1};
    void *out = &the.made;
    cupact_status statuses[] = {
        cupact_close(nullptr),
        cupact_driver_version(nullptr),
        cupact_device_count(nullptr),
        cupact_device_current(nullptr),
        cupact_stream_create(0, 0, nullptr),
        cupact_stream_adopt(nullptr, 0, none, nullptr),
        cupact_stream_is_capturing(nullptr, nullptr),
        cupact_stream_query(nullptr, nullptr),
        cupact_stream_wait_event(nullptr, nullptr),
        cupact_event_create(0, nullptr),
        cupact_event_record(nullptr, nullptr),
        cupact_event_query(the.event, nullptr),
        cupact_event_query(nullptr, out),
        cupact_event_synchronize(nullptr),
        cupact_array_locate(nullptr),
        cupact_buffer_create(0, CUPACT_MEMORY_DEVICE, 1, nullptr),
        cupact_buffer_adopt(nullptr, out),
        cupact_buffer_adopt(array, nullptr),
        cupact_copy(nullptr, nullptr, array),
        cupact_copy(nullptr, array, nullptr),
        cupact_library_load(nullptr, 1, out),
        cupact_library_load("", 1, nullptr),
        cupact_library_load_file(nullptr, out),
        cupact_library_global(nullptr, "", 0, out),
        cupact_library_global(the.library, nullptr, 0, out),
        cupact_library_global(the.library, "", 0, nullptr),
        cupact_library_kernel(nullptr, "", "", out),
        cupact_library_kernel(the.library, nullptr, "", out),
        cupact_library_kernel(the.library, "", "", nullptr),
        cupact_kernel_adopt(nullptr, "", none, out),
        cupact_kernel_adopt(out, "", none, nullptr),
        cupact_kernel_adopt_function(nullptr, 0, "", none, out),
        cupact_launch(the.kernel, &one_thread, nullptr, nullptr, 2),
        cupact_host_function(nullptr, nullptr, none),
        cupact_completion_wait(nullptr, 0),
        cupact_listen_to_log(nullptr, none, out),
        cupact_listen_to_log(hear_nothing, none, nullptr),
        cupact_graph_create(0, nullptr),
        cupact_capture_begin(the.stream, nullptr),
        cupact_capture_end(nullptr),
        cupact_graph_nodes(nullptr, nullptr, 0, out),
        cupact_graph_nodes(the.graph, nullptr, 1, out),
        cupact_graph_nodes(the.graph, nullptr, 0, nullptr),
        cupact_graph_add(nullptr, &fill, nullptr, 0, nullptr),
        cupact_graph_add(the.graph, nullptr, nullptr, 0, nullptr),
        cupact_graph_add(the.graph, &fill, nullptr, 1, nullptr),
        cupact_graph_add(the.graph, &(cupact_work){.kind = CUPACT_WORK_KERNEL}, nullptr, 0,
                         nullptr),
        cupact_graph_add(the.graph, &(cupact_work){.kind = CUPACT_WORK_CHILD}, nullptr, 0, nullptr),
        cupact_graph_edit(nullptr, 1, &fill),
        cupact_graph_remove(nullptr, 1),
        cupact_graph_connect(nullptr, 1, 2),
        cupact_graph_clone(nullptr, out),
        cupact_graph_clone(the.graph, nullptr),
        cupact_graph_instantiate(nullptr, out),
        cupact_graph_instantiate(the.graph, nullptr),
        cupact_executable_launch(nullptr, nullptr),
        cupact_executable_update(nullptr, the.graph),
        cupact_executable_update(the.executable, nullptr),
        cupact_executable_edit(nullptr, out, &fill, 1),
        cupact_executable_edit(the.executable, nullptr, &fill, 1),
        cupact_executable_edit(the.executable, out, nullptr, 1),
    };
    expect_all(CUPACT_ERROR_INVALID, "is NULL", statuses, COUNT(statuses));
}
