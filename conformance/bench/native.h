/* What the benchmark's C files share. Python calls their loops by name, through native.py. */
#pragma once

#include <cuda.h>

#include "cupact.h"

constexpr int MOST_OBJECTS = 100000;
constexpr int BUFFER_BYTES = 256;

/* A kernel and a stream, for both sides. Of each four arguments, two are pointers. */
typedef struct target {
    CUfunction function;
    CUstream handle;
    cupact_kernel *kernel;
    cupact_stream *stream;
    cupact_buffer *buffers[2];
    size_t count;
    void *pointers[512];
    cupact_arg addresses[512];
    cupact_arg kept[512];
    const char *name;
    const char *signature;
    const char *ptx;
    CUlibrary bare_library;
    cupact_library *library;
    CUcontext context;
} target;

/* A loop does `count` operations. If a call fails, it does not return: run() does. */
#define LOOP(name) void name([[maybe_unused]] target *to, [[maybe_unused]] int count)
#define CHECK(call) check((int)(call), #call)
#define EACH(call)                                                                                 \
    for (int i = 0; i < count; i++)                                                                \
    CHECK(call)
/* Does the call `count` times, as one step with a time of its own. */
#define STEP(name, call)                                                                           \
    EACH(call);                                                                                    \
    lap(name)

[[noreturn]] void fail(int result, const char *call);
static inline void check(int result, const char *call) {
    if (result)
        fail(result, call);
}

/* Ends a step, and begins the next. A step with an empty name is not timed. */
void lap(const char *step);

static const cupact_config one_thread = {.grid = {1}, .block = {1}};

static inline CUresult bare_launch(target *to) {
    return cuLaunchKernel(to->function, 1, 1, 1, 1, 1, 1, 0, to->handle, to->pointers, nullptr);
}

static inline CUdeviceptr address_of(const cupact_buffer *buffer) {
    return (CUdeviceptr)cupact_buffer_array(buffer)->address;
}
