#include "driver_fixture.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

void expect_result(const char *expected, CUresult actual, CUresult wanted) {
    EXPECT(actual == wanted, expected, "result %d", (int)actual);
}

CUstream plain_stream(void) {
    CUstream stream;
    CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

CUlibrary fresh_library(void) {
    CUlibrary library;
    CU(cuLibraryLoadData(&library, suite_ptx(), NULL, NULL, 0, NULL, NULL, 0));
    return library;
}

static CUresult launch_one(void *function, CUstream stream) {
    return cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL);
}

void launch_nothing(CUstream stream) {
    CU(launch_one(raw_kernel("nothing"), stream));
}

CUgraph one_kernel_graph(void) {
    CUstream stream = plain_stream();
    CUgraph graph;
    raw_kernel("nothing");
    CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    launch_nothing(stream);
    CU(cuStreamEndCapture(stream, &graph));
    return graph;
}

CUgraphExec raw_executable(CUgraph graph) {
    CUgraphExec executable;
    CU(cuGraphInstantiateWithFlags(&executable, graph, 0));
    return executable;
}

latch *hold_stream(CUstream stream) {
    latch *gate = latch_new();
    latch_hold(gate, stream);
    latch_await(gate);
    return gate;
}

visit *visit_new(bool open) {
    visit *made = calloc(1, sizeof *made);
    made->open = open;
    return made;
}

void visit_run(void *a_visit) {
    visit *self = a_visit;
    self->thread = pthread_self();
    self->entered++;
    reaches(&self->open, 1, INFINITY);
}

visit *block_stream(CUstream stream) {
    visit *blocker = visit_new(false);
    CU(cuLaunchHostFunc(stream, visit_run, blocker));
    AWAIT(&blocker->entered, 1, "the host function runs");
    return blocker;
}

/* ---- Errands ---- */

typedef struct on_stream {
    void *handle;
    CUstream stream;
} on_stream;

static on_stream *with_stream(void *handle) {
    on_stream *pair = malloc(sizeof *pair);
    *pair = (on_stream){handle, plain_stream()};
    return pair;
}

/* Large enough that the driver does not carve it from a block that stays in use. */
enum {
    BYTES = 4 << 20
};

static void *make_device_memory(void) {
    CUdeviceptr address;
    CU(cuMemAlloc(&address, BYTES));
    return (void *)address;
}

static void *make_pinned_memory(void) {
    void *address;
    CU(cuMemHostAlloc(&address, BYTES, 0));
    return address;
}

static void *make_pooled(CUmemLocationType place) {
    CUmemoryPool pool;
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {.type = place}};
    CU(cuMemPoolCreate(&pool, &properties));
    CU(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(cuuint64_t){UINT64_MAX}));
    on_stream *memory = with_stream(NULL);
    CUdeviceptr address;
    CU(cuMemAllocFromPoolAsync(&address, BYTES, pool, memory->stream));
    CU(cuStreamSynchronize(memory->stream));
    memory->handle = (void *)address;
    return memory;
}

static void *make_pooled_device(void) {
    return make_pooled(CU_MEM_LOCATION_TYPE_DEVICE);
}

static void *make_pooled_pinned(void) {
    return make_pooled(CU_MEM_LOCATION_TYPE_HOST_NUMA);
}

static void *make_unloaded_kernel(void) {
    CUkernel found;
    CU(cuLibraryGetKernel(&found, fresh_library(), "nothing"));
    return with_stream(found);
}

static void *make_loaded_kernel(void) {
    on_stream *launch = with_stream(raw_kernel("nothing"));
    launch_nothing(launch->stream);
    CU(cuStreamSynchronize(launch->stream));
    return launch;
}

static void *make_used_library(void) {
    CUlibrary library = fresh_library();
    CUkernel found;
    CU(cuLibraryGetKernel(&found, library, "nothing"));
    CU(launch_one(found, NULL));
    CU(cuCtxSynchronize());
    return library;
}

static void *make_graph(void) {
    return one_kernel_graph();
}

static void *make_executable(void) {
    return raw_executable(one_kernel_graph());
}

static void *make_stream(void) {
    return plain_stream();
}

static CUresult free_device(void *address) {
    return cuMemFree((CUdeviceptr)address);
}

static CUresult free_pooled(void *subject) {
    const on_stream *memory = subject;
    CUresult result = cuMemFreeAsync((CUdeviceptr)memory->handle, memory->stream);
    return result ? result : cuStreamSynchronize(memory->stream);
}

static CUresult unload(void *library) {
    return cuLibraryUnload(library);
}

static CUresult allocate_more(void *unused) {
    (void)unused;
    return cuMemAlloc(&(CUdeviceptr){0}, BYTES);
}

static CUresult destroy_graph(void *graph) {
    return cuGraphDestroy(graph);
}

static CUresult destroy_executable(void *executable) {
    return cuGraphExecDestroy(executable);
}

static CUresult synchronize(void *stream) {
    return cuStreamSynchronize(stream);
}

static CUresult launch_kernel(void *subject) {
    const on_stream *launch = subject;
    return launch_one(launch->handle, launch->stream);
}

#define ERRAND(its_name, its_make, its_call)                                                       \
    { .name = (its_name), .make = (its_make), .call = (its_call) }
const errand FREE_DEVICE = ERRAND("cuMemFree", make_device_memory, free_device);
const errand FREE_PINNED = ERRAND("cuMemFreeHost", make_pinned_memory, cuMemFreeHost);
const errand UNLOAD = ERRAND("cuLibraryUnload", make_used_library, unload);
const errand ALLOCATE = ERRAND("cuMemAlloc", make_device_memory, allocate_more);
const errand DESTROY_GRAPH = ERRAND("cuGraphDestroy", make_graph, destroy_graph);
const errand DESTROY_EXECUTABLE = ERRAND("cuGraphExecDestroy", make_executable, destroy_executable);
const errand SYNCHRONIZE = ERRAND("cuStreamSynchronize", make_stream, synchronize);
const errand FIRST_LAUNCH = ERRAND("a first launch", make_unloaded_kernel, launch_kernel);
const errand LAUNCH = ERRAND("a launch", make_loaded_kernel, launch_kernel);
const errand FREE_POOLED = ERRAND("a pool's free", make_pooled_device, free_pooled);
const errand FREE_POOLED_PINNED = ERRAND("a pinned pool's free", make_pooled_pinned, free_pooled);

errand *errand_prepare(const errand *kind) {
    errand *job = malloc(sizeof *job);
    *job = *kind;
    job->subject = kind->make();
    return job;
}

static void run_errand(void *data) {
    errand *job = data;
    if (job->relaxed)
        CU(cuThreadExchangeStreamCaptureMode(
            &(CUstreamCaptureMode){CU_STREAM_CAPTURE_MODE_RELAXED}));
    job->result = RAW(job->call(job->subject));
}

errand *errand_start(errand *job) {
    job->running = task_start(run_errand, job);
    return job;
}

bool errand_waits(errand *job) {
    return !reaches(&job->running->finished, 1, 3 * GLANCE);
}

CUresult errand_finish(errand *job) {
    char expected[128];
    snprintf(expected, sizeof expected, "%s returns", job->name);
    task_join(job->running, expected);
    return job->result;
}

void errand_expect_success(errand *job) {
    raw_check(job->name, errand_finish(job));
}
