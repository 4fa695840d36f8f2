/* The plainest use of an implementation: launches that count themselves. */
#pragma once

#include "scene.h"

typedef struct adder {
    conform_object *stream;
    conform_object *kernel;
    int *count;             /* In mapped memory. */
    conform_object *buffer; /* If set, launches add to this instead. */
} adder;

/* Each has a new stream. The kernel is from the shared library, or from the given one. */
adder *adder_new(void);
adder *adder_from(conform_object *library);
/* Like adder_new(), after one launch, so that the next loads nothing. The count is 0. */
adder *adder_warm(void);
#define ADDER_WORK(an_adder) KERNEL_WORK((an_adder)->kernel, adder_target(an_adder), ARG_I32(1))
conform_arg adder_target(const adder *counter);
/* Launches once. It takes an adder, and fits task_start() and overlap(). */
void adder_launch(void *an_adder);
/* Waits for the stream; then `launches` must have run. */
void adder_expect(const adder *counter, int launches);
/* Instantiates a graph and runs it once; then the count must be `launches`. */
void adder_expect_graph(const adder *counter, conform_object *graph, int launches);

void expect_launch_works(void);
/* A copy of the suite's library that the case may drop. */
conform_object *own_library(void);
/* An attribute of device 0. */
int device_attribute(CUdevice_attribute attribute);
/* Runs `body` on a new thread, which has ended when this returns. */
void on_new_thread(void (*body)(void *data), void *data);
/* A callback that fails, and so fires the error hook. */
probe *probe_failing(void);
/* Has the implementation run a probe after a stream's work, by either kind of callback. */
void call_back(conform_object *stream, probe *callback);
