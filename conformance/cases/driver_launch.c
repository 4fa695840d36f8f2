/* DRIVER-8 onward: launches, processes, the observer and loading. */
#include <sys/wait.h>
#include <unistd.h>

#include "case.h"
#include "prepared_call.h"

static void launch_with_buffer(const char *name, void *buffer, size_t bytes,
                               CUlaunchAttribute attribute, CUstream stream) {
    CUfunction function = raw_kernel(name);
    CUlaunchConfig config = {1, 1, 1, 1, 1, 1, 0, stream, &attribute, 1};
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, buffer, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes,
                     CU_LAUNCH_PARAM_END};
    CU(cuLaunchKernelEx(&config, function, nullptr, extra));
}

static void run_with_buffer(const char *name, void *buffer, size_t bytes, bool cooperative) {
    CUlaunchAttribute attribute = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
                                   .value.cooperative = cooperative};
    launch_with_buffer(name, buffer, bytes, attribute, nullptr);
    CU(cuCtxSynchronize());
}

static void expect_short_buffer_accepted(void) {
    void *buffer[2] = {mapped(sizeof(int))};
    run_with_buffer("store", buffer, sizeof *buffer, false);
}

static void expect_largest_buffer_works(void) {
    static struct {
        void *out;
        largest value;
    } buffer;
    buffer.out = mapped(sizeof(largest));
    for (size_t i = 0; i < sizeof(largest); i++)
        buffer.value.bytes[i] = random_below(256);
    run_with_buffer("echo_largest", &buffer, sizeof buffer.out + sizeof(largest), false);
    EXPECT(memcmp(buffer.out, &buffer.value, sizeof(largest)) == 0, "the same bytes", "others");
}

static void expect_cooperative_buffer_works(void) {
    geometry *seen = mapped(sizeof *seen);
    /* Only the second launch is cooperative. */
    for (int launch = 0; launch < 3; launch++) {
        run_with_buffer("report_geometry", &seen, sizeof(void *), launch == 1);
        EXPECT(seen->grid[0] == 1 && seen->cooperative == (launch > 0),
               "a function's grid is valid from its first cooperative launch on", "%u in launch %d",
               seen->cooperative, launch);
    }
}

CASE("DRIVER-8.1", FORCED,
     "A launch takes one buffer of any length, and needs no current context") {
    expect_short_buffer_accepted();
    expect_largest_buffer_works();
    expect_cooperative_buffer_works();
    prepared_call *launch = prepared_call_new(&LAUNCH);
    CUcontext current;
    EXPECT(!BARE(cuCtxGetCurrent(&current)) && !current, "no context", "the thread has one");
    EXPECT_RESULT(BARE(launch->call(launch->subject)), CUDA_SUCCESS);
}

CASE("DRIVER-9.1", FORCED, "A launch in a forked child gives error 3") {
    prepared_call *launch = prepared_call_new(&LAUNCH);
    pid_t child = fork();
    if (!child) {
        alarm((unsigned)PATIENCE);
        _exit(BARE(launch->call(launch->subject)) == CUDA_ERROR_NOT_INITIALIZED ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT(status == 0, "error 3", "another outcome, with wait status %d", status);
}

CASE("DRIVER-9.2", FORCED, "exit does not wait for a running host function") {
    if (in_child()) {
        block_stream(plain_stream());
        exit_normally(7);
    }
    int status = child_run(2 * PATIENCE);
    EXPECT(status != -1 && WIFEXITED(status) && WEXITSTATUS(status) == 7, "exit status 7",
           "wait status %d", status);
}

static void launch_observed(void *a_call) {
    prepared_call *launch = a_call;
    launch->result = launch->call(launch->subject);
}

CASE("DRIVER-10.1", FORCED, "A thread parked by the observer stops no other thread's launch") {
    prepared_call *parked = prepared_call_new(&LAUNCH), *other = prepared_call_new(&LAUNCH);
    observer_start();
    park *spot = park_next("cuLaunchKernel", PARK_ON_ENTRY);
    parked->running = task_start(launch_observed, parked);
    const observed_call *call = park_await(spot, PATIENCE);
    EXPECT(call && pthread_equal(call->thread, parked->running->thread),
           "the launch is seen on its own thread", "it was not");
    prepared_call_expect_success(prepared_call_start(other));
    EXPECT(!parked->running->finished, "the first launch is held", "it returned");
    park_release(spot);
    prepared_call_expect_success(parked);
}

static void expect_bad_ptx_fails_late(void) {
    CUlibrary library;
    CU(cuLibraryLoadData(&library, ".version 8.4\n.target sm_75\n.address_size 64\n.entry k(",
                         nullptr, nullptr, 0, nullptr, nullptr, 0));
    EXPECT_RESULT(RAW(cuLibraryGetKernel(&(CUkernel){nullptr}, library, "k")),
                  CUDA_ERROR_INVALID_PTX);
}

CASE("DRIVER-11.1", FORCED,
     "Loading is lazy: bad PTX fails late, and a later kernel's load delays new work") {
    expect_bad_ptx_fails_late();
    CUlibrary library = raw_library();
    CUkernel first, later;
    CUfunction function;
    CU(cuLibraryGetKernel(&first, library, "store"));
    CU(cuLibraryGetKernel(&later, library, "add"));
    CU(cuKernelGetFunction(&function, first));
    prepared_call *wait = prepared_call_new(&SYNCHRONIZE);
    latch *gate = raw_stall(plain_stream());
    CU(cuKernelGetFunction(&function, later));
    launch_nothing(wait->subject);
    EXPECT(prepared_call_waits(prepared_call_start(wait)), "another stream's kernel waits",
           "it ran");
    latch_open(gate);
    prepared_call_expect_success(wait);
}

static void require_capability_9(void) {
    if (device_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) != 9)
        case_skip("this was measured for compute capability 9 only");
}

CASE("DRIVER-12.1", FORCED, "An over-aligned parameter's offset is no multiple of its alignment") {
    require_capability_9();
    CUfunction echo = raw_kernel("echo_over_aligned");
    size_t offset;
    CU(cuFuncGetParamInfo(echo, 2, &offset, nullptr));
    EXPECT(offset == 48, "offset 48", "%zu", offset);
}

CASE("DRIVER-12.2", FORCED, "A dependent launch overlaps across an event, and ends after both") {
    require_capability_9();
    CUstream stream = plain_stream();
    latch *gate = latch_new();
    int *flags[] = {tally_new(), tally_new()};
    CUevent event;
    CU(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    launch_with_buffer("trigger_then_hold", &gate, sizeof(void *), (CUlaunchAttribute){}, stream);
    CU(cuEventRecord(event, stream));
    CUlaunchAttribute dependent = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                   .value.programmaticStreamSerializationAllowed = 1};
    launch_with_buffer("follow", flags, sizeof flags, dependent, stream);
    CU(cuEventRecord(event, stream));
    tally_await(flags[0], 1, "the dependent starts while its primary runs");
    EXPECT_RESULT(RAW(cuEventQuery(event)), CUDA_ERROR_NOT_READY);
    EXPECT(!tally_read(flags[1]), "the dependent waits for its primary", "it finished");
    latch_open(gate);
    CU(cuEventSynchronize(event));
    EXPECT(tally_read(flags[1]), "the dependent has finished", "it has not");
}
