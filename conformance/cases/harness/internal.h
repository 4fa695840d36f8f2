/* What the harness shares with itself and the fixtures. Cases do not include it. */
#pragma once

#include <sys/types.h>

#include "entry.h"
#include "harness.h"

/* Appends three NUL-terminated strings to the runner's file, in one write. */
void record(const char *kind, const char *first, const char *second);
void records_open(void);
/* Fails the case, and shows where its threads stand. */
[[noreturn]] void case_fail_stuck(const char *expected);
/* The table that cases use: whole, whatever the version of the adapter's. */
const conform_adapter *table_from(const conform_adapter *implementation);

/* Marks the calling thread as the one that runs the case's body. */
void set_up_begin(void);
/* From now on, a first failure of an operation is a failure like any other. */
void set_up_end(void);
void note_success(const char *operation);
/* Says which kind of work this thread has just enqueued. */
void note_work_kind(conform_work_kind kind);
bool in_control(void);

/* Fails the case if the model saw something that a real driver leaves undefined. */
void expect_no_misuse(void);
/* Zeroed, and never freed. */
void *allocate(size_t bytes);

bool under_compute_sanitizer(void);
/* Says that something which had to happen did not in time; or that `*expired` will say so. */
void delay_note(void);
void delay_watch(const int *expired);
/* Whether that is so under compute-sanitizer, which turns a later failure into `skip`. */
bool delay_excuses(void);

/* Records the versions of the adapter and the driver. */
void describe_run(void);

void each_thread(void (*visit)(pid_t thread, void *data), void *data);
/* Reads one of its files in /proc. False if the thread has ended. */
bool read_thread_file(pid_t thread, const char *name, char *text, size_t capacity);
/* Waits until every other thread is asleep or spinning, for 2 s at most. */
void let_threads_catch_up(void);

/* From now on a crash, or SIGTRAP from the watchdog, records where threads stand. */
void stacks_install(void);
void stacks_request(pid_t process);

void random_seed_thread(uint64_t seed);
uint64_t random_next(void);

bool holds_host_lock(void);
/* Gives up the host lock, and says whether this thread had it. */
bool host_lock_leave(void);
void host_lock_restore(bool had);
void pause_for(double seconds);

[[noreturn]] void main_thread_serve(void);

/* Between these, this thread's driver calls break nobody's capture. */
CUstreamCaptureMode relaxed_begin(void);
void relaxed_end(CUstreamCaptureMode previous);
