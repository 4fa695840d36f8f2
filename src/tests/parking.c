/* Counts the model's calls of one name, and stops one thread in such a call. */
#include "test.h"

atomic_int watched_calls;
atomic_bool is_parked;
static _Atomic(const char *) watched;
static thread_local const parking *plan;

static void see_call(const char *name, bool returning) {
    watched_calls += !returning && watched && strcmp(name, watched) == 0;
    if (plan && returning == plan->on_return && strcmp(name, plan->call) == 0) {
        plan = nullptr;
        is_parked = true;
        EVENTUALLY(!is_parked);
    }
}

void watch_calls(const char *name) {
    watched = name;
    need_model()->observe(see_call);
}

static void *run(void *data) {
    parking copy = *(const parking *)data;
    plan = &copy;
    copy.body(copy.data);
    plan = nullptr;
    return nullptr;
}

pthread_t start_parked(parking where) {
    need_model()->observe(see_call);
    pthread_t thread;
    pthread_create(&thread, nullptr, run, &where);
    EVENTUALLY(is_parked);
    return thread;
}

void resume(pthread_t thread) {
    is_parked = false;
    pthread_join(thread, nullptr);
}
