#include "operations.h"

struct world the;
cupact_node nodes[2];
static CUkernel foreign_kernel;
cupact_listener listener;
cupact_array result;
static cupact_array owned;
atomic_int releases;

static int do_nothing(void *) {
    return 0;
}

int hear_nothing(void *unused, const cupact_notice *) {
    return do_nothing(unused);
}

static void ignore_error(void *unused, cupact_status status, const char *message) {
    (void)unused, (void)status, (void)message;
}

#define MADE ((void *)&the.made)
#define OWNER counted(&releases)
#define ADD(array, value) KERNEL_WORK(the.kernel, cupact_arg_array(array), cupact_arg_int(value))
#define TWO_EDITS nodes, ((cupact_work[]){ADD(&owned, 100), ADD(&result, 200)}), 2
#define CONFIG(...) (&(cupact_config){.grid = {16}, .block = {1}, __VA_ARGS__})
#define WORK(...) (&(cupact_work){.kind = CUPACT_WORK_##__VA_ARGS__})

/* Name, owners taken, and the call. */
#define FIRST_USES(X)                                                                              \
    X(first_count, 0, cupact_device_count(&(int){}))                                               \
    X(first_version, 0, cupact_driver_version(&(int){}))                                           \
    X(first_current, 0, cupact_device_current(&(int){}))                                           \
    X(first_stream, 0, cupact_stream_create(CUPACT_CURRENT_DEVICE, 0, MADE))                       \
    X(first_buffer, 0, cupact_buffer_create(0, CUPACT_MEMORY_PINNED, 8, MADE))                     \
    X(first_load, 0, cupact_library_load_file(SUITE_PTX, MADE))                                    \
    X(first_hook, 1, cupact_set_error_hook(ignore_error, OWNER))                                   \
    X(first_completion, 1, cupact_on_completion(nullptr, nullptr, OWNER, MADE))                    \
    X(first_listener, 1, cupact_listen_to_log(hear_nothing, OWNER, &listener))                     \
    X(first_notification, 1, cupact_listen_to_device(1, hear_nothing, OWNER, &listener))
