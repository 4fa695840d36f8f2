/* Implementations in which one operation never works. No rule is about that, so each case that
 * needs the operation must be `blocked`. blame.py checks it. */
#include "fault.h"

#define OUTAGE(name, what) FAULT_AT(__LINE__, name, what)
#define OUT_OF_ORDER refuse("this operation is out of order")

static conform_status no_stream(int device, conform_object **stream) {
    return OUT_OF_ORDER;
}

OUTAGE("NO-STREAMS", "No stream can be made") {
    faulty.stream_create = no_stream;
}

static conform_status no_kernel(conform_object *library, const char *name, const char *signature,
                                conform_object **kernel) {
    return OUT_OF_ORDER;
}

OUTAGE("NO-KERNELS", "No kernel is found") {
    faulty.kernel_get = no_kernel;
}

static conform_status no_buffer(int device, conform_memory memory, size_t bytes,
                                conform_object **buffer) {
    return OUT_OF_ORDER;
}

OUTAGE("NO-BUFFERS", "No buffer can be made") {
    faulty.buffer_create = no_buffer;
}

static conform_status no_executable(conform_object *graph, conform_object **executable) {
    return OUT_OF_ORDER;
}

OUTAGE("NO-EXECUTABLES", "No graph can be instantiated") {
    faulty.instantiate = no_executable;
}

static conform_status no_launch(conform_object *stream, const conform_work *work) {
    return work->kind == CONFORM_KERNEL ? OUT_OF_ORDER : reference.enqueue(stream, work);
}

OUTAGE("NO-LAUNCHES", "No kernel can be launched") {
    faulty.enqueue = no_launch;
}

static conform_status no_host_function(conform_object *stream, const conform_work *work) {
    if (work->kind != CONFORM_HOST)
        return reference.enqueue(stream, work);
    IN_HOST;
    work->payload->release(work->payload);
    return OUT_OF_ORDER;
}

OUTAGE("NO-HOST-FUNCTIONS", "No host function can be enqueued") {
    faulty.enqueue = no_host_function;
}
