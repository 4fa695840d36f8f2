/* The suite's descriptions of objects and work, in the runtime's terms. */
#pragma once

#include "cupact.h"
#include "cupact_adapter.h"

struct conform_object {
    void *object;    /* A reference to one of the runtime's, or NULL. */
    void *handle;    /* Of a stream or a buffer. */
    uint64_t number; /* Of a node or a listener. */
};

/* Runs `use` on the translated work. If that fails, it releases the work's payloads. */
cupact_status with_work(const conform_work *given,
                        cupact_status (*use)(const cupact_work *, void *), void *data);
cupact_array translate_array(const conform_array *given);
cupact_owner owner_of(conform_payload *payload);
/* Gives `status`, after releasing the payload if the runtime did not take it. */
cupact_status hand_over(conform_payload *payload, cupact_status status);
