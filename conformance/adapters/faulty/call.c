#include <semaphore.h>

#include "fault.h"

static conform_status enqueue_as_completion(conform_object *stream, const conform_work *work) {
    if (work->kind != CONFORM_HOST || is_capturing(stream))
        return reference.enqueue(stream, work);
    conform_object *completion = nullptr;
    conform_status status = reference.on_completion(stream, work->payload, &completion);
    if (status == CONFORM_OK)
        reference.drop(completion);
    return status;
}

FAULT("CALL-1", "A host function is passed to another thread, and its stream goes on") {
    faulty.enqueue = enqueue_as_completion;
}

static conform_status enqueue_unowned(conform_object *stream, const conform_work *work) {
    if (work->kind != CONFORM_HOST || is_capturing(stream))
        return reference.enqueue(stream, work);
    relay *temporary = relay_new(work->payload, relay_run);
    conform_status status = reference.enqueue(stream, HOST_WORK(temporary));
    relay_release(&temporary->payload);
    return status;
}

FAULT("CALL-2", "A host function is kept only for the call that enqueues it") {
    faulty.enqueue = enqueue_unowned;
}

static void post(CUstream stream, CUresult status, void *semaphore) {
    sem_post(semaphore);
}

static conform_status wait_for_signal(conform_object *stream) {
    OUTSIDE_HOST;
    IN_CONTEXT;
    sem_t reached;
    sem_init(&reached, 0, 0);
    cuStreamAddCallback(stream->handle, post, &reached, 0);
    sem_wait(&reached);
    return reference.stream_wait(stream);
}

FAULT("CALL-3", "A wait blocks on a callback without checking that the driver took it") {
    faulty.stream_wait = wait_for_signal;
}

static thread_local bool in_host_function;

static int run_flagged(conform_payload *self, const char *text) {
    in_host_function = true;
    int result = relay_run(self, text);
    in_host_function = false;
    return result;
}

static void drop_where_allowed(conform_object *object) {
    if (!in_host_function)
        reference.drop(object);
}

FAULT("CALL-4", "A drop in a host function is skipped, since it may not enter the driver") {
    relay_host_functions(run_flagged);
    faulty.drop = drop_where_allowed;
}

static conform_status complete_in_one_line(conform_object *stream, conform_payload *payload,
                                           conform_object **completion) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static conform_object *line;
    HOLDING(&lock);
    if ((!line && reference.stream_create(0, &line) != CONFORM_OK) ||
        cupact_stream_wait_stream(line->object, stream->object) != CUPACT_OK)
        return CONFORM_ERROR;
    return reference.on_completion(line, payload, completion);
}

FAULT("CALL-5", "The completions of all streams wait in one line") {
    faulty.on_completion = complete_in_one_line;
}

static int run_and_ignore(conform_payload *self, const char *text) {
    relay_run(self, text);
    return 0;
}

FAULT("CALL-6", "A host function's failure is swallowed") {
    relay_host_functions(run_and_ignore);
}

static int run_on_success(conform_payload *self, const char *error) {
    return error ? 0 : relay_run(self, nullptr);
}

static conform_status complete_on_success(conform_object *stream, conform_payload *payload,
                                          conform_object **completion) {
    return reference.on_completion(stream, &relay_new(payload, run_on_success)->payload,
                                   completion);
}

FAULT("CALL-7", "A completion callback runs only if its stream succeeded") {
    faulty.on_completion = complete_on_success;
}

static int run_in_context(conform_payload *self, const char *text) {
    IN_CONTEXT;
    return relay_run(self, text);
}

FAULT("CALL-8", "The wrapper of a host function makes a context current for it") {
    relay_host_functions(run_in_context);
}
