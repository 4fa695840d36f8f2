/* The harness: declaring a case, its verdict, calls to the adapter and the driver, and threads. */
#pragma once

#include <cuda.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

#include "cupact_adapter.h"
#include "model.h"
#include "observer.h"

/* ---- Declaring a case ---- */

constexpr int FORCED = 0;     /* It forces the fault, if there is one. */
constexpr int STRESS = 1;     /* Only chance finds the fault: the report says so, with the seed. */
constexpr int MODEL_ONLY = 2; /* It needs a notification, a second device or an older driver. */
constexpr int FAULTS_GPU = 4; /* It causes a GPU fault on purpose. */
constexpr int FREE_THREADED = 8; /* Its rule binds only on a free-threaded host. */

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
    [[gnu::constructor]] static void CASE_JOIN(register_, line)(void) {                            \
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
/* It fails chosen calls, on a GPU as on the model. */
extern const interposer_controls *interposer;
/* From the run's seed. Each thread has its own sequence. */
uint64_t random_below(uint64_t bound);

/* ---- Verdicts. Any thread may give one; the first ends the process. ---- */

[[noreturn, gnu::format(printf, 2, 3)]] void case_fail(const char *expected, const char *actual,
                                                       ...);
/* What the case builds on has failed, so it says nothing about its own rule. */
[[noreturn, gnu::format(printf, 1, 2)]] void case_blocked(const char *cause, ...);
/* The adapter leaves out what the case needs. */
[[noreturn, gnu::format(printf, 1, 2)]] void case_unsupported(const char *what, ...);
/* The library has nothing that the case's rule could bind. */
[[noreturn, gnu::format(printf, 1, 2)]] void case_not_applicable(const char *why, ...);
/* This machine cannot run the case. */
[[noreturn, gnu::format(printf, 1, 2)]] void case_skip(const char *why, ...);
/* One of the last three, as the adapter explains the missing operation. */
[[noreturn]] void case_lacks(const char *operation);
/* Adds to the detail of the verdict, a pass included. */
[[gnu::format(printf, 1, 2)]] void case_note(const char *text, ...);

/* EXPECT(runs == 1, "one run", "%d runs", runs) */
#define EXPECT(condition, expected, ...) ((condition) ? (void)0 : case_fail(expected, __VA_ARGS__))

/* What a case builds on, but another rule requires. Without it, this rule cannot be judged. */
#define PREMISE(condition, what) ((condition) ? (void)0 : case_blocked("needs %s", what))

/* Runs a set-up or a control. Any failure meanwhile, a crash or a hang included, makes the case
 * `blocked`. That holds only on the case's own thread: on another, it is part of the trial. */
#define CONTROL(...) (control_begin(), (void)(__VA_ARGS__), control_end())
void control_begin(void);
void control_end(void);

/* Names the part of a case that begins here, so that a failure belongs to the last one named. */
static inline void variant(const char *name) {
    case_note("trying %s", name);
}

/* ---- Calling the adapter ---- */

/* Ends the case if the adapter lacks the operation. */
#define NEED(operation) (adapter->operation ? (void)0 : case_lacks(#operation))
/* Calls an operation and gives true if it succeeded, false if the library reported an error. */
#define TRY(operation, ...)                                                                        \
    (NEED(operation), adapter_succeeded(#operation, adapter->operation(__VA_ARGS__)))
/* Calls an operation, which must succeed. On the case's own thread, each operation and each kind
 * of work is set-up until it has worked once, so a failure before that makes the case `blocked`. */
#define DO(operation, ...) (TRY(operation, __VA_ARGS__) ? (void)0 : operation_failed(#operation))
[[noreturn]] void operation_failed(const char *operation);
/* Calls an operation on a closed object, which must fail. */
#define EXPECT_CLOSED(operation, ...)                                                              \
    EXPECT(!TRY(operation, __VA_ARGS__), #operation " fails after a close", "it succeeded")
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
#define BARE(call) (observer_hide_begin(), bare_leave(call))
/* An attribute of device 0. */
int device_attribute(CUdevice_attribute attribute);
/* Fails the next driver call on the list. The result rises when one is made. */
atomic_int *fail_next(const char *names);

void raw_enter(void);
CUresult raw_leave(CUresult result);
void raw_check(const char *call, CUresult result);
CUresult bare_leave(CUresult result);

/* ---- Threads and waiting. Each wait gives up the host lock, if the thread has it. ---- */

/* How long to wait for what must happen, and to watch for what must not. The first is generous
 * and costs time only on failure. The second proves nothing alone: add a sentinel. A wait that is
 * at least a glance long goes on until threads that were kept off the CPU have had their turn. */
constexpr double PATIENCE = 8.0;
constexpr double GLANCE = 0.1;

double seconds_now(void);
/* Whether `*counter` reached `target` in time. */
bool reaches(const atomic_int *counter, int target, double seconds);
/* Whether `holds(data)` became true in time. */
bool eventually(bool (*holds)(void *data), void *data, double seconds);
/* AWAIT(&p->runs, 1, "the callback runs") fails the case if it does not. */
#define AWAIT(counter, target, expected)                                                           \
    EXPECT(reaches(counter, target, PATIENCE), expected, "not within %g s", PATIENCE)

/* Waits for a thread to arrive at the spot, and gives its call; NULL if none came in `seconds`. */
const observed_call *park_await(park *spot, double seconds);

typedef struct task {
    pthread_t thread;
    atomic_int finished;
} task;
task *task_start(void (*body)(void *data), void *data);
/* Fails the case with `expected` if the task does not finish. */
void task_join(task *running, const char *expected);
/* Runs `body` on a new thread, which has ended when this returns. */
void on_new_thread(void (*body)(void *data), void *data);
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
/* For a case about a process's first use: runs the control in a child, and gives its result, from 0
 * to 255. From then on no operation is set-up any more. Call it first. */
int control_in_child(int (*control)(void));
/* Has the main thread shut the host down and exit with `status`, as a program's end would. Other
 * threads go on meanwhile. It may be called on the main thread of a forked child too. */
[[noreturn]] void exit_normally(int status);
