/* A program with no Python. `native replay` replays a graph over freed memory. `native churn N`
 * makes about N driver calls of all the kinds that the watch follows, and prints its memory in KiB
 * after a tenth of them and at the end. */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CU(call)                                                                                   \
    ((call) == CUDA_SUCCESS ? (void)0 : (fprintf(stderr, "%s failed\n", #call), exit(3)))

extern const char suite_ptx_sm75[];
static CUfunction store;

static void launch(CUstream stream, CUdeviceptr memory) {
    CU(cuLaunchKernel(store, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&memory, &(int){1}}, nullptr));
}

static CUgraphExec capture(CUstream stream, CUdeviceptr memory) {
    CUgraph graph;
    CUgraphExec executable;
    CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    launch(stream, memory);
    CU(cuStreamEndCapture(stream, &graph));
    CU(cuGraphInstantiateWithFlags(&executable, graph, 0));
    CU(cuGraphDestroy(graph));
    return executable;
}

static void replay_over_freed_memory(CUstream stream) {
    CUdeviceptr memory;
    CU(cuMemAllocAsync(&memory, 4096, stream));
    CUgraphExec executable = capture(stream, memory);
    CU(cuMemFreeAsync(memory, stream));
    CU(cuGraphLaunch(executable, stream));
}

static void nothing(void *) {}

/* Returns how many calls it made. */
static long churn_once(CUstream stream, long round) {
    CUdeviceptr memory;
    CUstream side;
    CUevent event;
    CU(cuMemAllocAsync(&memory, 256 * (1 + round % 7), stream));
    CUgraphExec executable = capture(stream, memory);
    CU(cuGraphLaunch(executable, stream));
    CU(cuGraphExecDestroy(executable));
    CU(cuStreamCreate(&side, CU_STREAM_NON_BLOCKING));
    CU(cuEventCreate(&event, 0));
    CU(cuEventRecord(event, stream));
    CU(cuStreamWaitEvent(side, event, 0));
    launch(side, memory);
    CU(cuLaunchHostFunc(side, nothing, (void *)round));
    CU(cuMemFreeAsync(memory, side));
    CU(cuStreamSynchronize(side));
    CU(cuEventDestroy(event));
    CU(cuStreamDestroy(side));
    for (int i = 0; i < 82; i++)
        CU(cuCtxGetCurrent(&(CUcontext){}));
    return 100;
}

static void print_memory(void) {
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "RssAnon:", 8) == 0)
            printf("%ld\n", strtol(line + 8, nullptr, 10));
    if (status)
        fclose(status);
}

static void churn(CUstream stream, long calls) {
    long made = 0, round = 0;
    for (long goal = calls / 10; goal <= calls; goal *= 10) {
        while (made < goal)
            made += churn_once(stream, round++);
        print_memory();
    }
}

int main(int count, char **words) {
    CUcontext context;
    CUmodule module;
    CUstream stream;
    CU(cuInit(0));
    CU(cuDevicePrimaryCtxRetain(&context, 0));
    CU(cuCtxSetCurrent(context));
    CU(cuModuleLoadData(&module, suite_ptx_sm75));
    CU(cuModuleGetFunction(&store, module, "store"));
    CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    if (count == 3)
        churn(stream, strtol(words[2], nullptr, 10));
    else
        replay_over_freed_memory(stream);
    return 0;
}
