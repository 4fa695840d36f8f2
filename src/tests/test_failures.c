/* Fails each public operation's nth request for memory or a thread, and its nth driver call, once
 * and from then on, for every n. Each attempt has a process to itself, and ends with an audit. */
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "test.h"

#define NOTHING_FAILED 42

/* All that an operation may use or make. */
static struct world {
    cupact_library *library;
    cupact_kernel *kernel;
    cupact_stream *stream, *side;
    cupact_event *event;
    cupact_buffer *buffer, *result;
    cupact_graph *graph, *child, *capture;
    cupact_executable *executable, *updated;
    void *made;
} the;
static cupact_node nodes[2];
static cupact_listener listener;
static cupact_array result, owned;
static atomic_int releases;

static int do_nothing(void *unused) {
    (void)unused;
    return 0;
}

static int hear_nothing(void *unused, const cupact_notice *notice) {
    (void)notice;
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

/* Name, owners taken, and the call. The first kind is a first use, with nothing set up. */
#define FIRST_USES(X)                                                                              \
    X(first_count, 0, cupact_device_count(&(int){0}))                                              \
    X(first_stream, 0, cupact_stream_create(CUPACT_CURRENT_DEVICE, 0, MADE))                       \
    X(first_buffer, 0, cupact_buffer_create(0, CUPACT_MEMORY_PINNED, 8, MADE))                     \
    X(first_load, 0, cupact_library_load_file(SUITE_PTX, MADE))                                    \
    X(first_hook, 1, cupact_set_error_hook(ignore_error, OWNER))                                   \
    X(first_completion, 1, cupact_on_completion(NULL, NULL, OWNER, MADE))                          \
    X(first_listener, 1, cupact_listen_to_log(hear_nothing, OWNER, &listener))                     \
    X(first_notification, 1, cupact_listen_to_device(1, hear_nothing, OWNER, &listener))
#define LATER_USES(X)                                                                              \
    X(kernel, 0, cupact_library_kernel(the.library, "store", "int*, int", MADE))                   \
    X(global, 0, cupact_library_global(the.library, "suite_global", 0, MADE))                      \
    X(adopt_stream, 1, cupact_stream_adopt(cupact_stream_handle(the.side), 0, OWNER, MADE))        \
    X(adopt_buffer, 1, cupact_buffer_adopt(&owned, MADE))                                          \
    X(locate, 0, cupact_array_locate(&(cupact_array){.address = result.address, .bytes = 4}))      \
    X(event, 0, cupact_event_create(0, MADE))                                                      \
    X(record, 0, cupact_event_record(the.event, the.stream))                                       \
    X(query_event, 0, cupact_event_query(the.event, &(bool){0}))                                   \
    X(await_event, 0, cupact_event_synchronize(the.event))                                         \
    X(wait_event, 0, cupact_stream_wait_event(the.stream, the.event))                              \
    X(wait_stream, 0, cupact_stream_wait_stream(NULL, the.stream))                                 \
    X(query, 0, cupact_stream_query(the.stream, &(bool){0}))                                       \
    X(is_capturing, 0, cupact_stream_is_capturing(the.side, &(bool){0}))                           \
    X(synchronize, 0, cupact_stream_synchronize(NULL))                                             \
    X(launch, 1, LAUNCH(the.kernel, NULL, cupact_arg_array(&owned), cupact_arg_int(0)))            \
    X(large_launch, 1,                                                                             \
      cupact_launch(the.kernel, CONFIG(.cluster = {16}, .shared_bytes = 99999), the.stream,        \
                    ARGS(cupact_arg_array(&owned), cupact_arg_int(0))))                            \
    X(fill, 0, cupact_fill(the.stream, cupact_buffer_array(the.buffer), 0, 4))                     \
    X(copy, 1,                                                                                     \
      cupact_copy(the.stream, &(cupact_array){&(int){0}, 4, .memory = CUPACT_MEMORY_PAGEABLE},     \
                  &owned))                                                                         \
    X(host_function, 1, cupact_host_function(the.stream, do_nothing, OWNER))                       \
    X(begin, 0, cupact_capture_begin(the.stream, MADE))                                            \
    X(captured, 1, LAUNCH(the.kernel, the.side, cupact_arg_array(&owned), cupact_arg_int(0)))      \
    X(end, 0, cupact_capture_end(the.capture))                                                     \
    X(graph, 0, cupact_graph_create(0, MADE))                                                      \
    X(add_kernel, 1,                                                                               \
      cupact_graph_add(the.graph,                                                                  \
                       WORK(KERNEL, .kernel = the.kernel, .config = CONFIG(.priority = -1),        \
                            .args = ADD(&owned, 100).args, .count = 2),                            \
                       nodes, 2, NULL))                                                            \
    X(add_host, 1,                                                                                 \
      cupact_graph_add(the.graph, WORK(HOST, .function = do_nothing, .owner = OWNER), NULL, 0,     \
                       NULL))                                                                      \
    X(add_child, 0, cupact_graph_add(the.graph, WORK(CHILD, .child = the.child), NULL, 0, NULL))   \
    X(edit, 1, cupact_graph_edit(the.graph, nodes[0], &ADD(&owned, 100)))                          \
    X(remove, 0, cupact_graph_remove(the.graph, nodes[0]))                                         \
    X(connect, 0, cupact_graph_connect(the.graph, nodes[0], nodes[1]))                             \
    X(clone, 0, cupact_graph_clone(the.graph, MADE))                                               \
    X(instantiate, 0, cupact_graph_instantiate(the.graph, MADE))                                   \
    X(replay, 0, cupact_executable_launch(the.executable, the.stream))                             \
    X(update, 0, cupact_executable_update(the.executable, the.child))                              \
    X(edit_executable, 1, cupact_executable_edit(the.executable, TWO_EDITS))                       \
    X(edit_updated, 1, cupact_executable_edit(the.updated, TWO_EDITS))                             \
    X(device_wait, 0, cupact_device_synchronize(1))                                                \
    X(abandon, 0, cupact_close(the.capture))                                                       \
    X(trim, 0, cupact_trim())

#define DEFINE(name, owners, call)                                                                 \
    static cupact_status try_##name(void) {                                                        \
        return call;                                                                               \
    }
