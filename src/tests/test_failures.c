/* Fails each public operation's nth request for memory or a thread, and its nth driver call, once
 * and from then on, for every n. Each attempt has a process to itself, and ends with an audit. */
#include <sys/wait.h>
#include <unistd.h>

#include "operations.h"

constexpr int NOTHING_FAILED = 42;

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
    cupact_executable *fresh = nullptr;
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
    typeof(&cuCtxGetCurrent) get_context = dlsym(driver, "cuCtxGetCurrent");
    typeof(&cuThreadExchangeStreamCaptureMode) exchange =
        dlsym(driver, "cuThreadExchangeStreamCaptureMode");
    CUcontext context = nullptr;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    if (get_context(&context) != CUDA_ERROR_NOT_INITIALIZED)
        CHECK(!context && exchange(&mode) == CUDA_SUCCESS && mode == CU_STREAM_CAPTURE_MODE_GLOBAL);
}

static void release_objects(void) {
    void *objects[sizeof the / sizeof(void *)];
    memcpy(objects, &the, sizeof the);
    for (size_t i = 0; i < COUNT(objects); i++)
        cupact_release(objects[i]);
}

static void release_everything(void) {
    release_objects();
    if (listener)
        OK(cupact_listener_remove(listener));
    OK(cupact_set_error_hook(nullptr, (cupact_owner){}));
    OK(cupact_drain());
    cupact_completion *last = nullptr;
    OK(cupact_on_completion(nullptr, nullptr, (cupact_owner){}, &last));
    OK(cupact_completion_wait(last, -1));
    cupact_release(last);
}

/* What stays for good: each pool's stream, the listeners' table, the legacy stream's spare fence,
 * and the code that set_up() loads as another library would. */
static bool all_is_freed(const model_controls *model) {
    OK(cupact_trim());
    size_t fences = model->live(MODEL_EVENTS);
    return model->live(MODEL_ALLOCATIONS) + model->live(MODEL_LIBRARIES) +
                   model->live(MODEL_GRAPHS) + model->live(MODEL_EXECUTABLES) +
                   model->live(MODEL_USER_OBJECTS) ==
               (the.stream != nullptr) &&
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
    if (strstr("trim device_wait", tried->name))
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
            alarm(TIME_LIMIT_SECONDS); /* For each attempt: under a sanitizer, all take minutes. */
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
    fail_in_turn(first_uses, first_use_count, true, false);
    fail_in_turn(first_uses, first_use_count, true, true);
}

TEST(each_operation_survives_running_out_of_memory) {
    need_model();
    fail_in_turn(later_uses, later_use_count, false, false);
}

TEST(each_operation_survives_each_driver_failure) {
    need_model();
    fail_in_turn(later_uses, later_use_count, false, true);
}

/* Whatever the cleanup thread fails to free, the error hook hears of. */
static void attempt_cleanup(int skip) {
    const model_controls *model = need_model();
    set_up();
    listen_for_errors();
    OK(cupact_capture_end(the.capture));
    OK(cupact_executable_launch(the.executable, the.stream));
    cupact_array kept = result;
    kept.owner = counted(&releases);
    OK(cupact_fill(the.stream, &kept, 0, 4));
    OK(cupact_stream_synchronize(the.stream));
    model->fail(nullptr, skip, 1, CUDA_ERROR_UNKNOWN);
    release_objects();
    EVENTUALLY(releases == 1);
    OK(cupact_drain());
    int failures = model->failures();
    model->fail(nullptr, 0, 0, CUDA_SUCCESS);

    EVENTUALLY(heard.count || all_is_freed(model));
    CHECK(!heard.count ||
          (heard.status == CUPACT_ERROR_DRIVER && strstr(heard.message, "cleanup of a dropped") &&
           strstr(heard.message, "(999)")));
    OK(cupact_fill(nullptr, cupact_buffer_array(new_buffer(4)), 0, 4));
    OK(cupact_trim());
    CHECK(releases == 1 && !model->misuse());
    _exit(failures ? 0 : NOTHING_FAILED);
}

TEST(cleanup_survives_each_driver_failure) {
    need_model();
    int status = 0;
    int skip = 0;
    for (; status == 0; skip++) {
        if (fork() == 0)
            attempt_cleanup(skip);
        wait(&status);
    }
    CHECK(skip > 1 && WIFEXITED(status) && WEXITSTATUS(status) == NOTHING_FAILED);
}
