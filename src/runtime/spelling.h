#pragma once

#include <stddef.h>

#define LONGEST_SPELLING 64

/* How many insertions, deletions, changes and swaps turn one name into the other. It looks at
 * their first LONGEST_SPELLING characters. */
size_t spelling_distance(const char *a, size_t a_length, const char *b, size_t b_length);
