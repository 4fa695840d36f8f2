/* CALL-8 and CLEAN-1: a driver call inside a host function, or a user object's destructor. */
#include "checks.h"
#include "order.h"
#include "python.h"
#include "spans.h"

constexpr int REMEMBERED = 8192;

/* Where callbacks were queued. Nothing says when one has run for the last time, so a newer callback
 * takes the place of an older one. */
static struct queued_callback {
    uintptr_t key;
    const stack *stack;
    int stream; /* -1 if it may run on any. */
} remembered[REMEMBERED];

thread_local running_callback *current_callback;
atomic_bool any_callback_queued;

static uintptr_t key_of(const driver_callback *callback) {
    return mix(mix(0, (uintptr_t)callback->function), (uintptr_t)callback->data);
}

void call_note_queued(const driver_call *given, const driver_callback *callback) {
    static bool said_missed;
    if (forked_after_init)
        return;
    if (!atomic_exchange(&any_callback_queued, true))
        host_watch_for_deadlock();
    watched call = {.call = given, .name = given->form->name, .arguments = given->arguments};
    watch_lock();
    uintptr_t key = key_of(callback);
    struct queued_callback *entry = &remembered[key % REMEMBERED];
    int stream = -1;
    if (given->form->roles[0] == 's')
        stream = order_slot(stream_named(&call, given->arguments[0]));
    if (entry->key == key && entry->stream != stream)
        stream = -1;
    *entry = (struct queued_callback){key, stack_of(&call), stream};
    if (!said_missed && (said_missed = interposer->missed_callbacks()))
        record_fact("too many callbacks", "");
    watch_unlock();
}

/* It also runs when Python ends the thread, as it does to one that comes too late. */
static void leave_callback(running_callback *running) {
    if (!running->returned)
        exit_check_late_callback(running, nullptr);
    current_callback = running->outer;
    watch_lock();
    host_acquit(running->suspect);
    watch_unlock();
}

void call_run_callback(const driver_callback *callback, void (*run)(void *), void *context) {
    if (asking_driver && callback->kind == LOG_CALLBACK)
        return;
    [[gnu::cleanup(leave_callback)]] running_callback running = {.callback = callback,
                                                                 .outer = current_callback};
    watch_lock();
    uintptr_t key = key_of(callback);
    const struct queued_callback *entry = &remembered[key % REMEMBERED];
    running.queued = entry->key == key ? entry->stack : nullptr;
    running.suspect = host_suspect_callback(running.queued);
    /* It may tell the program that the work before it has finished. */
    if (callback->kind != LOG_CALLBACK)
        order_host_waited(entry->key == key ? entry->stream : -1);
    watch_unlock();
    current_callback = &running;
    run(context);
    running.returned = true;
}

void call_check_inside_callback(watched *call) {
    callback_kind kind = current_callback->callback->kind;
    if (kind == LOG_CALLBACK)
        return;
    bool destructor = kind == DESTRUCTOR;
    report(&(breach){"callback",
                     destructor ? "CLEAN-1" : "CALL-8",
                     TEXT("%s was called inside %s", call->name,
                          destructor ? "a user object's destructor" : "a host function"),
                     {{"called", stack_of(call), nullptr},
                      {destructor ? "created" : "queued", current_callback->queued, nullptr}}});
}
