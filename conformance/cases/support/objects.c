/* Fixtures that the implementation makes. */
#include <stdlib.h>

#include "support.h"

extern const char suite_ptx_sm75[], suite_ptx_sm90[];

const char *suite_ptx(void) {
    const char *capability = getenv("CUPACT_COMPUTE_CAPABILITY");
    return capability && strtol(capability, NULL, 10) >= 9 ? suite_ptx_sm90 : suite_ptx_sm75;
}

static const char *signature_of(const char *name) {
#define RETURN_IF_NAMED(kernel_name, signature)                                                    \
    if (strcmp(name, #kernel_name) == 0)                                                           \
        return signature;
    SUITE_KERNELS(RETURN_IF_NAMED)
    conform_cannot_run("the suite has no kernel %s", name);
}

conform_object *kernel_from(conform_object *library, const char *name) {
    conform_object *found;
    DO(kernel_get, library, name, signature_of(name), &found);
    return found;
}

/* A lock here could deadlock with the host's, so racing threads each load, and the first wins. */
conform_object *kernel(const char *name) {
    static _Atomic(conform_object *) shared;
    if (!shared && adapter->library_load) {
        conform_object *library;
        DO(library_load, suite_ptx(), &library);
        atomic_compare_exchange_strong(&shared, &(conform_object *){NULL}, library);
    }
    return kernel_from(shared, name);
}

conform_object *new_stream(void) {
    conform_object *stream;
    DO(stream_create, 0, &stream);
    return stream;
}

conform_object *new_buffer(conform_memory memory, size_t bytes) {
    conform_object *buffer;
    DO(buffer_create, 0, memory, bytes, &buffer);
    return buffer;
}

void *address_of(conform_object *buffer) {
    void *handle;
    DO(handle, buffer, &handle);
    return handle;
}

CUstream raw_stream(conform_object *stream) {
    return address_of(stream);
}

conform_object *owned_buffer(probe *owner) {
    NEED(buffer_adopt);
    CUdeviceptr address;
    CUstreamCaptureMode mode = relaxed_begin();
    CU(cuMemAlloc(&address, sizeof(int32_t)));
    relaxed_end(mode);
    device_write((void *)address, &(int32_t){0}, sizeof(int32_t));
    conform_array array = {.address = (void *)address,
                           .length = 1,
                           .stride = 1,
                           .type = CONFORM_INT32,
                           .memory = CONFORM_DEVICE,
                           .owner = owner ? &owner->payload : NULL};
    conform_object *buffer;
    DO(buffer_adopt, &array, &buffer);
    return buffer;
}
