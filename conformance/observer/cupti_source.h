/* The driver's calls on a GPU, as CUPTI's callback API reports them. */
#pragma once

#include <stdbool.h>

/* Has `hook` called as each driver call begins and returns. Gives NULL, or why it cannot. */
const char *cupti_observe(void (*hook)(const char *name, bool returning));
