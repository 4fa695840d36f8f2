/* The benchmark's loops in C. Each does `count` operations, and its caller times it. */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

#include "cupact.h"

#define MOST_ARGUMENTS 512
#define CHECK(call) ((call) == 0 ? (void)0 : stop(#call))

static CUcontext context;
static CUlibrary bare_library;
static cupact_library *library;
static const cupact_config one_thread = {.grid = {1}, .block = {1}};

_Noreturn static void stop(const char *call) {
    fprintf(stderr, "%s failed. %s\n", call, cupact_error_message());
    exit(1);
}

void start(const char *ptx, size_t bytes) {
    CHECK(cupact_library_load(ptx, bytes, &library));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuLibraryLoadData(&bare_library, ptx, NULL, NULL, 0, NULL, NULL, 0));
}

void settle(void) {
    CHECK(cuCtxSynchronize());
    CHECK(cupact_drain());
}

/* A kernel and a stream, for both sides. Of each four arguments, two are pointers. */
typedef struct target {
    CUfunction function;
    CUstream handle;
    cupact_kernel *kernel;
    cupact_stream *stream;
    cupact_buffer *buffers[2];
    size_t count;
} target;

target *target_create(const char *name, const char *signature, CUstream handle) {
    target *made = calloc(1, sizeof *made);
    CUkernel kernel = NULL;
    CHECK(!made);
    CHECK(cuLibraryGetKernel(&kernel, bare_library, name));
    CHECK(cuKernelGetFunction(&made->function, kernel));
    CHECK(cupact_library_kernel(library, name, signature, &made->kernel));
    CHECK(handle ? cupact_stream_adopt(handle, 0, (cupact_owner){0}, &made->stream)
                 : cupact_stream_create(0, 0, &made->stream));
    for (int i = 0; i < 2; i++)
        CHECK(cupact_buffer_create(0, CUPACT_MEMORY_DEVICE, 256, &made->buffers[i]));
    made->handle = cupact_stream_handle(made->stream);
    cupact_kernel_parameters(made->kernel, &made->count);
    return made;
}

void bare_launches(const target *to, int count) {
    void *address = cupact_buffer_array(to->buffers[0])->address;
    float real = 2;
    int integer = 1;
    void *pointers[MOST_ARGUMENTS];
    for (size_t i = 0; i < to->count; i++)
        pointers[i] = i % 4 < 2 ? (void *)&address : i % 4 == 2 ? (void *)&real : (void *)&integer;
    CHECK(cuCtxSetCurrent(context));
    for (int i = 0; i < count; i++)
        CHECK(cuLaunchKernel(to->function, 1, 1, 1, 1, 1, 1, 0, to->handle, pointers, NULL));
}

static void launch_with(const target *to, int count, cupact_arg first, cupact_arg second) {
    cupact_arg four[] = {first, second, cupact_arg_real(2), cupact_arg_int(1)};
    cupact_arg args[MOST_ARGUMENTS];
    for (size_t i = 0; i < to->count; i++)
        args[i] = four[i % 4];
    for (int i = 0; i < count; i++)
        CHECK(cupact_launch(to->kernel, &one_thread, to->stream, args, to->count));
}

void checked_launches(const target *to, int count) {
    cupact_arg address = cupact_arg_address(cupact_buffer_array(to->buffers[0])->address);
    launch_with(to, count, address, address);
}

void keeping_launches(const target *to, int count) {
    launch_with(to, count, cupact_arg_buffer(to->buffers[0]), cupact_arg_buffer(to->buffers[1]));
}

void bare_buffers(const target *to, int count) {
    for (int i = 0; i < count; i++) {
        CUdeviceptr address = 0;
        CHECK(cuMemAllocAsync(&address, 256, to->handle));
        CHECK(cuMemFreeAsync(address, to->handle));
    }
    CHECK(cuStreamSynchronize(to->handle));
}

void our_buffers(const target *to, int count) {
    for (int i = 0; i < count; i++) {
        cupact_buffer *buffer = NULL;
        CHECK(cupact_buffer_create(cupact_stream_device(to->stream), CUPACT_MEMORY_DEVICE, 256,
                                   &buffer));
        cupact_release(buffer);
    }
    CHECK(cupact_drain());
}

static void CUDA_CB do_nothing(void *data) {
    (void)data;
}

static int complete(void *data, cupact_status status) {
    (void)data;
    return (int)status;
}

void bare_callbacks(const target *to, int count) {
    for (int i = 0; i < count; i++)
        CHECK(cuLaunchHostFunc(to->handle, do_nothing, NULL));
    CHECK(cuStreamSynchronize(to->handle));
}

void our_completions(const target *to, int count) {
    cupact_completion *last = NULL;
    for (int i = 1; i <= count; i++)
        CHECK(cupact_on_completion(to->stream, complete, (cupact_owner){0},
                                   i == count ? &last : NULL));
    CHECK(cupact_completion_wait(last, -1));
    cupact_release(last);
}

void bare_graph(const target *to, int count) {
    CUgraph graph = NULL;
    CUgraphExec executable = NULL;
    CHECK(cuStreamBeginCapture(to->handle, CU_STREAM_CAPTURE_MODE_RELAXED));
    bare_launches(to, count);
    CHECK(cuStreamEndCapture(to->handle, &graph));
    CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    CHECK(cuGraphDestroy(graph));
    CHECK(cuGraphExecDestroy(executable));
}

void our_graph(const target *to, int count) {
    cupact_graph *graph = NULL;
    cupact_executable *executable = NULL;
    CHECK(cupact_capture_begin(to->stream, &graph));
    keeping_launches(to, count);
    CHECK(cupact_capture_end(graph));
    CHECK(cupact_graph_instantiate(graph, &executable));
    cupact_release(graph);
    cupact_release(executable);
    CHECK(cupact_drain());
}
