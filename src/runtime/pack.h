#pragma once

#include "plan.h"

/* Room that `values` needs past the plan's `bytes`, so that a small value can be stored whole. */
#define PACK_SLACK sizeof(uint64_t)

/* Checks the arguments for a launch on `device`, writes them to `values`, and counts the arrays
 * that are to be kept. */
cupact_status pack(const plan *layout, const cupact_arg *args, size_t count, int device,
                   unsigned char *values, size_t *kept_count);
