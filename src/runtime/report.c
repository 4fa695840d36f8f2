#include "report.h"

#include <pthread.h>
#include <string.h>

#include "cleanup.h"
#include "host.h"
#include "object.h"

typedef struct hook {
    object base;
    cupact_error_hook function;
} hook;

typedef struct failure {
    cupact_status status;
    char message[sizeof this_thread.message];
} failure;

static const object_kind hook_kind = {.name = "error hook", .hand_off = dispose_at_once};

/* A leaf: nothing is called under it. It makes a hook and its data change together (INIT-6). */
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
__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

/* CLEAN-9 */
void report(cupact_status status) {
    failure failed = {.status = status};
    memcpy(failed.message, this_thread.message, sizeof failed.message);
    host_visit visit;
    if (!host_enter(&visit, ROLE_FINALIZER))
        return;
    take_lock();
    hook *receiver = cupact_retain(installed);
    if (!receiver && unheard++ == 0)
        first_unheard = failed;
    drop_lock();
    if (receiver)
        receiver->function(receiver->base.owner.data, status, failed.message);
    cupact_release(receiver);
    host_leave(&visit);
}

void report_cleanup(cupact_status status, const char *what) {
    if (status != CUPACT_OK) {
        error_prefix("cleanup of a dropped %s failed", what);
        report(status);
    }
}

/* CALL-6 */
void report_callback(int result, const char *what) {
    if (result != 0)
        report(FAIL(CUPACT_ERROR_CALLBACK, "a %s failed: it returned %d", what, result));
}

cupact_status cupact_set_error_hook(cupact_error_hook function, cupact_owner owner) {
    if (!function && owner.release)
        return FAIL(CUPACT_ERROR_INVALID, "an owner was given, but no error hook");
    if (owner.release)
        TRY(cleanup_start());
    hook *replacement = NULL;
    if (function) {
        TRY(object_create(&hook_kind, sizeof *replacement, &replacement));
        replacement->function = function;
        replacement->base.owner = owner;
    }
    take_lock();
    hook *replaced = installed;
    installed = replacement;
    failure missed = first_unheard;
    size_t missed_count = function ? unheard : 0;
    unheard -= missed_count;
    drop_lock();
    cupact_release(replaced);
    if (missed_count)
        report(FAIL(missed.status, "%s (the first of %zu while there was no error hook)",
                    missed.message, missed_count));
    return CUPACT_OK;
}
