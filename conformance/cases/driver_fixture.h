/* What the DRIVER cases share. They use the driver alone, and keep the model true to a GPU. */
#pragma once

#include "scene.h"

#define EXPECT_RESULT(call, result) expect_result(#call " gives " #result, call, result)
void expect_result(const char *expected, CUresult actual, CUresult wanted);

CUstream plain_stream(void);
CUlibrary fresh_library(void);
void launch_nothing(CUstream stream);
CUgraph one_kernel_graph(void);
CUgraphExec raw_executable(CUgraph graph);
/* Returns once a kernel is spinning on the stream. */
latch *hold_stream(CUstream stream);

/* A host function, log callback or destructor that notes its runs, and lasts until `open`. */
typedef struct visit {
    atomic_int entered, open;
    _Atomic(pthread_t) thread;
} visit;
visit *visit_new(bool open);
void visit_run(void *a_visit);
/* Returns once a host function is running on the stream. */
visit *block_stream(CUstream stream);

/* A driver call with what it needs, which `make` prepares. */
typedef struct errand {
    const char *name;
    void *(*make)(void);
    CUresult (*call)(void *subject);
    void *subject;
    bool relaxed;
    CUresult result;
    task *running;
} errand;
extern const errand FREE_DEVICE, FREE_PINNED, UNLOAD, ALLOCATE, DESTROY_GRAPH, DESTROY_EXECUTABLE,
    SYNCHRONIZE, FIRST_LAUNCH, LAUNCH, FREE_POOLED, FREE_POOLED_PINNED;
errand *errand_prepare(const errand *kind);
/* Makes the call on a new thread. */
errand *errand_start(errand *job);
/* Whether the call is still under way after a good while. */
bool errand_waits(errand *job);
CUresult errand_finish(errand *job);
/* The call must return, and succeed. */
void errand_expect_success(errand *job);
