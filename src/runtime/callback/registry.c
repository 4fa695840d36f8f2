/* Listeners to the driver's log and to device notifications. The driver knows one callback for
 * each source, registered for good with the source's number as its data, so it never holds a
 * pointer that could be freed.
 *
 * That callback copies a notice into a ring. While the ring is not empty, one job is posted or
 * running on the callback thread, and takes the oldest notice to each listener in turn. A listener
 * is registered, perhaps running, then removed. Its data goes once it is removed and has ended its
 * last run. */
#include "stream/stream.h"

#include <inttypes.h>

#define LOG_SOURCE MAX_DEVICES
constexpr int QUEUE_LENGTH = 1024;

typedef struct listener {
    table_key key;
    int source;
    cupact_listener_fn function;
    object *holder; /* Of the listener's data. */
} listener;

typedef struct queued_notice {
    int source;
    cupact_listener newest; /* Later listeners do not get it. */
    cupact_notice notice;
    char message[768];
} queued_notice;

static const object_kind listener_kind = {.name = "listener"};
static void deliver(job *self);

/* REG-1: it guards all below. The driver's callback takes it under the driver's own lock, so a
 * driver call under it would take the two in the opposite order, and so could a listener. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static table listeners = {.row_bytes = sizeof(listener)};
static size_t listening[LOG_SOURCE + 1];
static cupact_listener newest;
static queued_notice queue[QUEUE_LENGTH];
static size_t queue_start, queue_count, dropped;
static job delivery = {.run = deliver};
/* Set under the lock, so a remover that comes later sees it. Clearing it pairs with the load in
 * is_not_running(), and shows the remover all that the run did. */
static _Atomic cupact_listener running;

/* REG-5: until a listener is in the table, this is all that an event does. */
static void enqueue_notice(int source, cupact_notice notice, const char *message, size_t length) {
    if (!gate_is_open())
        return;
    pthread_mutex_lock(&lock);
    if (listening[source] && queue_count == QUEUE_LENGTH) {
        dropped++;
    } else if (listening[source]) {
        queued_notice *slot = &queue[(queue_start + queue_count) % QUEUE_LENGTH];
        slot->source = source;
        slot->newest = newest;
        slot->notice = notice;
        slot->notice.message = slot->message;
        (void)snprintf(slot->message, sizeof slot->message, "%.*s", (int)length, message);
        if (queue_count++ == 0)
            callback_thread_post(&delivery);
    }
    pthread_mutex_unlock(&lock);
}

static void CUDA_CB on_log(void *, CUlogLevel level, char *message, size_t length) {
    cupact_notice notice = {.kind = level == CU_LOG_LEVEL_ERROR ? CUPACT_NOTICE_LOG_ERROR
                                                                : CUPACT_NOTICE_LOG_WARNING};
    if (!this_thread.expects_driver_error)
        enqueue_notice(LOG_SOURCE, notice, message, length);
}

static void CUDA_CB on_notification(CUasyncNotificationInfo *info, void *source,
                                    CUasyncCallbackHandle) {
    static const char message[] = "the process is over its budget of device memory";
    cupact_notice notice = {.kind = CUPACT_NOTICE_OVER_BUDGET,
                            .device = (int)(intptr_t)source,
                            .bytes = info->info.overBudget.bytesOverBudget};
    if (info->type == CU_ASYNC_NOTIFICATION_TYPE_OVER_BUDGET)
        enqueue_notice(notice.device, notice, message, sizeof message);
}

/* Commits to the next run. The host is entered first, so that no wait lies between the two. */
static bool begin_next_run(const queued_notice *event, listener *run) {
    pthread_mutex_lock(&lock);
    const listener *next = table_after(&listeners, run->key.id);
    while (next && next->source != event->source)
        next = table_next(&listeners, next);
    bool found = next && next->key.id <= event->newest;
    if (found) {
        *run = *next;
        cupact_retain(run->holder);
        running = run->key.id;
    }
    pthread_mutex_unlock(&lock);
    return found;
}

