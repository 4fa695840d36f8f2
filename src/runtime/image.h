#pragma once

#include "cupact.h"

/* The driver takes no length and trusts a binary's tables, so this refuses an image that is cut
 * short or damaged. It gives an aligned, terminated copy, which the caller frees in any case. */
cupact_status image_copy(const void *image, size_t bytes, char **copy);
bool image_is_text(const char *copy);
/* The caller frees `contents`. */
cupact_status image_read_file(const char *path, char **contents, size_t *bytes);
