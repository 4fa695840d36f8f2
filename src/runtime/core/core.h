/* What all of the runtime stands on: errors, synchronization, the host, two threads and objects.
 * Each folder has one header like this. A file uses only the files that its header lists before
 * it, and the folders below its own. Only a macro whose name starts with TRY can return. */
#pragma once

#include <assert.h>
#include <cuda.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "cupact.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer) - offsetof(type, member)))
/* Calls `function` with the variable's address when the variable's block ends. */
#define ON_EXIT(function) [[gnu::cleanup(function), maybe_unused]]
/* These keep a function out of the launch, into which all else is inlined. */
#define SLOW_PATH [[gnu::noinline, gnu::cold]]
#define NOT_INLINED [[gnu::noinline]]

/* For ON_EXIT, on a pointer of any type. */
static inline void free_at(void *variable) {
    void *memory = nullptr;
    memcpy(&memory, variable, sizeof memory);
    free(memory);
}

/* ---- error.c: a failure is a status for the caller, and a message for its thread ---- */

/* Whose code the thread is running. It decides which calls would deadlock. */
typedef enum role {
    ROLE_CALLER,
    ROLE_HOST_FUNCTION,
    ROLE_CALLBACK,
    ROLE_FINALIZER,
} role;

typedef struct thread_state {
    role role;
    bool is_worker; /* It is one of the runtime's two threads. */
    bool expects_driver_error;
    unsigned gate_depth;
    unsigned cleanup_depth;
    bool (*interrupt_check)(void);
    int driver_code;
    char message[1024];
} thread_state;
extern thread_local thread_state this_thread;

SLOW_PATH [[gnu::format(printf, 1, 2)]] void error_set(const char *format, ...);
SLOW_PATH [[gnu::format(printf, 1, 2)]] void error_prefix(const char *format, ...);
SLOW_PATH [[gnu::format(printf, 1, 2)]] void error_append(const char *format, ...);

/* Sets this thread's message and gives the status. */
#define FAIL(status, ...) (error_set(__VA_ARGS__), (cupact_status)(status))
#define OUT_OF_HOST_MEMORY() FAIL(CUPACT_ERROR_NO_MEMORY, "out of host memory")
/* For undoing on a path that already has an error to give. */
#define IGNORE_ERROR(expression) ((void)(expression))

/* TRY returns the status of a failure. TRY_DOING first puts what was being done in front of the
 * message. */
#define TRY(expression) TRY_OR(expression, (void)0)
#define TRY_DOING(expression, ...) TRY_OR(expression, error_prefix(__VA_ARGS__))
#define TRY_OR(expression, before_returning)                                                       \
    do {                                                                                           \
        cupact_status tried = (expression);                                                        \
        if (__builtin_expect(tried != CUPACT_OK, 0)) {                                             \
            before_returning;                                                                      \
            return tried;                                                                          \
        }                                                                                          \
    } while (0)