/* One notice at a time, so that a flood of them does not hold completions up. */
static void deliver(job *self) {
    host_call call;
    if (!host_enter(&call, ROLE_CALLBACK))
        return;
    const queued_notice *event = &queue[queue_start];
    /* REG-3: a listener runs under no lock, and the search goes on by number. */
    for (listener run = {}; gate_is_open() && begin_next_run(event, &run);) {
        error_hook_callback(run.function(run.holder->owner.data, &event->notice), "listener");
        cupact_release(run.holder);
        running = 0;
        wakeup_all(&progress);
    }
    host_leave(&call);

    pthread_mutex_lock(&lock);
    queue_start = (queue_start + 1) % QUEUE_LENGTH;
    if (--queue_count > 0)
        callback_thread_post(self);
    size_t missed = dropped;
    dropped = 0;
    pthread_mutex_unlock(&lock);
    if (missed)
        error_hook_call(FAIL(CUPACT_ERROR_DROPPED,
                             "listeners fell behind, and %zu events were dropped", missed));
}

static cupact_status subscribe(void *source) {
    int index = (int)(intptr_t)source;
    if (index == LOG_SOURCE ? !driver.cuLogsRegisterCallback
                            : !driver.cuDeviceRegisterAsyncNotification)
        return FAIL(CUPACT_ERROR_UNSUPPORTED, "this driver (%d.%d) does not support %s",
                    driver.version / 1000, driver.version % 1000 / 10,
                    index == LOG_SOURCE ? "log listeners, which need 12.9"
                                        : "device notifications");
    CUlogsCallbackHandle log = nullptr;
    CUasyncCallbackHandle notification = nullptr;
    if (index == LOG_SOURCE)
        return DRIVER(cuLogsRegisterCallback, on_log, nullptr, &log);
    return DRIVER(cuDeviceRegisterAsyncNotification, device_if_started(index)->handle,
                  on_notification, source, &notification);
}

static cupact_status add_listener(int source, cupact_listener_fn function, cupact_owner owner,
                                  cupact_listener *added) {
    static once subscribed[LOG_SOURCE + 1];
    TRY_NOT_NULL(function);
    TRY_NOT_NULL(added);
    TRY(callback_thread_start());
    TRY(once_run(&subscribed[source], subscribe, (void *)(intptr_t)source));
    SCOPED(object, holder);
    TRY(object_create(&listener_kind, sizeof *holder, &holder));

    pthread_mutex_lock(&lock);
    cupact_status status = table_reserve(&listeners, 1);
    if (status == CUPACT_OK) {
        holder->owner = owner;
        listener item = {.source = source, .function = function, .holder = cupact_retain(holder)};
        *added = newest = ((listener *)table_append(&listeners, &item))->key.id;
        listening[source]++;
    }
    pthread_mutex_unlock(&lock);
    return status;
}

cupact_status cupact_listen_to_log(cupact_listener_fn function, cupact_owner owner,
                                   cupact_listener *added) {
    TRY_SCOPE(scope_open_relaxed);
    return add_listener(LOG_SOURCE, function, owner, added);
}

cupact_status cupact_listen_to_device(int device_index, cupact_listener_fn function,
                                      cupact_owner owner, cupact_listener *added) {
    TRY_SCOPE(scope_open_on_number, device_index);
    return add_listener(scope.gpu->index, function, owner, added);
}

static bool is_not_running(void *id) {
    return running != *(cupact_listener *)id;
}

/* REG-2 */
cupact_status cupact_listener_remove(cupact_listener id) {
    TRY(process_check());
    pthread_mutex_lock(&lock);
    bool is_known = id > 0 && id <= newest;
    listener *found = table_find(&listeners, id);
    object *holder = found ? found->holder : nullptr;
    if (found) {
        listening[found->source]--;
        table_remove(&listeners, found);
    }
    pthread_mutex_unlock(&lock);
    if (!is_known)
        return FAIL(CUPACT_ERROR_NOT_FOUND, "there never was a listener %" PRIu64, id);
    cupact_release(holder);
    return this_thread.role == ROLE_CALLER ? wait_until(is_not_running, &id, FOREVER, AT_SHUTDOWN)
                                           : CUPACT_OK;
}
