/* What the kernels are written with, on a GPU. The model has its own in cpu.h. */
#pragma once

#include <cooperative_groups.h>
#include <cuComplex.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#define KERNEL extern "C" __global__ void
#define VARIABLE(name) (&(name))

template <class T> __device__ T *reach(T *pointer) {
    return pointer;
}

__device__ inline bool is_leader() {
    return !(threadIdx.x | threadIdx.y | threadIdx.z | blockIdx.x | blockIdx.y | blockIdx.z);
}

template <class Body> __device__ void each_thread_below(int count, Body body) {
    long long index = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (index < count)
        body(index);
}

__device__ inline int system_load(const int *from) {
    int value;
    asm volatile("ld.acquire.sys.s32 %0, [%1];" : "=r"(value) : "l"(from) : "memory");
    return value;
}

__device__ inline void system_store(int *to, int value) {
    asm volatile("st.release.sys.s32 [%0], %1;" : : "l"(to), "r"(value) : "memory");
}

/* Atomic among kernels, and then shown to the host, which only reads meanwhile. Over PCIe, no
 * addition to host memory is atomic for the whole system. */
__device__ inline int system_add(int *to, int value) {
    int before = atomicAdd(to, value);
    __threadfence_system();
    return before;
}

__device__ inline uint64_t nanoseconds_now() {
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

__device__ inline void doze() {
    __nanosleep(1000);
}

__device__ inline void trigger_dependents() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;" : : : "memory");
#endif
}

__device__ inline void await_primary() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" : : : "memory");
#endif
}

__device__ inline dim3 cluster_shape() {
#if __CUDA_ARCH__ >= 900
    return __clusterDim();
#else
    return dim3(1, 1, 1);
#endif
}

__device__ inline bool is_cooperative() {
    return cooperative_groups::this_grid().is_valid();
}

__device__ inline unsigned shared_bytes() {
    unsigned bytes;
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
    return bytes;
}

__device__ inline volatile char *shared_memory() {
    extern __shared__ char dynamic_shared[];
    return dynamic_shared;
}