FIRST_USES(DEFINE)
LATER_USES(DEFINE)

typedef struct operation {
    const char *name;
    int owners;
    cupact_status (*call)(void);
} operation;
#define LIST(name, owners, call) {#name, owners, try_##name},
static const operation first_uses[] = {FIRST_USES(LIST)};
static const operation later_uses[] = {LATER_USES(LIST)};

static void set_up(void) {
    the.library = suite_library();
    the.kernel = suite_kernel("add");
    the.stream = new_stream();
    the.side = new_stream();
    the.buffer = new_buffer(4);
    OK(cupact_event_create(0, &the.event));
    OK(cupact_buffer_create(0, CUPACT_MEMORY_PINNED, 4, &the.result));
    result = owned = *cupact_buffer_array(the.result);
    owned.owner = OWNER;
    OK(cupact_graph_create(0, &the.graph));
    for (int i = 0; i < 2; i++)
        OK(cupact_graph_add(the.graph, &ADD(&result, i + 1), NULL, 0, &nodes[i]));
    OK(cupact_graph_clone(the.graph, &the.child));
    OK(cupact_graph_instantiate(the.graph, &the.executable));
    OK(cupact_graph_instantiate(the.graph, &the.updated));
    OK(cupact_executable_update(the.updated, the.child));
    OK(cupact_capture_begin(the.side, &the.capture));
}

/* False if the object had to be closed, which only a driver that refuses to undo may cause. */
static bool check_unchanged(cupact_executable *executable) {
    if (cupact_is_closed(executable))
        return false;
    *(int *)result.address = 0;
    OK(cupact_executable_launch(executable, the.stream));
    OK(cupact_stream_synchronize(the.stream));
    CHECK(*(int *)result.address == 3);
    return true;
}

static bool check_graphs_unchanged(void) {
    OK(cupact_drain());
    OK(cupact_stream_synchronize(the.stream));
    cupact_executable *fresh = NULL;
    if (!cupact_is_closed(the.graph))
        OK(cupact_graph_instantiate(the.graph, &fresh));
    bool all_open = check_unchanged(fresh);
    all_open &= check_unchanged(the.executable);
    all_open &= check_unchanged(the.updated);
    cupact_release(fresh);
    return all_open;
}

static void check_thread_state(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    __typeof__(&cuCtxGetCurrent) get_context = dlsym(driver, "cuCtxGetCurrent");
    __typeof__(&cuThreadExchangeStreamCaptureMode) exchange =
        dlsym(driver, "cuThreadExchangeStreamCaptureMode");
    CUcontext context = NULL;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    if (get_context(&context) != CUDA_ERROR_NOT_INITIALIZED)
        CHECK(!context && exchange(&mode) == CUDA_SUCCESS && mode == CU_STREAM_CAPTURE_MODE_GLOBAL);
}

