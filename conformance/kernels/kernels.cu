/* The bodies of kernels.h, compiled by nvcc for a GPU and by the host compiler for the model. */
#include "kernels.h"

#ifdef __CUDACC__
#include "gpu.cuh"
#endif

__device__ int suite_global = 42;

static __device__ void spin(latch *gate) {
    const uint64_t limit = nanoseconds_now() + LATCH_LIMIT_SECONDS * 1000000000ULL;
    system_store(&reach(gate)->entered, 1);
    while (!system_load(&gate->open)) {
        if (nanoseconds_now() > limit) {
            system_store(&gate->expired, 1);
            return;
        }
        doze();
    }
}

template <class T> static __device__ void put(unsigned char *&out, const T &value) {
    const auto *bytes = reinterpret_cast<const unsigned char *>(&value);
    for (unsigned i = 0; i < sizeof value; i++)
        *out++ = bytes[i];
}

template <class... T> static __device__ void echo(void *out, const T &...values) {
    auto *next = static_cast<unsigned char *>(reach(out));
    if (is_leader())
        (put(next, values), ...);
}

static __device__ void put_shape(unsigned *out, dim3 shape) {
    out[0] = shape.x;
    out[1] = shape.y;
    out[2] = shape.z;
}

KERNEL nothing() {}

KERNEL store(int *out, int value) {
    if (is_leader())
        system_store(reach(out), value);
}

KERNEL add(int *out, int value) {
    if (is_leader())
        system_add(reach(out), value);
}

KERNEL copy_word(int *out, const int *in) {
    if (is_leader())
        system_store(reach(out), system_load(reach(in)));
}

KERNEL append(int *log, int value) {
    if (is_leader())
        system_store(&log[1 + system_add(reach(log), 1)], value);
}

KERNEL saxpy(float *y, const float *x, float a, int n) {
    each_thread_below(n, [=](long long i) { reach(y)[i] += a * reach(x)[i]; });
}

KERNEL hold(latch *gate) {
    if (is_leader())
        spin(gate);
}

KERNEL hold_then_store(latch *gate, int *out, int value) {
    if (!is_leader())
        return;
    spin(gate);
    system_store(reach(out), value);
}

KERNEL trigger_then_hold(latch *gate) {
    trigger_dependents();
    if (is_leader())
        spin(gate);
}

KERNEL follow(int *started, int *finished) {
    if (!is_leader())
        return;
    system_store(reach(started), 1);
    await_primary();
    system_store(reach(finished), 1);
}

KERNEL fault() {
    system_store(reach(static_cast<int *>(nullptr)), 1);
}

KERNEL report_geometry(geometry *out) {
    if (!is_leader())
        return;
    put_shape(reach(out)->grid, gridDim);
    put_shape(out->block, blockDim);
    put_shape(out->cluster, cluster_shape());
    out->shared_bytes = shared_bytes();
    out->cooperative = is_cooperative();
    if (shared_bytes())
        shared_memory()[shared_bytes() - 1] = 1;
}

KERNEL read_global(int *out) {
    if (is_leader())
        system_store(reach(out), *VARIABLE(suite_global));
}

KERNEL echo_integers(void *out, bool a, int8_t b, int16_t c, int32_t d, int64_t e, uint8_t f,
                     uint16_t g, uint32_t h, uint64_t i) {
    echo(out, a, b, c, d, e, f, g, h, i);
}

KERNEL echo_half(void *out, __half value) {
    echo(out, value);
}

KERNEL echo_bfloat16(void *out, __nv_bfloat16 value) {
    echo(out, value);
}

KERNEL echo_float(void *out, float value) {
    echo(out, value);
}

KERNEL echo_double(void *out, double value) {
    echo(out, value);
}

KERNEL echo_unsigned(void *out, unsigned value) {
    echo(out, value);
}

KERNEL echo_complex(void *out, cuFloatComplex a, cuDoubleComplex b) {
    echo(out, a, b);
}

KERNEL echo_pointer(void *out, const void *value) {
    echo(out, value);
}

KERNEL echo_vectors(void *out, int4 a, char b, float2 c, float3 d) {
    echo(out, a, b, c, d);
}

/* __grid_constant__ reads a struct in place. A copy could lose its padding, or need so much stack
 * that the launch would wait for the whole device. */
KERNEL echo_padded(void *out, char a, const __grid_constant__ padded b, char c) {
    echo(out, a, b, c);
}

KERNEL echo_over_aligned(void *out, char a, const __grid_constant__ over_aligned b, int c) {
    echo(out, a, b, c);
}

KERNEL echo_largest(void *out, const __grid_constant__ largest value) {
    echo(out, value);
}
