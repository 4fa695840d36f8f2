#pragma once

#include "cupact.h"

enum {
    ARRAY_WRITTEN = 1,
    ARRAY_ON_DEVICE = 2,
    ARRAY_MAY_BE_STRIDED = 4
};

static inline bool array_is_kept(const cupact_array *array) {
    return array->buffer || array->owner.release;
}

/* Checks what `needs` says. With ARRAY_ON_DEVICE, `device` must be able to reach the array. */
cupact_status array_check(const cupact_array *array, int device, unsigned needs);
