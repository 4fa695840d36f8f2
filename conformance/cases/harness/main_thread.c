/* The main thread, which serves the host and the case's requests in turn. */
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "internal.h"

constexpr double SECONDS_BETWEEN_STEPS = 1e-3;

typedef struct request {
    void (*body)(void *data);
    void *data;
    atomic_int done;
} request;

static _Atomic(request *) pending;
/* Only the main thread uses it. */
static bool blocked;

bool on_main_thread(void) {
    return gettid() == getpid();
}

void main_thread_serve(void) {
    for (;;) {
        request *next = atomic_exchange(&pending, nullptr);
        if (next) {
            next->body(next->data);
            host_lock_leave();
            atomic_store(&next->done, 1);
        }
        if (adapter->host_step && !blocked)
            adapter->host_step();
        pause_for(SECONDS_BETWEEN_STEPS);
    }
}

static bool try_to_post(void *call) {
    return atomic_compare_exchange_strong(&pending, &(request *){nullptr}, call);
}

void main_call(void (*body)(void *data), void *data) {
    if (on_main_thread()) {
        body(data);
        return;
    }
    request call = {.body = body, .data = data};
    bool had_lock = host_lock_leave();
    eventually(try_to_post, &call, INFINITY);
    reaches(&call.done, 1, INFINITY);
    host_lock_restore(had_lock);
}

static void set_blocked(void *value) {
    blocked = *(bool *)value;
}

void main_block(void) {
    main_call(set_blocked, &(bool){true});
}

void main_unblock(void) {
    main_call(set_blocked, &(bool){false});
}

static void shut_down(void *status) {
    if (adapter->host_shutdown)
        adapter->host_shutdown();
    exit(*(int *)status);
}

void exit_normally(int status) {
    host_lock_leave();
    main_call(shut_down, &status);
    __builtin_unreachable();
}
