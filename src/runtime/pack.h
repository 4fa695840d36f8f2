#pragma once

#include "plan.h"

/* Checks the arguments for a launch on `device`, and writes the plan's `bytes` to `values`. */
cupact_status pack(const plan *layout, const cupact_arg *args, size_t count, int device,
                   unsigned char *values);
