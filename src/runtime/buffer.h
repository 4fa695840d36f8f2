#pragma once

#include "device.h"

/* Makes a buffer of memory that `holder` keeps: an object in use, or NULL. */
cupact_status buffer_wrap(const cupact_array *array, void *holder, cupact_buffer **wrapped);
/* Returns what the device's pools have cached. */
cupact_status buffer_trim_pools(device *gpu);
