/* The thread that runs completion callbacks and listeners, one at a time. The driver's threads only
 * hand them over, so they never need the host lock (HOST-6). */
#pragma once

#include "sync.h"

/* Refused once shutdown has begun. */
cupact_status callback_thread_start(void);
/* Safe on any thread. */
void callback_thread_post(job *item);
