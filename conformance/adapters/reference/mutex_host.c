#include "mutex_host.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

/* As many as CPython has for pending calls. */
constexpr int QUEUE_SLOTS = 32;

static pthread_mutex_t host_lock = PTHREAD_MUTEX_INITIALIZER;
static thread_local bool holding;

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static int slots_used, finalizer_requests;
static _Atomic(void (*)(void)) late_call;
static atomic_bool interrupted;

bool host_locked(void) {
    return holding;
}

void host_set_locked(bool locked) {
    if (locked == holding)
        return;
    if (locked)
        pthread_mutex_lock(&host_lock);
    else
        pthread_mutex_unlock(&host_lock);
    holding = locked;
}

bool host_take(void) {
    bool was_locked = holding;
    host_set_locked(true);
    return was_locked;
}

/* A lock that the call lost stays lost, for the case to see. */
void host_restore(const bool *was_locked) {
    if (!*was_locked)
        host_set_locked(false);
}

static bool post(bool for_finalizers) {
    pthread_mutex_lock(&queue_lock);
    bool has_room = slots_used < QUEUE_SLOTS;
    slots_used += has_room;
    finalizer_requests += has_room && for_finalizers;
    pthread_mutex_unlock(&queue_lock);
    return has_room;
}

bool host_post(void) {
    return post(false);
}

void host_step(void) {
    pthread_mutex_lock(&queue_lock);
    int requests = finalizer_requests;
    slots_used = finalizer_requests = 0;
    pthread_mutex_unlock(&queue_lock);
    for (; requests > 0; requests--) {
        IN_HOST;
        cupact_run_finalizers();
    }
}

void host_at_shutdown(void (*late)(void)) {
    late_call = late;
}

void host_shutdown(void) {
    host_set_locked(true);
    cupact_shutdown();
    host_set_locked(false);
    void (*late)(void) = late_call;
    if (late)
        late();
}

void host_interrupt(void) {
    interrupted = true;
}

bool take_interrupt(void) {
    return atomic_exchange(&interrupted, false);
}

static void *unlock(void) {
    void *token = holding ? &host_lock : nullptr;
    host_set_locked(false);
    return token;
}

static void relock(void *) {
    host_set_locked(true);
}

/* It never refuses, so that at exit the runtime's own gate is what the cases check. */
static bool enter(void **token) {
    *token = host_take() ? &host_lock : nullptr;
    return true;
}

static void leave(void *token) {
    host_set_locked(token != nullptr);
}

static bool schedule(void) {
    return post(true);
}

static bool is_main_thread(void) {
    return gettid() == getpid();
}

const cupact_host mutex_host = {unlock, relock, enter, leave, schedule, is_main_thread};

/* As in CPython, the child's lock belongs to the one thread that is left. */
static void reset_in_child(void) {
    pthread_mutex_init(&queue_lock, nullptr);
    pthread_mutex_init(&host_lock, nullptr);
    if (holding)
        pthread_mutex_lock(&host_lock);
}

[[gnu::constructor]] static void watch_forks(void) {
    pthread_atfork(nullptr, nullptr, reset_in_child);
}