static void release_everything(void) {
    void *objects[sizeof the / sizeof(void *)];
    memcpy(objects, &the, sizeof the);
    for (size_t i = 0; i < COUNT(objects); i++)
        cupact_release(objects[i]);
    if (listener)
        OK(cupact_listener_remove(listener));
    OK(cupact_set_error_hook(NULL, (cupact_owner){0}));
    OK(cupact_drain());
    cupact_completion *last = NULL;
    OK(cupact_on_completion(NULL, NULL, (cupact_owner){0}, &last));
    OK(cupact_completion_wait(last, -1));
    cupact_release(last);
}

/* What stays for good: each pool's stream, the listeners' table, the legacy stream's spare fence.
 */
static bool all_is_freed(const model_controls *model) {
    OK(cupact_trim());
    size_t fences = model->live(MODEL_EVENTS);
    return model->live(MODEL_ALLOCATIONS) + model->live(MODEL_LIBRARIES) +
                   model->live(MODEL_GRAPHS) + model->live(MODEL_EXECUTABLES) +
                   model->live(MODEL_USER_OBJECTS) ==
               0 &&
           model->live(MODEL_STREAMS) <= 2 && fences <= 1 &&
           heap_blocks() <= (listener != 0) + 2 * (long)(fences || the.stream);
}

typedef struct failure {
    bool in_driver;
    int skip, times;
} failure;

static void attempt(const operation *tried, bool is_first, failure plan) {
    const model_controls *model = need_model();
    if (!is_first)
        set_up();
    if (tried->call == try_trim)
        OK(cupact_capture_end(the.capture));
    if (plan.in_driver)
        model->fail_here(plan.skip, plan.times, CUDA_ERROR_UNKNOWN);
    else
        heap_fail(plan.skip, plan.times);
    cupact_status status = tried->call();
    int failures = plan.in_driver ? model->failures() : heap_failures();
    model->fail_here(0, 0, CUDA_SUCCESS);
    heap_fail(0, 0);

    if (status != CUPACT_OK) {
        CHECK(failures > 0 && !the.made);
        CHECK(plan.in_driver
                  ? cupact_error_driver_code() == CUDA_ERROR_UNKNOWN
                  : status == CUPACT_ERROR_NO_MEMORY && strstr(cupact_error_message(), "out of"));
        bool all_open = is_first || check_graphs_unchanged();
        CHECK(all_open || failures > 1);
        if (all_open)
            OK(status = tried->call());
    }
    /* A driver that keeps failing also refuses to restore and to free. */
    bool can_undo = !plan.in_driver || failures <= 1;
    if (can_undo)
        check_thread_state();
    release_everything();
    if (can_undo) {
        EVENTUALLY(all_is_freed(model));
        CHECK(releases == (status == CUPACT_OK ? tried->owners : 0));
    }
    CHECK(releases <= tried->owners && !model->misuse());
    _exit(failures ? 0 : NOTHING_FAILED);
}

static void fail_in_turn(const operation *operations, size_t count, bool is_first, bool in_driver) {
    static char subject[100];
    test_subject = subject;
    bool all_passed = true;
    for (size_t i = 0; i < 2 * count; i++) {
        failure plan = {in_driver, 0, i % 2 ? -1 : 1};
        for (int status = 0; status == 0; plan.skip++) {
            snprintf(subject, sizeof subject, "%s, failing %s after %d", operations[i / 2].name,
                     plan.times > 0 ? "once" : "for good", plan.skip);
            if (fork() == 0)
                attempt(&operations[i / 2], is_first, plan);
            wait(&status);
            all_passed &=
                status == 0 || (WIFEXITED(status) && WEXITSTATUS(status) == NOTHING_FAILED);
        }
    }
    CHECK(all_passed);
}

TEST(a_first_use_survives_each_failure) {
    need_model();
    fail_in_turn(first_uses, COUNT(first_uses), true, false);
    fail_in_turn(first_uses, COUNT(first_uses), true, true);
}

TEST(each_operation_survives_running_out_of_memory) {
    need_model();
    fail_in_turn(later_uses, COUNT(later_uses), false, false);
}

TEST(each_operation_survives_each_driver_failure) {
    need_model();
    fail_in_turn(later_uses, COUNT(later_uses), false, true);
}
