#pragma once

#include "cupact.h"

/* Finds the one symbol that has a C++ name, or fails with a list of candidates. The text of a
 * signature, which may be NULL, chooses among overloads. */
cupact_status name_search(const char *const *symbols, size_t count, const char *name,
                          const char *signature_text, const char **found);
