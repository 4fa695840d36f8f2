/* What PTX text declares of its kernels' parameters. */
#pragma once

#include "source_type.h"

/* Reads the next kernel of text that the driver has accepted. `*at` becomes NULL after the last.
 * `types` has a letter for each parameter. The caller frees both, also after a failure. */
cupact_status ptx_next_kernel(const char **at, char **symbol, char **types);
/* Refuses a type that cannot be what such a letter stands for. */
cupact_status ptx_check_type(char letter, const source_type *written);
