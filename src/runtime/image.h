#pragma once

#include "cupact.h"

/* Refuses an image that is cut short or damaged. It gives an aligned, terminated copy, which the
 * caller frees in any case. */
cupact_status image_copy(const void *image, size_t bytes, char **copy);
bool image_is_text(const char *copy);
/* The PTX after the next `.entry` that is in no comment or string, or NULL. */
const char *image_next_entry(const char *at);
/* The caller frees `contents`. */
cupact_status image_read_file(const char *path, char **contents, size_t *bytes);
