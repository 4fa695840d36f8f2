/* HOST-5 needs a real interpreter: see cupact_faulty/host_5.py. */
#include "fault.h"

static thread_local bool launching;

static void *unlock_unless_launching(void) {
    return launching ? nullptr : mutex_host.unlock();
}

static conform_status launch_locked(conform_object *stream, const conform_work *work) {
    launching = work->kind == CONFORM_KERNEL;
    conform_status status = reference.enqueue(stream, work);
    launching = false;
    return status;
}

FAULT("HOST-1", "A launch is taken to be quick, and keeps the host lock") {
    own_host()->unlock = unlock_unless_launching;
    faulty.enqueue = launch_locked;
}

typedef struct pinned {
    conform_payload owner;
    void *address;
} pinned;

static void free_in_finalizer(conform_payload *owner) {
    IN_CONTEXT;
    cuMemFreeHost(((pinned *)owner)->address);
    free(owner);
}

static conform_status create_with_finalizer(int device, conform_memory memory, size_t bytes,
                                            conform_object **buffer) {
    if (memory != CONFORM_PINNED)
        return reference.buffer_create(device, memory, bytes, buffer);
    OUTSIDE_HOST;
    initialize_driver();
    IN_CONTEXT;
    void *address = nullptr;
    if (from_driver(cuMemHostAlloc(&address, bytes, CU_MEMHOSTALLOC_PORTABLE)) != CONFORM_OK)
        return CONFORM_ERROR;
    pinned *made = allocate(sizeof *made);
    *made = (pinned){{.release = free_in_finalizer}, address};
    return reference.buffer_adopt(&(conform_array){.address = address,
                                                   .length = (bytes + 3) / 4,
                                                   .stride = 1,
                                                   .type = CONFORM_INT32,
                                                   .memory = memory,
                                                   .device = device,
                                                   .owner = &made->owner},
                                  buffer);
}

FAULT("HOST-2", "A finalizer frees pinned memory with the host lock held") {
    faulty.buffer_create = create_with_finalizer;
}

static conform_status create_under_mutex(int device, conform_memory memory, size_t bytes,
                                         conform_object **buffer) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    IN_HOST;
    pthread_mutex_lock(&lock);
    conform_status status = reference.buffer_create(device, memory, bytes, buffer);
    pthread_mutex_unlock(&lock);
    return status;
}

FAULT("HOST-3", "An allocation retakes the host lock before it drops a private mutex") {
    faulty.buffer_create = create_under_mutex;
}

static conform_status get_and_relock(conform_object *library, const char *name,
                                     const char *signature, conform_object **kernel) {
    bool had_lock = host_give_up();
    if (reference.kernel_get(library, name, signature, kernel) != CONFORM_OK)
        return CONFORM_ERROR;
    host_return(&had_lock);
    return CONFORM_OK;
}

FAULT("HOST-4", "A failed lookup returns without retaking the host lock") {
    faulty.kernel_get = get_and_relock;
}

static int set_done(void *completion) {
    __atomic_store_n((bool *)completion, true, __ATOMIC_SEQ_CST);
    return 0;
}

static conform_status complete_by_host_function(conform_object *stream, conform_payload *payload,
                                                conform_object **completion) {
    cupact_host_function(stream->object, set_done, (cupact_owner){allocate(sizeof(bool)), free});
    return reference.on_completion(stream, payload, completion);
}

FAULT("HOST-6", "A completion is marked as done by a host function that takes the host lock") {
    faulty.on_completion = complete_by_host_function;
}

FAULT("HOST-7", "A wait never asks the host whether it has been interrupted") {
    cupact_set_interrupt_check(nullptr);
}
