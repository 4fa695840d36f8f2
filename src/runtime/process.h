/* The life of the process: the runtime's threads, fork, and the gate that exit closes. */
#pragma once

#include "sync.h"

/* From now on, a forked child cannot use the runtime. */
void process_mark_used(void);
/* Has exit() close the gate before it tears down whatever has been started so far. */
void process_watch_exit(void);
/* Whether this thread may enter the driver or take one of the runtime's locks. */
cupact_status process_check(void);

/* Brackets whatever a driver or runtime thread does. False once the gate is closing. */
bool gate_enter(void);
void gate_leave(void);
bool gate_is_open(void);
cupact_status gate_check(void);
/* Closes it for good, and gives whoever is inside a second to leave. */
void gate_close(void);

/* Waits for `holds(data)`, without the host lock. A change to it must wake `progress`. */
cupact_status wait_until(bool (*holds)(void *data), void *data, double seconds);

typedef struct worker {
    const char *name;
    void (*body)(void);
    once started;
} worker;
cupact_status worker_start(worker *thread);
