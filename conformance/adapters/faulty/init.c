#include <stdio.h>

#include "fault.h"

static conform_status (*initialize)(void);

static conform_status initialize_and_create(int device, conform_object **stream) {
    return initialize() == CONFORM_OK ? reference.stream_create(device, stream) : CONFORM_ERROR;
}

static void before_first_stream(conform_status (*step)(void)) {
    initialize = step;
    faulty.stream_create = initialize_and_create;
}

static void *look_up(const char *name, int version) {
    void *function = nullptr;
    cuGetProcAddress(name, &function, version, CU_GET_PROC_ADDRESS_DEFAULT, nullptr);
    return function;
}

static conform_status flag_then_fill(void) {
    static atomic_bool filled;
    static _Atomic(void *) stream_create;
    if (!atomic_exchange(&filled, true))
        stream_create = look_up("cuStreamCreate", 2000);
    return stream_create ? CONFORM_OK : refuse("the driver lacks cuStreamCreate");
}

FAULT("INIT-1", "The symbol table is marked as filled before it is") {
    before_first_stream(flag_then_fill);
}

static conform_status check_then_initialize(void) {
    static bool done;
    if (done)
        return CONFORM_OK;
    OUTSIDE_HOST;
    CUresult result = cuInit(0);
    fputs("warning: this implementation is faulty\n", stderr);
    done = result == CUDA_SUCCESS;
    return from_driver(result);
}

FAULT("INIT-2", "Initialization is behind a plain flag, so it can run and warn twice") {
    before_first_stream(check_then_initialize);
}

static conform_status initialize_under_both_locks(void) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool done;
    IN_HOST;
    pthread_mutex_lock(&lock);
    if (!done) {
        OUTSIDE_HOST;
        done = cuInit(0) == CUDA_SUCCESS;
    }
    pthread_mutex_unlock(&lock);
    return CONFORM_OK;
}

FAULT("INIT-3", "A thread waits for another's initialization with the host lock held") {
    before_first_stream(initialize_under_both_locks);
}

static void fill_or_abort(void) {
    if (cuInit(0) != CUDA_SUCCESS || !look_up("cuStreamCreate", 2000))
        abort();
}

static conform_status fill_once(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    OUTSIDE_HOST;
    pthread_once(&once, fill_or_abort);
    return CONFORM_OK;
}

FAULT("INIT-4", "A failure while a table is built ends the process") {
    before_first_stream(fill_once);
}

static conform_status require_log(void) {
    return look_up("cuLogsRegisterCallback", 12090)
               ? CONFORM_OK
               : refuse("the driver lacks cuLogsRegisterCallback");
}

FAULT("INIT-5", "An optional driver function is required at start-up") {
    before_first_stream(require_log);
}

static conform_payload *hook;

static void call_hook(void *unused, cupact_status status, const char *message) {
    hook->run(hook, message);
}

static conform_status overwrite_hook(conform_payload *payload) {
    IN_HOST;
    conform_payload *old = hook;
    hook = payload;
    if (old)
        old->release(old);
    else
        cupact_set_error_hook(call_hook, owner_of(nullptr));
    return CONFORM_OK;
}

FAULT("INIT-6", "The hook is a plain pointer, whose data is released as it is overwritten") {
    faulty.set_error_hook = overwrite_hook;
}

static conform_status get_untuned(conform_object *library, const char *name, const char *signature,
                                  conform_object **kernel) {
    return mark(reference.kernel_get(library, name, signature, kernel), kernel);
}

/* `handle` holds the arguments that the kernel is being tuned with. */
static conform_status tune_and_enqueue(conform_object *stream, const conform_work *work) {
    IN_HOST;
    if (work->kind != CONFORM_KERNEL || !is_marked(work->object))
        return reference.enqueue(stream, work);
    work->object->handle = (void *)work->args;
    conform_status status = reference.enqueue(stream, work);
    if (!work->object->handle)
        return refuse("the tuner has no arguments");
    work->object->handle = nullptr;
    work->object->number = 0;
    return status;
}

FAULT("INIT-7",
      "A first launch keeps its arguments in the kernel while it tunes, and then clears them") {
    faulty.kernel_get = get_untuned;
    faulty.enqueue = tune_and_enqueue;
}