#define TRY_NOT_NULL(pointer)                                                                      \
    TRY((pointer) ? CUPACT_OK : FAIL(CUPACT_ERROR_INVALID, "%s is NULL", #pointer))

/* ---- sync.c: it takes no lock, so driver callbacks and forked children may use it ---- */

constexpr double FOREVER = INFINITY;
double seconds_now(void);

/* Read the epoch, test the condition, then wait. A change in between ends the wait at once. */
typedef struct wakeup {
    atomic_uint epoch, sleepers;
} wakeup;
void wakeup_wait(wakeup *source, unsigned epoch, double seconds);
void wakeup_all(wakeup *source);
/* Every wait of a caller's is on this, so that shutdown can end them all. */
extern wakeup progress;

typedef struct job {
    struct job *next;
    void (*run)(struct job *self);
    unsigned depth; /* How many finalizers on the main thread led to it. */
} job;
typedef _Atomic(job *) job_queue;
void job_push(job_queue *queue, job *item);
/* Empties the queue into a list, oldest first. */
job *job_take_all(job_queue *queue);
/* Takes the first job off such a list, or gives NULL. */
job *job_pop(job **list);

/* A one-time initialization. It holds NULL before, the running thread's `this_thread` during, and
 * its own address after. The acquiring load pairs with the last store in once_run_slowly(). */
typedef _Atomic(void *) once;
static inline bool once_is_done(once *guard) {
    return atomic_load_explicit(guard, memory_order_acquire) == guard;
}
cupact_status once_run_slowly(once *guard, cupact_status (*start)(void *), void *data);
/* If `start` can need the host lock, the caller must not hold it. Otherwise a caller that waited
 * here with the lock would deadlock with the thread that runs `start`. */
static inline cupact_status once_run(once *guard, cupact_status (*start)(void *), void *data) {
    return once_is_done(guard) ? CUPACT_OK : once_run_slowly(guard, start, data);
}

/* ---- process.c: fork, and the gate that shutdown closes ---- */

/* From now on, a forked child cannot use the runtime. */
void process_note_use(void);
/* Whether this thread may enter the driver or take one of the runtime's locks. */
cupact_status process_check(void);
/* These bracket whatever a driver or runtime thread does. Entering fails once shutdown begins. */
bool gate_enter(void);
void gate_leave(void);
bool gate_is_open(void);
cupact_status gate_check(void);
/* The steps of shutdown. The first gives false if another thread has taken it. */
bool gate_begin_closing(void);
bool gate_is_empty(void *unused);
void gate_finish_closing(void);

/* ---- host.c: leaving and entering the host language ---- */

extern _Atomic(const cupact_host *) current_host;
/* The driver's cuThreadExchangeStreamCaptureMode, once the driver has started. */
extern _Atomic(CUresult (*)(CUstreamCaptureMode *)) exchange_capture_mode;

/* It starts zeroed. It remembers the host that it left, since that may be replaced meanwhile. */
typedef struct host_pause {
    const cupact_host *host;
    void *lock_state;
} host_pause;
void host_unlock(host_pause *pause);
void host_relock(host_pause *pause);

typedef struct host_call {
    const cupact_host *host;
    void *lock_state;
    role previous_role;
    bool relaxed;
    CUstreamCaptureMode previous_mode;
} host_call;
/* These bracket all user code. The caller holds no lock of the runtime's (HOST-3). If entering
 * gives false, the code must not run, now or later. */
bool host_enter(host_call *call, role as);
void host_leave(host_call *call);

/* ---- wait.c: a caller's waits ---- */

/* What ends a wait early. Each includes the one before it. */
typedef enum wait_end {
    AT_TIMEOUT,
    AT_SHUTDOWN,
    AT_INTERRUPT
} wait_end;
/* Waits for `holds(data)` without the host lock. Whoever makes that true must wake `progress`. */
cupact_status wait_until(bool (*holds)(void *data), void *data, double seconds, wait_end end);
cupact_status interrupt_check(void);

/* The pace of a loop that polls. It starts with both times at seconds_now(). */
typedef struct backoff {
    double began, checked;
} backoff;
/* Sleeps for a small part of the time waited so far. It fails if the thread is interrupted. */
cupact_status backoff_sleep(backoff *pace);

/* ---- worker.c: starting and stopping the runtime's threads ---- */

typedef struct worker {
    const char *name;
    void (*body)(void);
    once started;
} worker;
cupact_status worker_start(worker *thread);
/* If set, cupact_shutdown() calls it while the gate is still open. */
extern _Atomic(void (*)(void)) before_shutdown;

/* The thread for completion callbacks and listeners. It is refused once shutdown has begun. */
cupact_status callback_thread_start(void);
void callback_thread_post(job *item);

/* ---- cleanup.c: the cleanup thread, and finalizers ---- */

typedef enum poll_result {
    POLL_IDLE,
    POLL_WAITING,
    POLL_PROGRESSED
} poll_result;

cupact_status cleanup_start(void);
/* These three are safe on any thread. The first runs a job on the cleanup thread, without the host
 * lock. The second runs one on the finalizer thread, inside the host. The third has the cleanup
 * thread call `poll` in each pass, until that finds nothing left. */
void cleanup_defer(job *item);
void cleanup_finalize(job *item);
void cleanup_poll_with(poll_result (*poll)(void));
/* A job of many steps calls this after each, to show that it is slow and not stuck. */
void cleanup_note_step(void);
/* Waits while cleanup is far behind, since many threads can make and drop faster than one disposes.
 * A call that makes something in the driver does this first, before it takes a graph lock. */
void cleanup_keep_pace(void);
/* Waits for one whole pass, unless a step of it lasts `patience` seconds, which may be FOREVER.
 * Finalizers that are bound to the main thread are left, unless this is that thread. */
cupact_status cleanup_catch_up(double patience);
bool cleanup_is_stuck(double seconds);
bool cleanup_is_idle(void);
bool cleanup_has_finalizers(void);

/* ---- error_hook.c: failures that have no caller. These run user code. ---- */

/* Sends this thread's message to the hook. */
void error_hook_call(cupact_status status);
/* These two do nothing for a success. */
void error_hook_cleanup(cupact_status status, const char *what);
void error_hook_callback(int result, const char *what);

/* ---- object.c: what every object starts with ---- */

/* The arguments of cupact_traverse(). */
typedef struct traversal {
    const cupact_node *nodes;
    size_t count;
    cupact_visit_fn visit;
    void *data;
} traversal;

/* All of the functions are optional. */
typedef struct object_kind {
    const char *name;
    bool exclusive;
    /* Runs on the closing thread, while the object is still in use. */
    void (*on_close)(void *self);
    /* Decides where the disposal runs. Without it, that is the cleanup thread. */
    void (*schedule)(job *disposal);
    /* Gives back what the object holds. It must cope with one that was only half made. */
    cupact_status (*dispose)(void *self);
    /* For an object that keeps more than its `owner`. */
    cupact_status (*traverse)(void *self, const traversal *walk);
} object_kind;

typedef struct object {
    const object_kind *kind;
    atomic_size_t references, uses;
    atomic_int weak_count;
    atomic_bool busy;      /* An exclusive call is running. */
    job job;               /* It is free for other work while there is a use. */
    cupact_owner owner;    /* Released after the disposal. Set it when nothing can fail any more. */
    void *storage;         /* Freed with the struct. */
    struct object *parent; /* A weak reference, for as long as this struct lasts. */
    _Atomic(void *) mirror;
} object;

void object_init(object *self, const object_kind *kind);
/* Gives a zeroed object with one reference. */
cupact_status object_create(const object_kind *kind, size_t bytes, void *created);
/* Begins a use, unless the object is closed. */
cupact_status object_use(void *self);
/* Begins another use of an object that has one. */
void *object_use_again(void *self);
/* Safe on any thread and in any callback. NULL is ignored. */
void object_end_use(void *self);
void object_close(void *self);
/* A weak reference keeps the struct, though not what it holds. */
void *object_retain_weak(void *self);
void object_release_weak(object *self);
cupact_status object_begin_exclusive(void *self);
/* A `schedule` for objects whose disposal neither enters the driver nor waits. */
void dispose_at_once(job *disposal);

/* These are for ON_EXIT. */
void object_end_exclusive_at(object **busy);
void object_end_use_at(object **used);
void object_release_at(void *variable);

// NOLINTBEGIN(bugprone-macro-parentheses): they declare variables
/* Declares a reference that is released at the end of the block, unless it is handed over. */
#define SCOPED(type, name) ON_EXIT(object_release_at) type *name = nullptr
#define HAND_OVER(name, to) (*(to) = (name), (name) = nullptr)
/* Each of these uses lasts until the end of the block. */
#define TRY_USE(name)                                                                              \
    TRY_NOT_NULL(name);                                                                            \
    TRY(object_use(name));                                                                         \
    ON_EXIT(object_end_use_at) object *name##_use = (object *)(name)
#define TRY_USE_EXCLUSIVELY(name)                                                                  \
    TRY_USE(name);                                                                                 \
    TRY(object_begin_exclusive(name));                                                             \
    ON_EXIT(object_end_exclusive_at) object *name##_busy = (object *)(name)
// NOLINTEND(bugprone-macro-parentheses)

/* ---- table.c: rows in the order of their numbers. Its user synchronizes it. ---- */

/* Each row starts with this. */
typedef struct table_key {
    uint64_t id;
    bool removed;
} table_key;

typedef struct table {
    char *rows;
    size_t row_bytes, used, removed, capacity;
} table;

/* Makes room, so that appending cannot fail. */
cupact_status table_reserve(table *all, size_t more);
/* Copies a row in. With an `id` of 0 it gets a new number. Pointers to rows last until the next
 * reserve or remove. */
void *table_append(table *all, const void *row);
void *table_find(const table *all, uint64_t id);
void table_remove(table *all, void *row);
/* The first row with a greater number, or NULL. */
void *table_after(const table *all, uint64_t id);
/* The next row, or the first for NULL. */
void *table_next(const table *all, const void *row);
size_t table_count(const table *all);
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `row`
#define FOR_EACH(type, row, all) for (type *row = nullptr; (row = table_next(all, row));)
