/* Libraries, modules, kernels and functions. */
#pragma once

#include "objects.h"

/* The function that a CUfunction or a CUkernel means in a context. Its first use loads it: a
 * library's first load waits for the device, and a later one makes all new work wait instead.
 * `keep` holds the function meanwhile and afterwards. */
Function &loaded_function(const void *handle, Context &context, Ref<Library> &keep);
