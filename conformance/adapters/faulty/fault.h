/* What a faulty implementation is written with. It starts as the reference, and replaces a few
 * operations. */
#pragma once

#include <cuda.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "mutex_host.h"
#include "translate.h"

/* The build renames the reference's table to `reference`, and this one takes its place. */
[[gnu::visibility("default")]] extern conform_adapter faulty __asm__("cupact_adapter");

typedef struct fault {
    const char *name;
    const char *mistake;
    void (*install)(void);
    struct fault *next;
} fault;
void fault_register(fault *entry);

#define FAULT_JOIN(prefix, line) prefix##line
#define FAULT_AT(line, name, mistake)                                                              \
    static void FAULT_JOIN(install_, line)(void);                                                  \
    [[gnu::constructor]] static void FAULT_JOIN(enlist_, line)(void) {                             \
        static fault entry = {name, mistake, FAULT_JOIN(install_, line), nullptr};                 \
        fault_register(&entry);                                                                    \
    }                                                                                              \
    static void FAULT_JOIN(install_, line)(void)
/* FAULT("PACK-9", "An array's stride is ignored") { ... } changes `faulty` in its body. */
#define FAULT(name, mistake) FAULT_AT(__LINE__, name, mistake)

/* ---- Errors and scopes ---- */

/* Fails the operation with a message. */
conform_status refuse(const char *message);
conform_status from_driver(CUresult result);
/* Zeroed memory. */
void *allocate(size_t bytes);

/* Until the end of the scope: gives up the host lock, holds a mutex (having waited for it without
 * the host lock), or makes device 0's context current. */
#define SCOPED(end) [[gnu::cleanup(end), maybe_unused]]
#define OUTSIDE_HOST SCOPED(host_return) bool had_lock = host_give_up()
#define HOLDING(mutex) SCOPED(mutex_give_up) pthread_mutex_t *held = mutex_take(mutex)
#define IN_CONTEXT SCOPED(context_pop) bool pushed = context_push()
bool host_give_up(void);
void host_return(const bool *had_lock);
pthread_mutex_t *mutex_take(pthread_mutex_t *mutex);
void mutex_give_up(pthread_mutex_t *const *mutex);
bool context_push(void);
void context_pop(const bool *pushed);

cupact_status initialize_driver(void);
/* A copy of the reference's host for a fault to change. The runtime uses it from now on. */
cupact_host *own_host(void);

/* ---- Objects ---- */

bool is_capturing(const conform_object *stream);
/* The reference uses an object's `number` only for nodes and listeners, and its `handle` only for
 * streams and buffers, so faults keep their own state in the rest. This marks a new object. */
conform_status mark(conform_status status, conform_object *const *made);
bool is_marked(const conform_object *object);

/* ---- Arguments ---- */

/* May change one argument. `parameter` is the kernel's; `room` lasts for the call. */
typedef void converter(conform_arg *arg, const cupact_parameter *parameter, void *room);
typedef struct converted {
    conform_work work;
    conform_arg args[16];
    conform_array rooms[16];
} converted;
/* Gives the work with each argument converted, in `into`. Other work it gives as it came. */
const conform_work *convert(const conform_work *work, converter *each, converted *into);
#define CONVERTED(work, each) convert(work, each, &(converted){})
/* Has every launch on a stream convert its arguments. */
void convert_launches(converter *each);
/* Passes a buffer as its bare address. */
converter borrow;

/* ---- Callbacks ---- */

/* Stands between the runtime and a payload. It is never freed. */
typedef struct relay {
    conform_payload payload;
    conform_payload *inner;
    atomic_bool released;
    size_t slot;
} relay;
typedef int relay_fn(conform_payload *self, const char *text);
relay *relay_new(conform_payload *inner, relay_fn *run);
relay_fn relay_run;
/* Releases the inner payload, unless that has been done. */
void relay_release(conform_payload *self);
#define HOST_WORK(a_relay) (&(conform_work){.kind = CONFORM_HOST, .payload = &(a_relay)->payload})
/* Has every host function on a stream run through `run`. */
void relay_host_functions(relay_fn *run);
