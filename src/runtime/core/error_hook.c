/* A failure on one of the runtime's threads, or in a callback, has no caller to return to. It goes
 * to the error hook. While there is none, the first failure and a count wait for the next. */
#include "core.h"

typedef struct hook {
    job finalizer;
    atomic_size_t references; /* One while it is installed, and one for each run. */
    cupact_error_hook function;
    cupact_owner owner;
} hook;

typedef struct failure {
    cupact_status status;
    char message[sizeof this_thread.message];
} failure;

/* It makes a hook and its data change together (INIT-6). No hook runs under it: one that caused
 * another failure, or replaced itself, would wait for its own thread. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static hook *installed;
static failure first_unheard;
static size_t unheard;

static void take_lock(void) {
    pthread_mutex_lock(&lock);
}

static void drop_lock(void) {
    pthread_mutex_unlock(&lock);
}

/* Setting a hook is not a first use, so a child must find the lock free. */
[[gnu::constructor]] static void watch_forks(void) {
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

static void finalize(job *finalizer) {
    hook *unused = CONTAINER_OF(finalizer, hook, finalizer);
    unused->owner.release(unused->owner.data);
    free(unused);
}

static void release(hook *held) {
    if (!held || --held->references > 0)
        return;
    if (held->owner.release)
        cleanup_finalize(&held->finalizer);
    else
        free(held);
}

/* CLEAN-9 */
void error_hook_call(cupact_status status) {
    failure failed = {.status = status};
    memcpy(failed.message, this_thread.message, sizeof failed.message);
    host_call call;
    if (!host_enter(&call, ROLE_FINALIZER))
        return;
    take_lock();
    hook *receiver = installed;
    if (receiver)
        receiver->references++;
    else if (unheard++ == 0)
        first_unheard = failed;
    drop_lock();
    if (receiver)
        receiver->function(receiver->owner.data, status, failed.message);
    release(receiver);
    host_leave(&call);
}

void error_hook_cleanup(cupact_status status, const char *what) {
    if (status != CUPACT_OK) {
        error_prefix("cleanup of a dropped %s failed", what);
        error_hook_call(status);
    }
}

/* CALL-6 */
void error_hook_callback(int result, const char *what) {
    if (result != 0)
        error_hook_call(FAIL(CUPACT_ERROR_CALLBACK, "a %s failed: it returned %d", what, result));
}

cupact_status cupact_set_error_hook(cupact_error_hook function, cupact_owner owner) {
    if (!function && owner.release)
        return FAIL(CUPACT_ERROR_INVALID, "an owner was given, but no error hook");
    if (owner.release)
        TRY(cleanup_start());
    hook *replacement = nullptr;
    if (function) {
        if (!(replacement = malloc(sizeof *replacement)))
            return OUT_OF_HOST_MEMORY();
        *replacement = (hook){{.run = finalize}, 1, function, owner};
    }
    take_lock();
    hook *replaced = installed;
    installed = replacement;
    failure missed = first_unheard;
    size_t missed_count = function ? unheard : 0;
    unheard -= missed_count;
    drop_lock();
    release(replaced);
    if (missed_count)
        error_hook_call(FAIL(missed.status, "%s (the first of %zu while there was no error hook)",
                             missed.message, missed_count));
    return CUPACT_OK;
}
