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
