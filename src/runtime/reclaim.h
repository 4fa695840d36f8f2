/* The calls that wait for a whole device, and so may unload code. */
#pragma once

#include "sync.h"

/* A `hand_off` for libraries: cuLibraryUnload stalls every thread's launches (CLEAN-7), and work in
 * flight may still run the code (LAUNCH-5). */
void reclaim_later(job *disposal);
/* Runs `attempt`, and again after freeing what can be freed if it ran out of memory. */
cupact_status reclaim_until(cupact_status (*attempt)(void *data), void *data);
