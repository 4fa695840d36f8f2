/* What the kernels are written with, on the model. One thread stands for the whole grid. */
#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

#include "engine.h"

#define __device__
#define __grid_constant__
using __half = uint16_t;
using __nv_bfloat16 = uint16_t;

template <class T, size_t count> struct Lanes {
    T lanes[count];
};
using int4 = Lanes<int, 4>;
using float2 = Lanes<float, 2>;
using float3 = Lanes<float, 3>;
using cuFloatComplex = float2;
using cuDoubleComplex = Lanes<double, 2>;
using dim3 = Shape;

#define KERNEL static void
#define VARIABLE(name) (static_cast<decltype(name) *>(variable(#name)))
#define gridDim (this_launch().grid)
#define blockDim (this_launch().block)

struct Fault : std::exception {};

inline const Launch &this_launch() {
    return running_op().work->launch;
}

inline void *variable(const char *name) {
    const Variables &variables = *this_launch().function->variables;
    auto found = variables.find(name);
    if (found == variables.end())
        throw Fault{};
    return found->second.address;
}

/* An address that no process can map is a GPU fault, not a crash. */
template <class T> T *reach(T *pointer) {
    auto address = reinterpret_cast<uintptr_t>(pointer);
    if (address < 1U << 16 || address >> 48)
        throw Fault{};
    return pointer;
}

inline bool is_leader() {
    return true;
}

template <class Step> void each_thread_below(int count, Step step) {
    long long end = std::min<long long>(count, static_cast<long long>(gridDim.x) * blockDim.x);
    for (long long index = 0; index < end; index++)
        step(index);
}

inline int system_load(const int *from) {
    return std::atomic_ref(*const_cast<int *>(from)).load(std::memory_order_acquire);
}

inline void system_store(int *to, int value) {
    std::atomic_ref(*to).store(value, std::memory_order_release);
}

inline int system_add(int *to, int value) {
    return std::atomic_ref(*to).fetch_add(value);
}

inline uint64_t nanoseconds_now() {
    return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
}

/* A fault ends the other kernels of its context too. */
inline void doze() {
    if (running_op().context->fault)
        throw Fault{};
    kernel_will_wait();
    std::this_thread::sleep_for(std::chrono::microseconds(500));
}

inline dim3 cluster_shape() {
    return this_launch().cluster.volume() ? this_launch().cluster : dim3{};
}

/* As on a GPU, it stays true in the function's later launches. */
inline bool is_cooperative() {
    std::atomic<bool> &ever = this_launch().function->ran_cooperatively;
    if (this_launch().cooperative)
        ever = true;
    return ever;
}

inline unsigned shared_bytes() {
    return this_launch().shared_bytes;
}

inline char *shared_memory() {
    static char memory[MOST_SHARED_BYTES];
    return memory;
}
