/* How a check sees driver calls. One lock guards the state of all checks, and every hook runs under
 * it. It is never held across a call of the driver or of Python, since either may wait for a thread
 * that needs it. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "finding.h"
#include "interposer.h"
#include "stack.h"

#define EXPORTED [[gnu::visibility("default")]]

/* A driver call in progress. */
typedef struct watched {
    const driver_call *call;
    const char *name;
    const uintptr_t *arguments;
    bool holds_gil;
    const stack *stack; /* See stack_of(). */
    /* What the checks carry from its start to its end. */
    struct suspect *suspect;
    struct claim *claim;
    struct capture *capture;
    struct block *block;
    struct code *code;
    finding *doubted;
} watched;

typedef void hook(watched *call);

/* `names` is a list of shell patterns, such as "cuMemFree cuLaunch*". */
bool name_matches(const char *name, const char *names);
void hook_before(const char *names, hook *function);
void hook_after(const char *names, hook *function);
void hook_success(const char *names, hook *function);
/* Before, and after, each call that has a parameter in one of these roles. */
void hook_roles(const char *roles, hook *before, hook *after);

void watch_lock(void);
void watch_unlock(void);
/* Around a question of the watch's own to the driver. The lock is let go meanwhile. */
void begin_asking_driver(void);
void end_asking_driver(void);

static inline bool is_call(const watched *call, const char *names) {
    return name_matches(call->name, names);
}

/* The calling thread's whole stack, which takes microseconds. */
const stack *stack_of(watched *call);
/* That of the first call from the same Python lines, for calls that a program makes in a loop. */
const stack *usual_stack_of(const watched *call);
/* Its Python lines and the direct caller, which is cheap enough for every launch. */
const stack *brief_stack_of(const watched *call);
/* Its first argument in a role of interposer.h, or 0. */
uintptr_t argument_in_role(const watched *call, char role);
/* The stream of an argument, with 0 resolved to the legacy or the per-thread stream. */
CUstream stream_named(const watched *call, uintptr_t argument);

extern const interposer_controls *interposer;
/* Set during such a question, whose log messages the program's listeners must not hear. */
extern thread_local bool asking_driver;

/* Zeroed memory. The watch cannot go on without it, and says so. */
void *allocate(size_t size);
void *reallocate(void *memory, size_t size);
