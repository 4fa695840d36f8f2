/* An owner is opaque to the runtime. A binding's hooks tell it whether the caller still holds the
 * memory, and let it drop a reference that is not the last (CLEAN-11). */
#include "memory.h"

_Atomic(const cupact_owner_hooks *) owner_hooks;

cupact_status cupact_set_owner_hooks(const cupact_owner_hooks *hooks) {
    if (hooks && !(hooks->object_of && hooks->is_held))
        return FAIL(CUPACT_ERROR_INVALID, "owner hooks need object_of and is_held");
    owner_hooks = hooks;
    return CUPACT_OK;
}

allocation owner_allocation(const cupact_array *array) {
    size_t bytes = array->owned_bytes ? array->owned_bytes : array->bytes;
    if (bytes < CUPACT_MIN_COUNTED_BYTES)
        return (allocation){};
    const cupact_owner_hooks *hooks = owner_hooks;
    const void *object = hooks ? hooks->object_of(array->owner) : nullptr;
    if (object)
        return (allocation){object, bytes, .is_held = hooks->is_held};
    return (allocation){array->owned_bytes ? array->owner.data : array->address, .bytes = bytes};
}

void owner_release(cupact_owner owner) {
    if (owner.release && gate_is_open())
        owner.release(owner.data);
    cleanup_note_step();
}
