#pragma once

#include <stddef.h>

/* How many insertions, deletions, changes and swaps turn one name into the other. It looks at
 * their first 64 characters. */
size_t spelling_distance(const char *a, size_t a_length, const char *b, size_t b_length);
