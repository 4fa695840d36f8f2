/* What a case is written with. Each case has a process to itself, so it need not free anything. */
#pragma once

#include <cuda.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "cupact_adapter.h"
#include "kernels.h"
#include "model.h"
#include "observer.h"

/* ---- Declaring a case ---- */

enum {
    FORCED = 0,        /* It forces the fault, if there is one. */
    STRESS = 1,        /* Only chance finds the fault: the report says so, with the seed. */
    MODEL_ONLY = 2,    /* It needs an injected failure, a notification or a second device. */
    FAULTS_GPU = 4,    /* It causes a GPU fault on purpose. */
    FREE_THREADED = 8, /* Its rule binds only on a free-threaded host. */
};

typedef struct conform_case {
    const char *id;
    unsigned flags;
    const char *title;
    void (*body)(void);
} conform_case;
void case_register(const conform_case *entry);

#define CASE_JOIN(prefix, line) prefix##line
#define CASE_AT(line, id, flags, title)                                                            \
    static void CASE_JOIN(case_, line)(void);                                                      \
    __attribute__((constructor)) static void CASE_JOIN(register_, line)(void) {                    \
        static const conform_case entry = {id, flags, title, CASE_JOIN(case_, line)};              \
        case_register(&entry);                                                                     \
    }                                                                                              \
    static void CASE_JOIN(case_, line)(void)
/* CASE("PACK-5.2", FORCED, "An integer too wide is refused") { ... } passes if its body returns.
 * The body runs on a thread of its own, with no context, while the main thread serves the host. */
#define CASE(id, flags, title) CASE_AT(__LINE__, id, flags, title)

extern const conform_adapter *adapter;
/* NULL on a GPU. */
extern const model_controls *model;
/* From the run's seed. Each thread has its own sequence. */
uint64_t random_below(uint64_t bound);

/* ---- Verdicts. Any thread may give one; the first ends the process. ---- */

#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))
_Noreturn void case_fail(const char *expected, const char *actual, ...) PRINTF_LIKE(2);
_Noreturn void case_unsupported(const char *what, ...) PRINTF_LIKE(1);
_Noreturn void case_skip(const char *why, ...) PRINTF_LIKE(1);
/* Gives the verdict `skip` but lets the case go on, so that a sanitizer still sees its work. */
void case_skip_but_go_on(const char *why);
/* Adds to the detail of the verdict, a pass included. */
void case_note(const char *text, ...) PRINTF_LIKE(1);

/* EXPECT(runs == 1, "one run", "%d runs", runs) */
#define EXPECT(condition, expected, ...) ((condition) ? (void)0 : case_fail(expected, __VA_ARGS__))

/* ---- Calling the adapter ---- */

