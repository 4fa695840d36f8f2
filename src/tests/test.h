/* Each test runs in a process of its own, on whichever driver the loader finds. */
#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cupact.h"
#include "kernels.h"
#include "model.h"

#ifdef __SANITIZE_THREAD__
constexpr int TIME_LIMIT_SECONDS = 600; /* It runs ten times slower. */
#else
constexpr int TIME_LIMIT_SECONDS = 120;
#endif
#define COUNT(array) (sizeof(array) / sizeof *(array))

void test_register(const char *name, void (*body)(void));
#define TEST(name)                                                                                 \
    static void test_##name(void);                                                                 \
    [[gnu::constructor]] static void register_##name(void) {                                       \
        test_register(#name, test_##name);                                                         \
    }                                                                                              \
    static void test_##name(void)

[[noreturn]] void test_fail(const char *file, int line, const char *what);
/* Shown with a failure, for tests that loop over a table. */
extern const char *test_subject;

#define CHECK(condition) ((condition) ? (void)0 : test_fail(__FILE__, __LINE__, #condition))
#define OK(call) CHECK((call) == CUPACT_OK)
#define REFUSED(call, status, words)                                                               \
    CHECK((call) == CUPACT_ERROR_##status && strstr(cupact_error_message(), words))
#define EVENTUALLY(condition)                                                                      \
    for (int naps = 0; naps < 10000 ? !(condition) : (CHECK(condition), false); naps++)            \
    nap()
bool nap(void);

/* A raw driver call, where a test stands in for another library. */
#define CU(name, ...)                                                                              \
    CHECK(((typeof(&(name)))dlsym(dlopen("libcuda.so.1", RTLD_NOW), #name))(__VA_ARGS__) ==        \
          CUDA_SUCCESS)

/* Skips the test on a real driver. */
const model_controls *need_model(void);
/* Each thread has its own sequence, from seed 0 unless it sets one. */
void random_seed(unsigned short number);
uint64_t random_below(uint64_t bound);

/* ---- Fixtures ---- */

const char *suite_ptx(void);
cupact_library *suite_library(void);
cupact_kernel *suite_kernel(const char *name);
cupact_stream *new_stream(void);
cupact_buffer *new_buffer(size_t bytes);
/* Zeroed, and never freed. */
void *pinned(size_t bytes);
extern const cupact_config one_thread;

#define ARGS(...) (cupact_arg[]){__VA_ARGS__}, COUNT(((cupact_arg[]){__VA_ARGS__}))
#define LAUNCH(kernel, stream, ...) cupact_launch(kernel, &one_thread, stream, ARGS(__VA_ARGS__))
#define KERNEL_WORK(its_kernel, ...)                                                               \
    ((cupact_work){.kind = CUPACT_WORK_KERNEL,                                                     \
                   .kernel = (its_kernel),                                                         \
                   .config = &one_thread,                                                          \
                   .args = (cupact_arg[]){__VA_ARGS__},                                            \
                   .count = COUNT(((cupact_arg[]){__VA_ARGS__}))})

/* Stalls the stream until open_latch(). Look kernels up first: loading waits for the GPU. */
latch *hold(cupact_stream *stream);
void open_latch(latch *gate);

/* An owner that counts its releases. */
cupact_owner counted(atomic_int *releases);
/* Pinned memory as an array of int32 with such an owner. */
cupact_array owned_array(int *memory, atomic_int *releases);

/* Keeps the finalizer thread in a finalizer, until the second call. */
void stick_finalizer(void);
void unstick_finalizer(void);

/* Interrupt checks. */
bool always_interrupt(void);
bool never_interrupt(void);

/* What the error hook has heard since listen_for_errors(). */
extern struct heard_errors {
    atomic_int count;
    cupact_status status;
    char message[1024];
} heard;
void listen_for_errors(void);

/* ---- Watching and parking a driver call, on the model ---- */

extern atomic_int watched_calls;
void watch_calls(const char *name);

/* A new thread runs `body(data)`, and stops as its first such call begins or returns. */
typedef struct parking {
    const char *call;
    bool on_return;
    void (*body)(void *data);
    void *data;
} parking;
extern atomic_bool is_parked;
pthread_t start_parked(parking where);
/* Lets the thread go on, and joins it. */
void resume(pthread_t thread);

/* ---- The runtime's use of the heap and of threads ---- */

/* Requests by this thread so far, and blocks that any thread has not freed. */
size_t heap_requests(void);
long heap_blocks(void);
/* Lets `skip` requests of this thread succeed, then fails `times`; negative: all. */
void heap_fail(int skip, int times);
int heap_failures(void);
