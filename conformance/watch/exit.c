/* EXIT-2: a callback enters Python after shutdown has begun.
 * EXIT-3: a forked child calls the driver. */
#include <dlfcn.h>
#include <unistd.h>

#include "checks.h"
#include "python.h"
#include "redirect.h"

bool forked_after_init;
static atomic_bool initialized;
static const stack *forked_at;

static void note_init(watched *) {
    initialized = true;
}

static void before_fork(void) {
    if (!initialized)
        return;
    watch_lock();
    forked_at = stack_here(__builtin_return_address(0));
    watch_unlock();
}

static void in_child(void) {
    forked_after_init = initialized;
}

void exit_start(void) {
    hook_success("cuInit", note_init);
    pthread_atfork(before_fork, nullptr, in_child);
}

void exit_report_forked_call(watched *call) {
    report(&(breach){"exit",
                     "EXIT-3",
                     TEXT("%s was called in a child that was forked after cuInit", call->name),
                     {{"called", stack_of(call), nullptr}, {"forked", forked_at, nullptr}}});
}

void exit_check_late_callback(running_callback *running, const void *caller) {
    if (!running || running->seen_late || !python_has_closed())
        return;
    running->seen_late = true;
    watch_lock();
    const stack *entered =
        caller ? stack_here(caller)
               : stack_brief((const char *)running->callback->function + 1, nullptr);
    report(&(breach){
        "exit",
        "EXIT-2",
        "A callback entered Python after shutdown had begun",
        {{"queued", running->queued, nullptr}, {"entered", entered, TEXT("thread %d", gettid())}}});
    watch_unlock();
}

/* A callback that looks first and stays out is right, so only the entry itself is a finding. */
#define WAYS_IN(X) X(PyGILState_Ensure) X(PyEval_AcquireThread) X(PyEval_RestoreThread)

#define DEFINE(name)                                                                               \
    static uintptr_t (*real_##name)(void *);                                                       \
    static uintptr_t watched_##name(void *state) {                                                 \
        exit_check_late_callback(current_callback, __builtin_return_address(0));                   \
        return real_##name(state);                                                                 \
    }
WAYS_IN(DEFINE)

/* It is Python's last atexit function. */
EXPORTED void cupact_watch_closing(void) {
    python_note_closing();
    if (!any_callback_queued || forked_after_init)
        return;
#define REDIRECT(name)                                                                             \
    real_##name = dlsym(RTLD_DEFAULT, #name);                                                      \
    redirect_calls(#name, (void *)watched_##name);
    WAYS_IN(REDIRECT)
}
