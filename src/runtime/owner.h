/* What the runtime can learn of an owner, and of the memory that it keeps. */
#pragma once

#include "cupact.h"

/* All the memory that keeping an array keeps: a view holds on to more than its own bytes. */
typedef struct allocation {
    const void *identity;
    size_t bytes; /* 0 if it is too small to count. */
    /* Given `identity` and the runtime's references to it. NULL if nobody can tell. */
    bool (*is_held)(const void *identity, size_t references);
    bool was_launched; /* It is known to be no new memory. */
} allocation;

static inline bool allocation_is_held(const allocation *memory, size_t references) {
    return memory->is_held && memory->is_held(memory->identity, references);
}

/* For an array that has no buffer. */
allocation owner_allocation(const cupact_array *array);
bool owners_can_be_shared(void);
/* These two run inside the host. */
void owner_release(cupact_owner owner);
bool owner_release_if_shared(cupact_owner owner);
