/* What the interposer's files share. */
#pragma once

#include <stdatomic.h>

#include "interposer.h"

/* Each is filled in order and never changes, so a call takes no lock. */
extern _Atomic(const call_listener *) listeners[MOST_LISTENERS];

/* failure.c */
void failure_start(void);
void fail_named(const char *name, int skip, int times, CUresult result);
void fail_on_this_thread(int skip, int times, CUresult result);
int count_failures(void);
bool failure_is_due(const call_form *form, CUresult *result);

/* callbacks.c */

/* Room for an altered copy of the parameters of a host node. */
typedef union node_copy {
    CUDA_HOST_NODE_PARAMS host;
    CUgraphNodeParams any;
} node_copy;

typedef struct carrier carrier;
/* How a call carries a callback, or NULL if it has none. */
const carrier *carrier_of(const call_form *form);
void wrap_callback(const carrier *way, const driver_call *call, uintptr_t *arguments,
                   node_copy *copy);
void unwrap_callback(const carrier *way, const driver_call *call);
bool missed_callbacks(void);
