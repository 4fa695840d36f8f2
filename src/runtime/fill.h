/* Fills with a value of any type. The driver has patterns of up to 4 bytes; a kernel does more. */
#pragma once

#include "cupact.h"

/* What the kernel's work points to. */
typedef struct wide_fill {
    cupact_array words;
    cupact_config config;
    cupact_arg args[4];
} wide_fill;

/* If `work` is a fill with its value in `args`, turns it into a plain fill or a launch. A node
 * cannot change its kind, so `as_kernel` makes a launch of any pattern of over 4 bytes. */
cupact_status fill_resolve(cupact_work *work, bool as_kernel, wide_fill *storage);
