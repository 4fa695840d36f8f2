/* DRIVER-4 to DRIVER-7: host functions, user objects, logs and notifications. */
#include "callbacks.h"
#include "case.h"
#include "prepared_call.h"

static void call_in_host_function(void *data) {
    prepared_call *job = data;
    job->result = BARE(job->call(job->subject));
}

static CUresult get_context(void *) {
    return cuCtxGetCurrent(&(CUcontext){nullptr});
}

static void expect_calls_not_permitted(void) {
    prepared_call *jobs[] = {prepared_call_new(&LAUNCH), prepared_call_new(&FREE_DEVICE),
                             &(prepared_call){.name = "cuCtxGetCurrent", .call = get_context}};
    CUstream stream = plain_stream();
    for (size_t i = 0; i < sizeof jobs / sizeof *jobs; i++) {
        CU(cuLaunchHostFunc(stream, call_in_host_function, jobs[i]));
        CU(cuStreamSynchronize(stream));
        EXPECT(jobs[i]->result == CUDA_ERROR_NOT_PERMITTED, "NOT_PERMITTED", "%s gave %d",
               jobs[i]->name, (int)jobs[i]->result);
    }
}

CASE("DRIVER-4.1", FORCED, "One thread runs all host functions, and may not call the driver") {
    expect_calls_not_permitted();
    CUstream other = plain_stream();
    raw_callback *first = block_stream(plain_stream()), *second = raw_callback_new(true);
    CU(cuLaunchHostFunc(other, raw_callback_run, second));
    EXPECT(!reaches(&second->entered, 1, 3 * GLANCE), "the second waits for the first", "it ran");
    first->open = 1;
    AWAIT(&second->entered, 1, "the second runs afterwards");
    EXPECT(pthread_equal(first->thread, second->thread), "one thread", "two");
}

/* ---- User objects ---- */

