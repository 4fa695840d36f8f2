/* Cases with known outcomes. They borrow rules' numbers only for their levels. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "case.h"

CASE("OBJ-1.1", FORCED, "Makes a stream") {
    new_stream();
}

CASE("PACK-1.1", FORCED, "Passes") {
    case_note("a note");
}

CASE("PACK-1.10", STRESS, "Notes a random number") {
    case_note("%d", (int)random_below(1000000000));
}

CASE("PACK-2.1", FORCED, "Breaks a MUST") {
    puts("pass");
    fflush(stdout);
    case_fail("<one> & \"two\"", "%s", "three\033\xff");
}

CASE("PACK-5.1", FORCED, "Breaks a SHOULD") {
    expect_mentions("Too WIDE", "narrow|wide");
    expect_mentions("Too WIDE", "narrow|short");
}

CASE("PACK-7.1", FORCED, "Skips") {
    case_skip("no such thing here");
}

CASE("REG-1.1", FORCED, "Is blocked") {
    case_blocked("no <stream> could be made");
}

CASE("REG-2.1", FORCED, "Does not apply") {
    case_not_applicable("it has no <listeners>");
}

CASE("REG-3.1", FORCED, "Is a blocked SHOULD") {
    case_blocked("its control failed");
}

CASE("GRAPH-1.1", STRESS, "Fails with every third seed") {
    const char *seed = getenv("CUPACT_SEED");
    EXPECT(seed && strtol(seed, nullptr, 10) % 3, "luck", "none");
}

CASE("GRAPH-3.1", FORCED, "Needs a call that the model lacks") {
    CUgreenCtx context;
    CUresult result = cuGreenCtxCreate(&context, nullptr, 0, 0);
    EXPECT(result == CUDA_SUCCESS, "a green context", "error %d", result);
}

CASE("GRAPH-4.1", FORCED, "Does without a call that the model lacks") {
    CUresult (*stop)(void);
    CU(cuGetProcAddress("cuMulticastUnbind", (void **)&stop, 12010, 0, nullptr));
    EXPECT(stop() == CUDA_ERROR_NOT_SUPPORTED, "a refusal", "none");
    CUdriverProcAddressQueryResult status;
    CU(cuGetProcAddress("cuMulticastUnbind", (void **)&stop, 12000, 0, &status));
    EXPECT(!stop && status == CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT, "no such call yet",
           "one");
}

CASE("INIT-1.1", FORCED, "Exits with no verdict") {
    _exit(0);
}

CASE("INIT-3.1", FORCED, "Frees twice") {
    CUdeviceptr address;
    CU(cuMemAlloc(&address, 4));
    CU(cuMemFree(address));
    RAW(cuMemFree(address));
}

CASE("INIT-4.1", FORCED, "Has a data race reported") {
    fputs("WARNING: ThreadSanitizer: data race (pid=1)\n", stderr);
}

CASE("EXIT-1.1", FORCED, "A child exits normally") {
    if (in_child())
        exit_normally(7);
    int status = child_run(PATIENCE);
    EXPECT(WIFEXITED(status) && WEXITSTATUS(status) == 7, "status 7", "wait status %d", status);
}

CASE("EXIT-2.1", FORCED, "A child fails") {
    EXPECT(!in_child(), "a parent", "a child");
    child_run(PATIENCE);
}

CASE("EXIT-3.1", FORCED, "A child makes a stream") {
    if (in_child())
        new_stream();
    else
        EXPECT(child_run(10 * PATIENCE) == 0, "status 0", "another");
}

static bool is_unlocked(void *) {
    return !adapter->host_locked();
}

static void note_main_thread(void *result) {
    *(bool *)result = on_main_thread();
}

CASE("HOST-1.1", FORCED, "Waits give up the host lock, and the main thread serves calls") {
    adapter->host_set_locked(true);
    EXPECT(eventually(is_unlocked, nullptr, PATIENCE), "no lock in a wait", "the lock");
    bool ran_on_main = false;
    main_call(note_main_thread, &ran_on_main);
    EXPECT(ran_on_main && !on_main_thread(), "only the call on the main thread", "otherwise");
    EXPECT(adapter->host_locked(), "the lock afterwards", "none");
}

constexpr int RACERS = 4;
constexpr int ROUNDS = 50;

static void count_in_step(int index, void *data) {
    atomic_int *steps = data;
    for (int round = 1; round <= ROUNDS; round++) {
        ++*steps;
        race_align();
        EXPECT(*steps == round * RACERS, "all racers in one round", "racer %d is not", index);
        race_align();
    }
}

CASE("HOST-2.1", FORCED, "Racers stay in step") {
    atomic_int steps = 0;
    race(RACERS, count_in_step, &steps);
    EXPECT(steps == RACERS * ROUNDS, "every round", "%d steps", steps);
}

CASE("HOST-3.1", FORCED, "Fixtures work beside a latch and a capture, and leave no context") {
    latch *gate = latch_new();
    CUstream held, capturing;
    CUdeviceptr word;
    CU(cuMemAlloc(&word, sizeof(int)));
    CU(cuStreamCreate(&held, CU_STREAM_NON_BLOCKING));
    CU(cuStreamCreate(&capturing, CU_STREAM_NON_BLOCKING));
    latch_hold(gate, held);
    latch_await(gate);
    CU(cuStreamBeginCapture(capturing, CU_STREAM_CAPTURE_MODE_GLOBAL));
    int value = 0;
    device_write((void *)word, &(int){42}, sizeof value);
    device_read(&value, (void *)word, sizeof value);
    EXPECT(value == 42, "42", "%d", value);
    CU(cuStreamEndCapture(capturing, &(CUgraph){nullptr}));
    latch_open(gate);
    CU(cuStreamSynchronize(held));
    CUcontext context;
    BARE(cuCtxGetCurrent(&context));
    EXPECT(!context, "no context", "one");
}

/* As on a busy machine: the process gets no CPU for a whole glance, and then has work left. */
static void finish_after_a_stall(void *begin) {
    while (!*(atomic_int *)begin)
        continue;
    timer_t timer;
    timer_create(CLOCK_MONOTONIC,
                 &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT}, &timer);
    struct timespec stall = {.tv_nsec = (long)(2 * GLANCE * 1e9)};
    timer_settime(timer, 0, &(struct itimerspec){stall, stall}, nullptr);
    raise(SIGSTOP);
    timer_delete(timer);
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 100;)
        continue;
}

