/* Forces one thread's use of an implementation into the middle of another's. */
#pragma once

#include "case.h"

/* The equivalent driver calls that an implementation may choose from. */
#define KERNEL_LAUNCHES "cuLaunchKernel* cuLaunchCooperativeKernel"
#define CODE_LOADS "cuLibraryLoad* cuModuleLoad*"
#define NODE_ADDITIONS "cuGraphAddNode cuGraphAddKernelNode"

typedef struct action {
    void (*body)(void *data);
    void *data;
} action;
#define ACTION(body, data) ((action){body, data})

typedef enum overlap_result {
    OVERLAPPED,
    TOOK_TURNS,
    TOOK_TURNS_AT_HOST_LOCK, /* The parked thread held it. */
} overlap_result;

/* Runs each action on a new thread. The first is parked at one of `calls` until the second has
 * finished, or has had `seconds` to. If it makes no such call, the case is `unsupported`. */
overlap_result overlap_at(const char *calls, park_point point, double seconds, action first,
                          action second);
/* The same on entry, for rules that let the two take turns. */
void overlap(const char *calls, action first, action second);

typedef struct intrusion {
    action what;
    bool (*wanted)(const observed_call *call); /* NULL: every call. */
    /* What the case fails with if the action waits for the call. NULL lets it wait. */
    const char *expected;
} intrusion;

/* Runs the action on a thread of its own whenever another thread enters a wanted driver call
 * without the host lock. That call is held meanwhile. */
typedef struct intruder intruder;
intruder *intruder_start(intrusion plan);
/* If the action never ran, the case is `unsupported`. */
void intruder_stop(intruder *running);
