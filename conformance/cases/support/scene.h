/* Sentinels, stalls and recorders, for cases about callbacks, graphs and cleanup. */
#pragma once

#include "case.h"

/* What a case builds on, but another rule requires. Without it, this rule cannot be judged. */
#define PREMISE(condition, what) ((condition) ? (void)0 : case_unsupported("needs %s", what))

/* Names the part of a case that begins here, so that a failure belongs to the last one named. */
static inline void variant(const char *name) {
    case_note("trying %s", name);
}

/* A counter in mapped memory, which kernels raise and the host may read at any time. */
int *tally_new(void);
int tally_read(const int *tally);
/* Enqueues a kernel that adds 1, through the driver. */
void tally_raise(int *tally, CUstream stream);
void tally_await(int *tally, int target, const char *expected);

/* Waits through the driver, so that no flaw in the library's own wait shows. */
void stream_finish(conform_object *stream);
/* Stalls the stream, and returns once the kernel is spinning. Nothing else may be stalled. */
latch *stream_stall(conform_object *stream);

/* A probe whose runs last until `*open` is set. */
probe *probe_gated(atomic_int *open);
/* Whether it comes to be released, given every nudge. */
bool is_released_with_help(probe *subject);
/* Like expect_released(), but nudges only for those that need it. */
void expect_all_released(probe *const *subjects, int count, const char *when);

/* A call of the library's, to be made in an odd place, and how it ended. */
typedef struct attempt {
    bool (*call)(void *data);
    void *data;
    atomic_int done;
    bool succeeded;
    char error[512];
} attempt;
void attempt_make(void *an_attempt);
/* A probe that makes the attempt when it runs. */
probe *probe_attempting(attempt *trial);
/* The attempt must come to an end, with an error that has one of `words`. */
void expect_attempt_refused(attempt *trial, const char *words);

/* Installs an error hook, whose runs count the reports. */
probe *reports_catch(void);
/* On the model, fails the next driver call on the list. The result rises when one is made. */
atomic_int *fail_next(const char *names);
/* Drops on a new thread, for where the drop may wait. */
task *drop_aside(conform_object *object);

/* Ends the case as `skip` if this driver lacks the source. */
void source_require(conform_source source);
conform_object *listener_new(conform_source source, probe *subject);
/* Causes one event. Only the model can cause a notification. */
void source_fire(conform_source source);