CASE("HOST-4.1", FORCED, "A glance waits for a thread that was kept off the CPU") {
    static atomic_int begin;
    task *late = task_start(finish_after_a_stall, &begin);
    begin = 1;
    EXPECT(reaches(&late->finished, 1, GLANCE), "the thread has its turn", "it had none");
}

static void spin(void *stop) {
    while (!*(atomic_int *)stop)
        continue;
}

CASE("HOST-4.2", FORCED, "A glance ends though a thread never rests") {
    static atomic_int stop;
    task *spinner = task_start(spin, &stop);
    EXPECT(!reaches(&spinner->finished, 1, GLANCE), "a thread that spins", "it ended");
    stop = 1;
    task_join(spinner, "the thread ends");
}

CASE("CALL-2.1", FORCED, "A run after the release is noticed") {
    probe *subject = probe_new(nullptr, nullptr);
    expect_kept(subject, "nobody has it");
    subject->payload.release(&subject->payload);
    expect_released(subject, "at first");
    subject->payload.run(&subject->payload, nullptr);
    expect_released(subject, "at last");
}

CASE("CALL-4.1", FORCED, "Needs the observer") {
    observer_start();
    case_note("it went on");
}

CASE("CALL-5.1", FORCED, "Fails once its latch has expired") {
    latch_new()->expired = 1;
    case_fail("what comes after", "nothing");
}

CASE("CALL-7.1", FAULTS_GPU, "Faults on purpose") {
    case_fail("that it is left out", "it ran");
}

CASE("DRIVER-6.1", FAULTS_GPU, "Is compute-sanitizer's control") {}

CASE("DRIVER-1.1", FORCED, "Finds the driver different") {
    case_fail("one answer", "another");
}
