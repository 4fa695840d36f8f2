/* Thrust on two streams, a graph and a host function, with the CUDA runtime linked in. */
#include <thrust/device_vector.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>

#include <cstdio>

__global__ void add_one(int *values) {
    values[threadIdx.x]++;
}

int main() {
    thrust::device_vector<int> values(1 << 20);
    thrust::sequence(values.rbegin(), values.rend());
    cudaStream_t streams[2];
    for (cudaStream_t &stream : streams) {
        cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
        thrust::sort(thrust::cuda::par.on(stream), values.begin(), values.end());
    }

    cudaGraph_t graph;
    cudaGraphExec_t executable;
    int runs = 0;
    cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal);
    add_one<<<1, 32, 0, streams[0]>>>(values.data().get());
    cudaLaunchHostFunc(streams[0], [](void *count) { ++*static_cast<int *>(count); }, &runs);
    cudaStreamEndCapture(streams[0], &graph);
    cudaGraphInstantiate(&executable, graph);
    for (int i = 0; i < 3; i++)
        cudaGraphLaunch(executable, streams[i % 2]);
    cudaError_t error = cudaDeviceSynchronize();
    std::printf("%d runs, first value %d\n", runs, static_cast<int>(values[0]));
    return error != cudaSuccess || runs != 3;
}
