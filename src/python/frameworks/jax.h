#pragma once

#include "frameworks/loaded.h"

extern py_framework py_jax;

/* Whether the Python code that is running is JAX's. */
bool py_jax_is_calling(void);
