/* Reads kernels' parameter layouts and variables from PTX. */
#pragma once

#include "objects.h"

/* Of cubins and fatbins, it takes only the suite's own. */
Image read_image(const void *code);
