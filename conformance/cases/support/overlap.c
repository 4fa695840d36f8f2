#include "overlap.h"

#include <limits.h>

#include "support.h"

#define POLL_SECONDS 0.005

static const observed_call *await_arrival(park *spot, const task *running) {
    double deadline = seconds_now() + PATIENCE;
    const observed_call *call = NULL;
    while (!call && !running->finished && seconds_now() < deadline)
        call = park_await(spot, POLL_SECONDS);
    return call;
}

overlap_result overlap_at(const char *calls, park_point point, double seconds, action first,
                          action second) {
    observer_start();
    park *spot = park_next(calls, point);
    task *leader = task_start(first.body, first.data);
    const observed_call *call = await_arrival(spot, leader);
    if (!call) {
        park_release(spot);
        task_join(leader, "a call on one thread returns");
        case_unsupported("no thread could be held, since none entered %s", calls);
    }
    bool locked = call->host_locked;
    task *follower = task_start(second.body, second.data);
    bool overlapped = reaches(&follower->finished, 1, locked ? GLANCE : seconds);
    park_release(spot);
    task_join(leader, "the first of two overlapping calls returns");
    task_join(follower, "the second of two overlapping calls returns");
    if (overlapped)
        return OVERLAPPED;
    return locked ? TOOK_TURNS_AT_HOST_LOCK : TOOK_TURNS;
}

void overlap(const char *calls, action first, action second) {
    overlap_at(calls, PARK_ON_ENTRY, GLANCE, first, second);
}

struct intruder {
    intrusion plan;
    task *thread;
    atomic_int asked, done;
    atomic_bool stopped;
};

static _Thread_local bool intruding;

static void serve_intrusions(void *data) {
    intruder *self = data;
    intruding = true;
    while (!self->stopped) {
        if (!reaches(&self->asked, self->done + 1, POLL_SECONDS))
            continue;
        int asked = self->asked;
        self->plan.what.body(self->plan.what.data);
        self->done = asked;
    }
}

static void ask_for_intrusion(const observed_call *call, void *data) {
    intruder *self = data;
    if (intruding || call->returning || call->host_locked || self->stopped ||
        (self->plan.wanted && !self->plan.wanted(call)))
        return;
    bool in_time = reaches(&self->done, ++self->asked, self->plan.expected ? PATIENCE : GLANCE);
    if (!in_time && self->plan.expected)
        case_fail(self->plan.expected, "it waits for another thread's %s", call->name);
}

intruder *intruder_start(intrusion plan) {
    intruder *self = allocate(sizeof *self);
    self->plan = plan;
    observer_start();
    self->thread = task_start(serve_intrusions, self);
    observer_watch("cu*", ask_for_intrusion, self);
    return self;
}

void intruder_stop(intruder *running) {
    reaches(&running->done, running->asked, PATIENCE);
    running->stopped = true;
    task_join(running->thread, "calls made during another thread's driver call return");
    if (!atomic_exchange(&running->done, INT_MAX))
        case_unsupported(
            "every driver call was made under the host lock, so nothing could overlap it");
}