static raw_callback *give_user_object(CUgraph graph) {
    raw_callback *destructor = raw_callback_new(true);
    CUuserObject object;
    CU(cuUserObjectCreate(&object, destructor, raw_callback_run, 1,
                          CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    CU(cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
    return destructor;
}

/* The executable holds the only reference to the user object. */
static CUgraphExec owning_executable(raw_callback **destructor) {
    CUgraph graph = one_kernel_graph();
    *destructor = give_user_object(graph);
    CUgraphExec executable = raw_executable(graph);
    CU(cuGraphDestroy(graph));
    EXPECT(!(*destructor)->entered, "an executable keeps its graph's user objects", "released");
    return executable;
}

static void expect_inline_destructor(void) {
    CUgraph graph = one_kernel_graph();
    raw_callback *destructor = give_user_object(graph);
    CU(cuGraphDestroy(graph));
    EXPECT(destructor->entered && pthread_equal(destructor->thread, pthread_self()),
           "it has run, on this thread", "%d runs", destructor->entered);
}

CASE("DRIVER-5.1", FORCED,
     "A destructor runs inside the destroying call, or after a launch in flight") {
    expect_inline_destructor();
    raw_callback *destructor;
    CUgraphExec executable = owning_executable(&destructor);
    CUstream stream = plain_stream();
    latch *gate = raw_stall(stream);
    CU(cuGraphLaunch(executable, stream));
    CU(cuGraphExecDestroy(executable));
    EXPECT(!reaches(&destructor->entered, 1, GLANCE), "the launch keeps the object", "released");
    latch_open(gate);
    AWAIT(&destructor->entered, 1, "the destructor runs");
}

static void expect_release_by_broken_capture(void) {
    CUstream stream = plain_stream();
    CUgraph graph;
    CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    CU(cuStreamGetCaptureInfo(stream, &(CUstreamCaptureStatus){}, nullptr, &graph, nullptr, nullptr,
                              nullptr));
    raw_callback *destructor = give_user_object(graph);
    EXPECT_RESULT(RAW(cuStreamSynchronize(stream)), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    EXPECT_RESULT(RAW(cuStreamEndCapture(stream, &graph)), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    AWAIT(&destructor->entered, 1, "the destructor runs");
}

CASE("DRIVER-5.2", FORCED, "User objects are released by a broken capture and by an update") {
    expect_release_by_broken_capture();
    raw_callback *destructor;
    CUgraphExec executable = owning_executable(&destructor);
    CUgraph replacement = one_kernel_graph();
    CU(cuGraphExecUpdate(executable, replacement, &(CUgraphExecUpdateResultInfo){}));
    AWAIT(&destructor->entered, 1, "the destructor runs");
}

static void keep_status(CUstream, CUresult status, void *kept) {
    *(atomic_int *)kept = status;
}

CASE("DRIVER-6.1", FAULTS_GPU,
     "After a fault, stream callbacks and destructors run, but no host function") {
    raw_callback *destructor;
    CUgraphExec executable = owning_executable(&destructor);
    static atomic_int status;
    CUstream stream = plain_stream();
    raw_callback *function = raw_callback_new(true);
    latch *gate = raw_stall(stream);
    cause_fault(stream);
    CU(cuGraphLaunch(executable, stream));
    CU(cuLaunchHostFunc(stream, raw_callback_run, function));
    CU(cuStreamAddCallback(stream, keep_status, &status, 0));
    latch_open(gate);
    EXPECT_RESULT(RAW(cuStreamSynchronize(stream)), CUDA_ERROR_ILLEGAL_ADDRESS);
    AWAIT(&status, 1, "the stream callback gets an error");
    EXPECT_RESULT(status, CUDA_ERROR_ILLEGAL_ADDRESS);
    EXPECT(!function->entered, "the host function before it never runs", "it ran");
    CU(cuGraphExecDestroy(executable));
    AWAIT(&destructor->entered, 1, "the destructor runs");
}

/* ---- Logs and notifications ---- */

static CUlogsCallbackHandle log_handle;

static void call_on_log(void *a_callback, CUlogLevel level, char *message, size_t length) {
    (void)level, (void)message, (void)length;
    raw_callback_run(a_callback);
}

static void listen_to_log(CUlogsCallback callback, void *data) {
    source_require(CONFORM_LOG);
    CU(cuLogsRegisterCallback(callback, data, &log_handle));
}

static CUresult cause_log(void *) {
    return cuDeviceGet(&(CUdevice){}, 999);
}

static CUresult stop_listening(void *) {
    return cuLogsUnregisterCallback(log_handle);
}

static void expect_log_inside_call(void) {
    raw_callback *listener = raw_callback_new(true);
    listen_to_log(call_on_log, listener);
    EXPECT_RESULT(RAW(cause_log(nullptr)), CUDA_ERROR_INVALID_DEVICE);
    EXPECT(listener->entered && pthread_equal(listener->thread, pthread_self()),
           "it has run, on this thread", "%d runs", listener->entered);
    CU(stop_listening(nullptr));
}

static void expect_wait_for_log_callback(prepared_call second) {
    raw_callback *listener = raw_callback_new(false);
    prepared_call first = {.name = "a failing call", .call = cause_log};
    listen_to_log(call_on_log, listener);
    prepared_call_start(&first);
    AWAIT(&listener->entered, 1, "the log callback runs");
    EXPECT(prepared_call_waits(prepared_call_start(&second)) && listener->entered == 1,
           "the call waits for the callback", "%s went ahead", second.name);
    listener->open = 1;
    prepared_call_finish(&first);
    prepared_call_finish(&second);
}

static void leave_on_log(void *result, CUlogLevel level, char *message, size_t length) {
    (void)level, (void)message, (void)length;
    *(CUresult *)result = stop_listening(nullptr);
}

static void expect_unregistering_inside(void) {
    CUresult unregistering = CUDA_ERROR_UNKNOWN;
    listen_to_log(leave_on_log, &unregistering);
    EXPECT_RESULT(RAW(cause_log(nullptr)), CUDA_ERROR_INVALID_DEVICE);
    EXPECT_RESULT(unregistering, CUDA_SUCCESS);
}

static void expect_log_past_last_parameter(void) {
    CUfunction store = raw_kernel("store");
    raw_callback *listener = raw_callback_new(true);
    size_t offset;
    CU(cuFuncGetParamInfo(store, 1, &offset, nullptr));
    listen_to_log(call_on_log, listener);
    EXPECT_RESULT(RAW(cuFuncGetParamInfo(store, 2, &offset, nullptr)), CUDA_ERROR_INVALID_VALUE);
    EXPECT(listener->entered, "the parameter past the last is logged", "it was not");
    CU(stop_listening(nullptr));
}

CASE("DRIVER-7.1", FORCED,
     "Notifications can be registered, and log callbacks run inside the failing call") {
    CUasyncCallbackHandle handle;
    CU(cuDeviceRegisterAsyncNotification(0, ignore_notification, nullptr, &handle));
    CU(cuDeviceUnregisterAsyncNotification(0, handle));
    expect_log_inside_call();
    expect_log_past_last_parameter();
    expect_unregistering_inside();
}

CASE("DRIVER-7.2", FORCED, "Other threads' logs, and unregistering, wait for a log callback") {
    expect_wait_for_log_callback((prepared_call){.name = "unregistering", .call = stop_listening});
    expect_wait_for_log_callback(
        (prepared_call){.name = "a second failing call", .call = cause_log});
}
