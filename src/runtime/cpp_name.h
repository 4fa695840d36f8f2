/* The names of C++ kernels, mangled and as people write them. */
#pragma once

#include "signature.h"

/* The caller frees it. NULL if the symbol is not mangled, or, with a status of -1, out of memory.
 */
char *cpp_name_demangle(const char *symbol, int *status);

/* For both, `parsed` needs signature_free(), and its name is NULL where the text has none. */

/* The name and parameters in a mangled symbol. Any other symbol gives only a name. */
cupact_status cpp_name_of_symbol(const char *symbol, signature *parsed);
cupact_status cpp_name_of_text(const char *text, signature *parsed);
/* Text that is equal for two spellings of one name, such as f<unsigned, 4> and f<uint32_t, 4u>.
 * The caller frees it. */
cupact_status cpp_name_key(const signature *parsed, char **key);
