/* Sees the driver calls of the whole process, and can park a thread inside one. */
#pragma once

#include <pthread.h>
#include <stddef.h>

#include "interposer.h"
#include "model.h"

typedef struct observed_call {
    const char *name; /* Without its suffix: "cuMemFree". */
    bool returning;   /* Each call is seen twice: as it begins, and as it returns. */
    pthread_t thread;
    bool host_locked;
    bool in_callback; /* Inside a payload's `run` or `release`. */
} observed_call;

/* Starts it, or ends the case as `skip` with the reason. It makes no driver call. */
void observer_start(void);

/* In what follows, `names` is a list such as "cuMemFree cuLaunch*". The case's own calls through
 * CU() and RAW() are never seen. */

/* Whether `name` is on such a list. */
bool is_listed(const char *name, const char *names);
/* Runs `hook` on the calling thread for each such call from now on. A case may add several. Calls
 * that the hook itself causes are not seen. */
void observer_watch(const char *names, void (*hook)(const observed_call *call, void *data),
                    void *data);
/* How many such calls have begun since observer_start(). */
size_t observer_count(const char *names);

typedef struct park park;
typedef enum park_point {
    PARK_ON_ENTRY,
    PARK_ON_RETURN,
} park_point;

/* Holds the next such call of any thread but this one, with whatever locks that thread has. */
park *park_next(const char *names, park_point point);
/* The call of the thread that has arrived, or NULL. */
const observed_call *park_arrival(const park *spot);
/* Lets the thread go on, or disarms the spot if none came. */
void park_release(park *spot);

/* ---- For the harness ---- */

/* What the observer is told of its process, before any other use. */
typedef struct observer_setting {
    const interposer_controls *interposer; /* NULL if the driver was loaded without it. */
    bool (*host_locked)(void);             /* NULL without a host. */
    /* Says why the case cannot be judged. The observer then ends the process. */
    void (*skip)(const char *why);
} observer_setting;
void observer_configure(observer_setting given);

/* Between these, which nest, this thread's calls are not seen. */
void observer_hide_begin(void);
void observer_hide_end(void);
/* A callback can run inside a hidden call, and what it calls is seen all the same. */
int observer_callback_begin(void);
void observer_callback_end(int from_begin);
