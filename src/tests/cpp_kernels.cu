/* Kernels with C++ names. Each that has a body writes something that tells it from its relatives.
 */
#include <cuComplex.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <stddef.h>

struct Pair {
    int a, b;
};
struct Other {
    int a, b;
};
enum class Mode {
    FAST,
    EXACT
};
template <class T> struct Traits {
    using real = float;
};

namespace ns {
template <class T> __global__ void rms(T *y, const T *__restrict__ x, float a, int n) {
    *y = T(float(*x) * a + n);
}
template __global__ void rms(float *, const float *, float, int);
template __global__ void rms(__half *, const __half *, float, int);
template __global__ void rms(__nv_bfloat16 *, const __nv_bfloat16 *, float, int);

template <int N, bool B, unsigned U> __global__ void tile(int *out) {
    *out = B ? N : int(U);
}
template __global__ void tile<-4, true, 1>(int *);
template __global__ void tile<4, true, 1>(int *);
template __global__ void tile<4, false, 16>(int *);

__global__ void twin(float *) {}
namespace {
__global__ void hidden(int *) {}
} // namespace
} // namespace ns

__global__ void twin(int *) {}
static __global__ void local(int *) {}
void *keep[] = {(void *)ns::hidden, (void *)local};

__global__ void scale(int *out, float) {
    *out = 1;
}
__global__ void scale(int *out, int) {
    *out = 2;
}
__global__ void scale(int *out, Pair pair) {
    *out = pair.b;
}
__global__ void scale(int *out, Other) {
    *out = 4;
}

template <class T> __global__ void typed(T) {}
template __global__ void typed(unsigned);
template __global__ void typed(long);
template __global__ void typed(long long);
template __global__ void typed(const float *);
template __global__ void typed(const Pair *);
template __global__ void typed(Pair *);

template <char C, Mode M> __global__ void tagged() {}
template __global__ void tagged<'a', Mode::EXACT>();

template <class T, int N> struct Box {};
template <class T, int N>
__global__ void odd(typename Traits<T>::real, Mode, Box<T, (N > 2)>, void (*)(int, int), size_t) {}
template __global__ void odd<int, 3>(float, Mode, Box<int, 1>, void (*)(int, int), size_t);

__global__ void aliased(unsigned long long, cuComplex, char *, float **, void *) {}

/* It has the name of a type of 2 bytes. */
struct Half {
    double value;
};
__global__ void namesake(Half) {}

extern "C" __global__ void plain(float *y, float a, int n, double d, long l) {
    *y = a + n + d + l;
}
/* This is also the mangled name of the type float. */
extern "C" __global__ void f(int) {}