/* Ends the case as `unsupported` if the adapter lacks the operation. */
#define NEED(operation) (adapter->operation ? (void)0 : case_unsupported("no " #operation))
/* Calls an operation and gives true if it succeeded, false if the library reported an error. */
#define TRY(operation, ...)                                                                        \
    (NEED(operation), adapter_succeeded(#operation, adapter->operation(__VA_ARGS__)))
/* Calls an operation, which must succeed. */
#define DO(operation, ...)                                                                         \
    EXPECT(TRY(operation, __VA_ARGS__), #operation " succeeds", "%s", adapter->last_error())
bool adapter_succeeded(const char *operation, conform_status status);
/* Fails unless `text` has one of `words` ("fork|child"), in any letter case. */
void expect_mentions(const char *text, const char *words);

/* ---- Calling the driver ---- */

/* Makes a driver call, unseen by the observer, and gives its result. It initializes the driver,
 * and device 0's primary context is current for this call alone. */
#define RAW(call) (raw_enter(), raw_leave(call))
/* The same, and the call must succeed. */
#define CU(call) raw_check(#call, RAW(call))
/* Unseen too, but with no set-up: for asking about the thread's own state. */
#define BARE(call) (bare_enter(), bare_leave(call))
void raw_enter(void);
CUresult raw_leave(CUresult result);
void raw_check(const char *call, CUresult result);
void bare_enter(void);
CUresult bare_leave(CUresult result);
/* Whether this thread is inside RAW, CU or BARE. */
bool driver_call_is_own(void);

/* ---- Threads and waiting. Each wait gives up the host lock meanwhile, if the thread has it. ----
 */

/* How long to wait for what must happen, and to watch for what must not. The first is generous
 * and costs time only on failure. The second proves nothing alone: add a sentinel. */
#define PATIENCE 8.0
#define GLANCE 0.1

double seconds_now(void);
/* Whether `*counter` reached `target` in time. */
bool reaches(const atomic_int *counter, int target, double seconds);
/* Whether `holds(data)` became true in time. */
bool eventually(bool (*holds)(void *data), void *data, double seconds);
/* AWAIT(&p->runs, 1, "the callback runs") fails the case if it does not. */
#define AWAIT(counter, target, expected)                                                           \
    EXPECT(reaches(counter, target, PATIENCE), expected, "not within %g s", PATIENCE)

typedef struct task {
    pthread_t thread;
    atomic_int finished;
} task;
task *task_start(void (*body)(void *data), void *data);
/* Fails the case with `expected` if the task does not finish. */
void task_join(task *running, const char *expected);
/* Runs `body` on `count` new threads that start together, and waits for all. */
void race(int count, void (*body)(int index, void *data), void *data);
/* Inside a race: waits until all of its threads are here, so that they go on together. */
void race_align(void);
/* A busy machine may run racers one at a time, which tests nothing. A racer calls race_step() after
 * each step; race_cut_ins() tells how often a step has followed another racer's. */
void race_step(void);
int race_cut_ins(void);

bool on_main_thread(void);
/* Runs `body` on the main thread, and waits for it. */
void main_call(void (*body)(void *data), void *data);
/* Keeps the main thread from running host code, as a join would, until main_unblock(). */
void main_block(void);
void main_unblock(void);

/* ---- Child processes, for rules about exit ---- */

/* Runs this case again in a new process, where in_child() is true, and gives its wait status, or
 * -1 if it had to be killed after `seconds`. A verdict in the child becomes the case's. A child
 * whose body returns gives none, and ends at once with status 0. */
int child_run(double seconds);
bool in_child(void);
/* Has the main thread shut the host down and exit with `status`, as a program's end would. Other
 * threads go on meanwhile. It may be called on the main thread of a forked child too. */
_Noreturn void exit_normally(int status);

/* ---- Probes: payloads that record what happens to them ---- */

typedef struct probe probe;
struct probe {
    conform_payload payload;
    int (*on_run)(probe *self, const char *text); /* Optional, like the next two. */
    void (*on_release)(probe *self);
    void *data;
    /* `started` rises before `on_run`; `runs` and `releases` after their hooks. */
    atomic_int started, runs, releases;
    /* Runs that began or were still going after the release. */
    atomic_int late_runs;
    /* Of the latest run and the release. Read them after the counter has risen. */
    _Atomic(pthread_t) run_thread, release_thread;
    atomic_bool run_locked, release_locked;
    atomic_bool release_begun;
};
probe *probe_new(int (*on_run)(probe *self, const char *text), void *data);
/* Whether this thread is inside a probe's run or release. */
bool in_probe(void);
/* Lets the implementation catch up on cleanup, by a drain if it has one, else by a glance. */
void settle(void);
/* After settle(), the probe must not have been released; `why` says what still needs it. */
void expect_kept(probe *subject, const char *why);
/* The probe must come to be released, exactly once and after its last run. This may nudge the
 * implementation, by a drain or a collection: a case about CLEAN-5 uses AWAIT instead. */
void expect_released(probe *subject, const char *when);

/* ---- Fixtures ---- */

/* The suite's kernels as PTX that this device can run. It does not use the driver. */
const char *suite_ptx(void);
/* A new reference to a kernel of kernels.h with its signature, from one shared library. The first
 * launch of a kernel can wait for the whole GPU, so launch each once before anything is held. */
conform_object *kernel(const char *name);
conform_object *kernel_from(conform_object *library, const char *name);
/* The same kernel for CU(cuLaunchKernel(...)), already loaded. */
CUfunction raw_kernel(const char *name);
conform_object *new_stream(void);
CUstream raw_stream(conform_object *stream);
conform_object *new_buffer(conform_memory memory, size_t bytes);
void *address_of(conform_object *buffer);
/* Zeroed pinned memory that the host and kernels both reach, from the driver directly. Only the
 * first call enters the driver. */
void *mapped(size_t bytes);
/* Reads and writes device memory, through a private stream and in relaxed capture mode. */
void device_read(void *host, const void *device, size_t bytes);
void device_write(void *device, const void *host, size_t bytes);
/* One zeroed int32 on device 0, as a buffer whose memory belongs to `owner`. */
conform_object *owned_buffer(probe *owner);

#define ARG_I32(value)                                                                             \
    ((conform_arg){.kind = CONFORM_ARG_SCALAR, .type = CONFORM_INT32, .data = &(int32_t){value}})
#define ARG_ADDRESS(pointer) ((conform_arg){.kind = CONFORM_ARG_ADDRESS, .data = (void *)(pointer)})
#define ARG_BUFFER(object) ((conform_arg){.kind = CONFORM_ARG_BUFFER, .buffer = (object)})
/* DO(enqueue, stream, KERNEL_WORK(store, ARG_ADDRESS(out), ARG_I32(7))) runs one thread. */
#define KERNEL_WORK(kernel_object, ...)                                                            \
    (&(conform_work){.kind = CONFORM_KERNEL,                                                       \
                     .object = (kernel_object),                                                    \
                     .config = {.grid = {1, 1, 1}, .block = {1, 1, 1}},                            \
                     .args = (conform_arg[]){__VA_ARGS__},                                         \
                     .count = sizeof((conform_arg[]){__VA_ARGS__}) / sizeof(conform_arg)})
#define HOST_WORK(a_probe) (&(conform_work){.kind = CONFORM_HOST, .payload = &(a_probe)->payload})
#define GRAPH_WORK(graph_object) (&(conform_work){.kind = CONFORM_GRAPH, .object = (graph_object)})

/* Stalls a stream with a spinning kernel, launched through the driver, until latch_open(). Make
 * the latch first: that loads the kernel. */
latch *latch_new(void);
void latch_hold(latch *gate, CUstream stream);
/* Waits until a kernel is spinning on the latch. */
void latch_await(latch *gate);
/* Fails the case if the kernel had reached its time limit, since it then held nothing. */
void latch_open(latch *gate);
/* Enqueues a kernel that faults, through the driver. */
void cause_fault(CUstream stream);
