#include "fault.h"

constexpr int SLOTS = 4096;

static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static conform_payload *payloads[SLOTS];

static int run_from_map(conform_payload *self, const char *text) {
    conform_payload *found = payloads[((relay *)self)->slot];
    return found ? found->run(found, text) : 0;
}

static conform_status listen_unlocked(conform_source source, conform_payload *payload,
                                      conform_object **listener) {
    static size_t next;
    relay *entry = relay_new(payload, run_from_map);
    entry->slot = next;
    payloads[entry->slot] = payload;
    conform_status status = reference.listen(source, &entry->payload, listener);
    if (status == CONFORM_OK)
        next = (entry->slot + 1) % SLOTS;
    return status;
}

FAULT("REG-1", "Log and notification listeners share one map with no lock") {
    faulty.listen = listen_unlocked;
}

static conform_status listen_relayed(conform_source source, conform_payload *payload,
                                     conform_object **listener) {
    relay *entry = relay_new(payload, relay_run);
    conform_status status = reference.listen(source, &entry->payload, listener);
    if (status == CONFORM_OK)
        (*listener)->handle = entry;
    return status;
}

static conform_status release_and_unlisten(conform_object *listener) {
    relay_release(listener->handle);
    return reference.unlisten(listener);
}

FAULT("REG-2", "Removal releases a listener's data before it waits for the current run") {
    faulty.listen = listen_relayed;
    faulty.unlisten = release_and_unlisten;
}

static int run_under_lock(conform_payload *self, const char *text) {
    HOLDING(&registry_lock);
    return relay_run(self, text);
}

static conform_status listen_under_lock(conform_source source, conform_payload *payload,
                                        conform_object **listener) {
    HOLDING(&registry_lock);
    return reference.listen(source, &relay_new(payload, run_under_lock)->payload, listener);
}

FAULT("REG-3", "Listeners run under the lock that registration takes") {
    faulty.listen = listen_under_lock;
}

static _Atomic cupact_listener numbers[SLOTS];

static conform_status listen_in_free_slot(conform_source source, conform_payload *payload,
                                          conform_object **listener) {
    if (reference.listen(source, payload, listener) != CONFORM_OK)
        return CONFORM_ERROR;
    for (size_t slot = 0; slot < SLOTS; slot++)
        if (atomic_compare_exchange_strong(&numbers[slot], &(cupact_listener){},
                                           (*listener)->number)) {
            (*listener)->number = slot;
            return CONFORM_OK;
        }
    return refuse("there are too many listeners");
}

static conform_status unlisten_by_slot(conform_object *listener) {
    cupact_listener number = atomic_exchange(&numbers[listener->number], 0);
    return number ? reference.unlisten(&(conform_object){.number = number}) : CONFORM_OK;
}

FAULT("REG-4", "A listener is named by its slot, which the next one reuses") {
    faulty.listen = listen_in_free_slot;
    faulty.unlisten = unlisten_by_slot;
}

static void on_log(void *entry, CUlogLevel level, char *message, size_t length) {
    IN_HOST;
    relay_run(entry, message);
}

static conform_status register_then_store(conform_source source, conform_payload *payload,
                                          conform_object **listener) {
    if (source != CONFORM_LOG)
        return reference.listen(source, payload, listener);
    OUTSIDE_HOST;
    initialize_driver();
    relay *entry = relay_new(nullptr, relay_run);
    CUlogsCallbackHandle handle = nullptr;
    if (from_driver(cuLogsRegisterCallback(on_log, entry, &handle)) != CONFORM_OK)
        return CONFORM_ERROR;
    entry->inner = payload;
    *listener = allocate(sizeof **listener);
    **listener = (conform_object){.handle = entry, .number = (uintptr_t)handle};
    return CONFORM_OK;
}

static conform_status unregister(conform_object *listener) {
    relay *entry = listener->handle;
    if (!entry)
        return reference.unlisten(listener);
    OUTSIDE_HOST;
    if (!entry->released)
        cuLogsUnregisterCallback((CUlogsCallbackHandle)listener->number);
    relay_release(&entry->payload);
    return CONFORM_OK;
}

FAULT("REG-5", "A log listener's entry is filled in after the driver has been given it") {
    faulty.listen = register_then_store;
    faulty.unlisten = unregister;
}
