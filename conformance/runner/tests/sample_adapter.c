/* An adapter with a host lock and one operation, built once for each FLAW. */
#include <stdlib.h>
#include <unistd.h>

#include "cupact_adapter.h"

enum {
    NONE,
    HANGS,
    CRASHES,
    WRONG_VERSION,
    NO_DROP,
    NO_STREAM,
    NO_START,
    BROKEN
};
#define HAS(flaw) ((int)FLAW == (flaw))

static thread_local bool locked;

static conform_status start(void) {
    return HAS(NO_START) ? CONFORM_ERROR : CONFORM_OK;
}

static const char *describe(void) {
    return "name=sample\r\n\nversion = 1.2\nmotto=a=b <&>\n";
}

static const char *last_error(void) {
    return "first line\nsecond line";
}

static void drop(conform_object *) {}

static conform_status create_sample_stream(int, conform_object **stream) {
    *stream = nullptr;
    while (HAS(HANGS))
        pause();
    if (HAS(CRASHES))
        abort();
    return HAS(BROKEN) ? CONFORM_BROKEN : CONFORM_OK;
}

static bool host_locked(void) {
    return locked;
}

static void host_set_locked(bool value) {
    locked = value;
}

/* A flaw at exit, which only a case that exits normally may meet. */
static void host_shutdown(void) {
    if (HAS(CRASHES))
        abort();
}

const conform_adapter cupact_adapter = {
    .version = CONFORM_ADAPTER_VERSION + HAS(WRONG_VERSION),
    .start = start,
    .describe = describe,
    .last_error = last_error,
    .drop = HAS(NO_DROP) ? nullptr : drop,
    .stream_create = HAS(NO_STREAM) ? nullptr : create_sample_stream,
    .host_locked = host_locked,
    .host_set_locked = host_set_locked,
    .host_shutdown = host_shutdown,
};