#define LATER_USES(X)                                                                              \
    X(kernel, 0, cupact_library_kernel(the.library, "store", "int*, int", MADE))                   \
    X(global, 0, cupact_library_global(the.library, "suite_global", 0, MADE))                      \
    X(adopt_stream, 1, cupact_stream_adopt(cupact_stream_handle(the.foreign), 0, OWNER, MADE))     \
    X(adopt_kernel, 1, cupact_kernel_adopt(foreign_kernel, "int*, int", OWNER, MADE))              \
    X(adopt_buffer, 1, cupact_buffer_adopt(&owned, MADE))                                          \
    X(locate, 0, cupact_array_locate(&(cupact_array){.address = result.address, .bytes = 4}))      \
    X(event, 0, cupact_event_create(0, MADE))                                                      \
    X(record, 0, cupact_event_record(the.event, the.stream))                                       \
    X(record_legacy, 0, cupact_event_record(the.event, nullptr))                                   \
    X(query_event, 0, cupact_event_query(the.event, &(bool){}))                                    \
    X(await_event, 0, cupact_event_synchronize(the.event))                                         \
    X(wait_event, 0, cupact_stream_wait_event(the.stream, the.event))                              \
    X(wait_stream, 0, cupact_stream_wait_stream(nullptr, the.stream))                              \
    X(wait_legacy, 0, cupact_stream_wait_stream(the.stream, nullptr))                              \
    X(query, 0, cupact_stream_query(the.stream, &(bool){}))                                        \
    X(is_capturing, 0, cupact_stream_is_capturing(the.side, &(bool){}))                            \
    X(synchronize, 0, cupact_stream_synchronize(nullptr))                                          \
    X(launch, 1, LAUNCH(the.kernel, nullptr, cupact_arg_array(&owned), cupact_arg_int(0)))         \
    X(first_launch, 1,                                                                             \
      LAUNCH(the.unlaunched, the.stream, cupact_arg_array(&owned), cupact_arg_int(0)))             \
    X(large_launch, 1,                                                                             \
      cupact_launch(the.kernel, CONFIG(.cluster = {16}, .shared_bytes = 99999), the.stream,        \
                    ARGS(cupact_arg_array(&owned), cupact_arg_int(0))))                            \
    X(fill, 0, cupact_fill(the.stream, cupact_buffer_array(the.buffer), 0, 4))                     \
    X(copy, 1,                                                                                     \
      cupact_copy(the.stream, &(cupact_array){&(int){}, 4, .memory = CUPACT_MEMORY_PAGEABLE},      \
                  &owned))                                                                         \
    X(fill_with, 1,                                                                                \
      cupact_fill_with(the.stream,                                                                 \
                       &(cupact_array){result.address, 0, CUPACT_INT32, .owner = OWNER},           \
                       cupact_arg_int(0)))                                                         \
    X(keep, 1, cupact_keep(nullptr, &owned))                                                       \
    X(keep_until_idle, 1, cupact_keep_until_idle(0, OWNER))                                        \
    X(wait_buffer, 0, cupact_stream_wait_buffer(the.stream, the.buffer))                           \
    X(capture_id, 0, cupact_stream_capture_id(the.side, &(uint64_t){}))                            \
    X(host_function, 1, cupact_host_function(the.stream, do_nothing, OWNER))                       \
    X(completion, 1, cupact_on_completion(the.stream, nullptr, OWNER, MADE))                       \
    X(begin, 0, cupact_capture_begin(the.stream, MADE))                                            \
    X(captured, 1, LAUNCH(the.kernel, the.side, cupact_arg_array(&owned), cupact_arg_int(0)))      \
    X(end, 0, cupact_capture_end(the.capture))                                                     \
    X(graph, 0, cupact_graph_create(0, MADE))                                                      \
    X(add_kernel, 1,                                                                               \
      cupact_graph_add(the.graph,                                                                  \
                       WORK(KERNEL, .kernel = the.kernel, .config = CONFIG(.priority = -1),        \
                            .args = ADD(&owned, 100).args, .count = 2),                            \
                       nodes, 2, nullptr))                                                         \
    X(add_host, 1,                                                                                 \
      cupact_graph_add(the.graph, WORK(HOST, .function = do_nothing, .owner = OWNER), nullptr, 0,  \
                       nullptr))                                                                   \
    X(add_child, 0,                                                                                \
      cupact_graph_add(the.graph, WORK(CHILD, .child = the.child), nullptr, 0, nullptr))           \
    X(edit, 1, cupact_graph_edit(the.graph, nodes[0], &ADD(&owned, 100)))                          \
    X(remove, 0, cupact_graph_remove(the.graph, nodes[0]))                                         \
    X(connect, 0, cupact_graph_connect(the.graph, nodes[0], nodes[1]))                             \
    X(disconnect, 0, cupact_graph_disconnect(the.joined, nodes[0], nodes[1]))                      \
    X(clone, 0, cupact_graph_clone(the.graph, MADE))                                               \
    X(instantiate, 0, cupact_graph_instantiate(the.graph, MADE))                                   \
    X(replay, 0, cupact_executable_launch(the.executable, the.stream))                             \
    X(update, 0, cupact_executable_update(the.executable, the.child))                              \
    X(edit_executable, 1, cupact_executable_edit(the.executable, TWO_EDITS))                       \
    X(edit_updated, 1, cupact_executable_edit(the.updated, TWO_EDITS))                             \
    X(device_wait, 0, cupact_device_synchronize(0))                                                \
    X(abandon, 0, cupact_close(the.capture))                                                       \
    X(trim, 0, cupact_trim())

#define DEFINE(name, owners, call)                                                                 \
    static cupact_status try_##name(void) {                                                        \
        return call;                                                                               \
    }
FIRST_USES(DEFINE)
LATER_USES(DEFINE)

#define LIST(name, owners, call) {#name, owners, try_##name},
const operation first_uses[] = {FIRST_USES(LIST)};
const operation later_uses[] = {LATER_USES(LIST)};

const size_t first_use_count = COUNT(first_uses), later_use_count = COUNT(later_uses);

void set_up(void) {
    the.library = suite_library();
    the.kernel = suite_kernel("add");
    the.unlaunched = suite_kernel("store");
    the.stream = new_stream();
    the.side = new_stream();
    the.foreign = new_stream();
    the.buffer = new_buffer(4);
    OK(cupact_event_create(0, &the.event));
    OK(cupact_buffer_create(0, CUPACT_MEMORY_PINNED, 4, &the.result));
    result = owned = *cupact_buffer_array(the.result);
    owned.owner = OWNER;
    OK(cupact_graph_create(0, &the.graph));
    for (int i = 0; i < 2; i++)
        OK(cupact_graph_add(the.graph, &ADD(&result, i + 1), nullptr, 0, &nodes[i]));
    OK(cupact_graph_clone(the.graph, &the.child));
    OK(cupact_graph_instantiate(the.graph, &the.executable));
    OK(cupact_graph_instantiate(the.graph, &the.updated));
    OK(cupact_executable_update(the.updated, the.child));
    OK(cupact_graph_clone(the.graph, &the.joined));
    OK(cupact_graph_connect(the.joined, nodes[0], nodes[1]));
    CUlibrary foreign = nullptr;
    CU(cuLibraryLoadData, &foreign, suite_ptx(), nullptr, nullptr, 0, nullptr, nullptr, 0);
    CU(cuLibraryGetKernel, &foreign_kernel, foreign, "add");
    OK(cupact_capture_begin(the.side, &the.capture));
}
