/* DRIVER-1 and DRIVER-2: which calls wait, and whom they hold up. */
#include "case.h"
#include "prepared_call.h"

static void expect_wait_for_host_function(const prepared_call *kind) {
    prepared_call *job = prepared_call_new(kind);
    raw_callback *blocker = block_stream(plain_stream());
    EXPECT(prepared_call_waits(prepared_call_start(job)), "the call waits for the host function",
           "%s returned", job->name);
    blocker->open = 1;
    prepared_call_expect_success(job);
}

CASE("DRIVER-1.1", FORCED, "Frees, unloads and a library's first launch wait for a host function") {
    expect_wait_for_host_function(&FREE_DEVICE);
    expect_wait_for_host_function(&FREE_PINNED);
    expect_wait_for_host_function(&UNLOAD);
    expect_wait_for_host_function(&FIRST_LAUNCH);
}

constexpr int SHORT_QUEUE = 900;
constexpr int LONG_QUEUE = 1200;
static atomic_int queued;

static void fill_queue(void *stream) {
    for (; queued < LONG_QUEUE; queued++)
        launch_nothing(stream);
}

CASE("DRIVER-1.2", FORCED, "A launch waits once about 1,020 are queued") {
    CUstream stream = plain_stream();
    launch_nothing(stream);
    raw_callback *blocker = block_stream(stream);
    task *filling = task_start(fill_queue, stream);
    AWAIT(&queued, SHORT_QUEUE, "the first 900 launches return");
    EXPECT(!reaches(&queued, LONG_QUEUE, 3 * GLANCE), "a launch waits", "%d returned", LONG_QUEUE);
    case_note("%d launches returned", queued);
    blocker->open = 1;
    task_join(filling, "the launches go on");
}

static void make_calls_that_return(void *executable) {
    CUstream stream = plain_stream();
    CUdeviceptr address;
    CUevent event;
    CUgraph graph;
    launch_nothing(stream);
    CU(cuMemAlloc(&address, 256));
    CU(cuMemAllocAsync(&address, 256, stream));
    CU(cuMemFreeAsync(address, stream));
    raw_library();
    CU(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    CU(cuEventDestroy(event));
    CU(cuGraphCreate(&graph, 0));
    CU(cuGraphDestroy(graph));
    CU(cuGraphLaunch(executable, stream));
    CU(cuStreamDestroy(stream));
}

CASE("DRIVER-1.3", FORCED, "Launches, allocations, loads and creations return meanwhile") {
    CUstream stream = plain_stream();
    launch_nothing(stream);
    CUgraphExec executable = raw_executable(one_kernel_graph());
    raw_callback *blocker = block_stream(stream);
    task_join(task_start(make_calls_that_return, executable), "each call returns");
    blocker->open = 1;
}

static void expect_stall(const prepared_call *kind) {
    prepared_call *job = prepared_call_new(kind), *launch = prepared_call_new(&LAUNCH);
    latch *gate = raw_stall(plain_stream());
    prepared_call_start(job);
    /* A launch can still get in before the call does, so several are tried. */
    for (int tries = 1;; tries++) {
        EXPECT(prepared_call_waits(job), "the call waits for the kernel", "%s returned", job->name);
        if (prepared_call_waits(prepared_call_start(launch)))
            break;
        prepared_call_expect_success(launch);
        EXPECT(tries < 10, "another stream's launch waits too", "%d returned beside %s", tries,
               job->name);
    }
    latch_open(gate);
    prepared_call_expect_success(job);
    prepared_call_expect_success(launch);
}

CASE("DRIVER-2.1", FORCED,
     "Frees and unloads wait for a kernel, and stall other threads' launches") {
    expect_stall(&FREE_DEVICE);
    expect_stall(&FREE_PINNED);
    expect_stall(&UNLOAD);
}

static void expect_stream_wait_stalls_nobody(void) {
    prepared_call *wait = prepared_call_new(&SYNCHRONIZE), *launch = prepared_call_new(&LAUNCH);
    latch *gate = raw_stall(wait->subject);
    EXPECT(prepared_call_waits(prepared_call_start(wait)), "the wait lasts", "it returned");
    prepared_call_expect_success(prepared_call_start(launch));
    latch_open(gate);
    prepared_call_expect_success(wait);
}

static void expect_done_beside_kernel(const prepared_call *kind) {
    prepared_call *job = prepared_call_new(kind), *launch = prepared_call_new(&LAUNCH);
    latch *gate = raw_stall(plain_stream());
    prepared_call_expect_success(prepared_call_start(job));
    prepared_call_expect_success(prepared_call_start(launch));
    latch_open(gate);
}

CASE("DRIVER-2.2", FORCED, "A stream wait and a pool's free stall nobody") {
    expect_stream_wait_stalls_nobody();
    expect_done_beside_kernel(&FREE_POOLED);
    expect_done_beside_kernel(&FREE_POOLED_PINNED);
}
