#pragma once

#include "cupact.h"

/* The driver takes no length, so this refuses an image that is cut short and gives an aligned,
 * terminated copy. The caller frees it. */
cupact_status image_copy(const void *image, size_t bytes, char **copy);
/* The caller frees `contents`. */
cupact_status image_read_file(const char *path, char **contents, size_t *bytes);
