#include "fault.h"

static void finish_and_shut_down(void) {
    reference.device_wait(0);
    reference.host_shutdown();
}

FAULT("EXIT-1", "Shutdown waits for the device to finish its work") {
    faulty.host_shutdown = finish_and_shut_down;
}

static void (*late_call)(void);

static void remember_late_call(void (*late)(void)) {
    late_call = late;
}

static void shut_down_unannounced(void) {
    if (late_call)
        late_call();
}

FAULT("EXIT-2", "The library misses the host's shutdown, so a late destructor takes its lock") {
    faulty.host_at_shutdown = remember_late_call;
    faulty.host_shutdown = shut_down_unannounced;
}

static conform_status create_with_bare_error(int device, conform_object **stream) {
    if (initialize_driver() == CUPACT_ERROR_FORKED)
        return refuse("CUDA_ERROR_NOT_INITIALIZED: initialization error");
    return reference.stream_create(device, stream);
}

FAULT("EXIT-3", "A forked child gets the driver's bare error, which does not name the fork") {
    faulty.stream_create = create_with_bare_error;
}

static atomic_bool closing;

static int run_unless_closing(conform_payload *self, const char *text) {
    return closing ? 0 : relay_run(self, text);
}

static conform_status complete_unless_closing(conform_object *stream, conform_payload *payload,
                                              conform_object **completion) {
    return reference.on_completion(stream, &relay_new(payload, run_unless_closing)->payload,
                                   completion);
}

static void close_and_shut_down(void) {
    closing = true;
    reference.host_shutdown();
}

FAULT("EXIT-4", "Shutdown discards the queue of completions, with those that are due") {
    faulty.on_completion = complete_unless_closing;
    faulty.host_shutdown = close_and_shut_down;
}
