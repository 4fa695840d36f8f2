/* The driver's calls on a GPU, as CUPTI's callback API reports them. */
#pragma once

#include <stdbool.h>

/* Has `hook` called as each driver call begins and returns, or ends the case as `skip`. */
void cupti_observe(void (*hook)(const char *name, bool returning));
