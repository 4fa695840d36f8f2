/* Nothing on a call's path takes a lock, so that a parked thread holds up no other, and a forked
 * child can still be watched. */
#include "observer.h"

#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct watcher {
    const char *names;
    void (*hook)(const observed_call *call, void *data);
    void *data;
    _Atomic(struct watcher *) next;
} watcher;

struct park {
    pthread_t maker;
    bool on_return;
    atomic_bool armed;
    atomic_int arrived;
    observed_call call;
    sem_t released;
};

static atomic_size_t *begun; /* A count for each of the interposer's forms. */
static _Atomic(watcher *) watchers;
static thread_local bool in_hook;
static thread_local int hidden_depth, callback_depth;
static observer_setting setting;

void observer_configure(observer_setting given) {
    setting = given;
}

void observer_hide_begin(void) {
    hidden_depth++;
}

void observer_hide_end(void) {
    hidden_depth--;
}

int observer_callback_begin(void) {
    int outside = hidden_depth;
    hidden_depth = 0;
    callback_depth++;
    return outside;
}

void observer_callback_end(int from_begin) {
    hidden_depth = from_begin;
    callback_depth--;
}

[[noreturn]] static void give_up(const char *why) {
    setting.skip(why);
    _exit(EXIT_FAILURE);
}

static void *checked(void *memory) {
    if (!memory)
        give_up("the observer is out of memory");
    return memory;
}

static void on_call(const call_form *form, bool returning) {
    if (in_hook || hidden_depth > 0)
        return;
    in_hook = true;
    if (!returning)
        atomic_fetch_add_explicit(&begun[form - setting.interposer->forms], 1,
                                  memory_order_relaxed);
    const observed_call call = {
        .name = form->name,
        .returning = returning,
        .thread = pthread_self(),
        .host_locked = setting.host_locked && setting.host_locked(),
        .in_callback = callback_depth > 0,
    };
    for (const watcher *each = watchers; each; each = each->next)
        if (is_listed(call.name, each->names))
            each->hook(&call, each->data);
    in_hook = false;
}

static void *on_entry(const driver_call *call) {
    on_call(call->form, false);
    return nullptr;
}

static void on_return(const driver_call *call, void *) {
    on_call(call->form, true);
}

static void attach(void) {
    static const call_listener listener = {.before = on_entry, .after = on_return};
    if (!setting.interposer)
        give_up("the libcuda.so.1 that loaded is not the interposer, so no call can be seen");
    begun = checked(calloc(setting.interposer->form_count, sizeof *begun));
    setting.interposer->listen(&listener);
}

void observer_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, attach);
}

bool is_listed(const char *name, const char *names) {
    for (;;) {
        names += strspn(names, " ");
        size_t length = strcspn(names, " ");
        if (!length)
            return false;
        bool prefix = names[length - 1] == '*';
        if (strncmp(name, names, length - prefix) == 0 && (prefix || !name[length]))
            return true;
        names += length;
    }
}

void observer_watch(const char *names, void (*hook)(const observed_call *call, void *data),
                    void *data) {
    observer_start();
    watcher *added = checked(calloc(1, sizeof *added));
    added->names = checked(strdup(names));
    added->hook = hook;
    added->data = data;
    _Atomic(watcher *) *link = &watchers;
    for (watcher *found = nullptr; !atomic_compare_exchange_strong(link, &found, added);
         found = nullptr)
        link = &found->next;
}

size_t observer_count(const char *names) {
    observer_start();
    size_t count = 0;
    for (size_t i = 0; i < setting.interposer->form_count; i++)
        if (is_listed(setting.interposer->forms[i].name, names))
            count += begun[i];
    return count;
}

static void hold_thread(const observed_call *call, void *data) {
    park *spot = data;
    if (call->returning != spot->on_return || pthread_equal(call->thread, spot->maker) ||
        !atomic_exchange(&spot->armed, false))
        return;
    spot->call = *call;
    spot->arrived = 1;
    while (sem_wait(&spot->released) != 0 && errno == EINTR) {
    }
}

park *park_next(const char *names, park_point point) {
    park *spot = checked(calloc(1, sizeof *spot));
    spot->maker = pthread_self();
    spot->on_return = point == PARK_ON_RETURN;
    spot->armed = true;
    sem_init(&spot->released, 0, 0);
    observer_watch(names, hold_thread, spot);
    return spot;
}

const observed_call *park_arrival(const park *spot) {
    return spot->arrived ? &spot->call : nullptr;
}

void park_release(park *spot) {
    spot->armed = false;
    sem_post(&spot->released);
}
