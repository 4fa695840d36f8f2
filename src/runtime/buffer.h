#pragma once

#include "device.h"

/* All the memory that keeping an array keeps: a view holds on to more than its own bytes. */
typedef struct allocation {
    const void *identity;
    size_t bytes;
} allocation;
allocation allocation_of(const cupact_array *array);

/* Makes a buffer of memory that `holder` keeps: an object in use, or NULL. */
cupact_status buffer_wrap(const cupact_array *array, void *holder, cupact_buffer **wrapped);
