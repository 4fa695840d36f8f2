/* Payloads that record what happens to them. */
#include <stdio.h>

#include "support.h"

static _Thread_local int probe_depth;

bool in_probe(void) {
    return probe_depth > 0;
}

/* A probe can run inside one of the case's own driver calls; what it calls is still observed. */
static int probe_enter(void) {
    probe_depth++;
    return own_calls_exchange(0);
}

static void probe_leave(int own_calls) {
    own_calls_exchange(own_calls);
    probe_depth--;
}

static int run_probe(conform_payload *payload, const char *text) {
    probe *self = (probe *)payload;
    int own_calls = probe_enter();
    self->run_thread = pthread_self();
    self->run_locked = holds_host_lock();
    self->started++;
    int result = self->on_run ? self->on_run(self, text) : 0;
    if (self->release_begun)
        self->late_runs++;
    probe_leave(own_calls);
    self->runs++;
    return result;
}

static void release_probe(conform_payload *payload) {
    probe *self = (probe *)payload;
    int own_calls = probe_enter();
    self->release_begun = true;
    self->release_thread = pthread_self();
    self->release_locked = holds_host_lock();
    if (self->on_release)
        self->on_release(self);
    probe_leave(own_calls);
    self->releases++;
}

probe *probe_new(int (*on_run)(probe *self, const char *text), void *data) {
    probe *self = allocate(sizeof *self);
    self->payload = (conform_payload){.run = run_probe, .release = release_probe};
    self->on_run = on_run;
    self->data = data;
    return self;
}

static bool drained(void) {
    return adapter->drain && adapter->drain() == CONFORM_OK;
}

static void collect(void) {
    if (adapter->host_collect)
        adapter->host_collect();
}

void settle(void) {
    bool had_lock = host_lock_leave();
    collect();
    if (!drained())
        pause_for(GLANCE);
    host_lock_restore(had_lock);
}

void expect_kept(probe *subject, const char *why) {
    settle();
    char expected[512];
    snprintf(expected, sizeof expected, "no release: %s", why);
    EXPECT(!subject->release_begun, expected, "released");
}

static bool released_with_a_nudge(void *data) {
    probe *subject = data;
    if (!subject->releases) {
        collect();
        drained();
    }
    return subject->releases;
}

void expect_released(probe *subject, const char *when) {
    char expected[512];
    snprintf(expected, sizeof expected, "one release, after the last run: %s", when);
    EXPECT(eventually(released_with_a_nudge, subject, PATIENCE), expected, "no release within %g s",
           PATIENCE);
    drained(); /* A second release may be queued behind the first. */
    int releases = subject->releases;
    EXPECT(releases == 1, expected, "%d releases", releases);
    EXPECT(!subject->late_runs && subject->started <= subject->runs, expected,
           "a run during or after the release");
}
