#pragma once

#include "plan.h"

/* Room that `values` needs past the plan's `bytes`, so that a small value can be stored whole. */
#define PACK_SLACK sizeof(uint64_t)

/* Checks the arguments for a launch on `device`, and writes them to `values`. */
cupact_status pack(const plan *layout, const cupact_arg *args, size_t count, int device,
                   unsigned char *values, bool *has_arrays);
