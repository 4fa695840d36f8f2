/* The suite's kernels, and the types that they share with the cases. */
#pragma once

#include <stdint.h>

#define LATCH_LIMIT_SECONDS 12

/* In mapped pinned memory. The host uses __atomic builtins on it. */
typedef struct latch {
    int entered; /* A kernel has begun to spin. */
    int open;
    int expired; /* A kernel gave up at the time limit. */
} latch;

/* What a launch was configured with, as the kernel sees it. */
typedef struct geometry {
    unsigned grid[3];
    unsigned block[3];
    unsigned cluster[3]; /* 1, 1, 1 for none. */
    unsigned shared_bytes;
    unsigned cooperative; /* This launch was, or an earlier one of the same function. */
} geometry;

typedef struct padded {
    char tag;
    double value;
    short tail;
} padded;

typedef struct __attribute__((aligned(64))) over_aligned {
    unsigned char bytes[64];
} over_aligned;

/* With the pointer before it, this fills the 32,764 bytes that a kernel can take. */
typedef struct largest {
    unsigned char bytes[32756];
} largest;

/* Name and signature. Each `echo` kernel writes its other arguments to `out` back to back, with
 * no padding between them. One thread of the grid does the work, unless noted. */
#define SUITE_KERNELS(X)                                                                           \
    X(nothing, "")                                                                                 \
    X(store, "int* out, int value")                                                                \
    /* Atomically. */                                                                              \
    X(add, "int* out, int value")                                                                  \
    X(copy_word, "int* out, const int* in")                                                        \
    /* log[0] counts entries; each launch takes the next one atomically. */                        \
    X(append, "int* log, int value")                                                               \
    /* Every thread does one element. */                                                           \
    X(saxpy, "float* y, const float* x, float a, int n")                                           \
    X(hold, "struct latch* gate")                                                                  \
    X(hold_then_store, "struct latch* gate, int* out, int value")                                  \
    /* Triggers its dependents, then holds. */                                                     \
    X(trigger_then_hold, "struct latch* gate")                                                     \
    /* Sets *started, waits for the kernel before it, then sets *finished. */                      \
    X(follow, "int* started, int* finished")                                                       \
    X(fault, "")                                                                                   \
    /* Also writes the last byte of its dynamic shared memory. */                                  \
    X(report_geometry, "struct geometry* out")                                                     \
    /* Reads `__device__ int suite_global`, which starts as 42. */                                 \
    X(read_global, "int* out")                                                                     \
    X(echo_integers, "void* out, bool a, int8_t b, int16_t c, int32_t d, int64_t e, uint8_t f, "   \
                     "uint16_t g, uint32_t h, uint64_t i")                                         \
    X(echo_half, "void* out, __half value")                                                        \
    X(echo_bfloat16, "void* out, __nv_bfloat16 value")                                             \
    X(echo_float, "void* out, float value")                                                        \
    X(echo_double, "void* out, double value")                                                      \
    X(echo_unsigned, "void* out, unsigned value")                                                  \
    X(echo_complex, "void* out, cuFloatComplex a, cuDoubleComplex b")                              \
    X(echo_pointer, "void* out, const void* value")                                                \
    X(echo_vectors, "void* out, int4 a, char b, float2 c, float3 d")                               \
    X(echo_padded, "void* out, char a, struct padded b, char c")                                   \
    X(echo_over_aligned, "void* out, char a, struct over_aligned b, int c")                        \
    X(echo_largest, "void* out, struct largest value")
