#include "reuse.h"
#include "support.h"

enum {
    NEW_BUFFERS = 24
};

bool tracked_is_reused(const tracked *subject) {
    settle();
    if (subject->needs_trim)
        DO(trim);
    /* These are never dropped, so each has to come from memory that the others did not. */
    for (int i = 0; i < NEW_BUFFERS; i++) {
        uintptr_t start = (uintptr_t)address_of(new_buffer(subject->memory, TRACKED_BYTES));
        if ((uintptr_t)subject->address - start < TRACKED_BYTES)
            return true;
    }
    return false;
}

static bool is_reused_within(const tracked *subject, double seconds) {
    double deadline = seconds_now() + seconds;
    while (!tracked_is_reused(subject)) {
        if (seconds_now() > deadline)
            return false;
        pause_for(GLANCE);
    }
    return true;
}

bool tracked_comes_back(const tracked *subject) {
    return is_reused_within(subject, PATIENCE);
}

static tracked make(conform_memory memory, bool needs_trim) {
    conform_object *buffer = new_buffer(memory, TRACKED_BYTES);
    return (tracked){buffer, address_of(buffer), memory, needs_trim};
}

static bool control_is_reused(conform_memory memory, bool needs_trim) {
    tracked control = make(memory, needs_trim);
    /* With a context, so that the control holds even for a library that needs one (CLEAN-9). */
    CUcontext context = NULL;
    CU(cuCtxGetCurrent(&context));
    (void)BARE(cuCtxPushCurrent(context));
    adapter->drop(control.buffer);
    (void)BARE(cuCtxPopCurrent(&context));
    return is_reused_within(&control, PATIENCE / 4);
}

tracked tracked_new(conform_memory memory) {
    if (control_is_reused(memory, false))
        return make(memory, false);
    if (adapter->trim && control_is_reused(memory, true))
        return make(memory, true);
    case_unsupported("dropped memory is never seen to be reused");
}
