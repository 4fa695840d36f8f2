/* The one way into the cases: from the runner's executable, or from a host language's bridge. */
#pragma once

#include "cupact_adapter.h"

/* Does what the runner's environment asks, and ends the process. Call it on the main thread, which
 * then serves the host. A case may run the process's command line again.
 *
 *   CUPACT_RECORDS             The descriptor of a file that takes the records. Default: stderr.
 *   CUPACT_CASE                A case's number; or `describe`; or `list`, which needs no adapter.
 *   CUPACT_SEED                For random_below().
 *   CUPACT_COMPUTE_CAPABILITY  Device 0's, as in "9.0", so that no case has to ask the driver.
 *   CUPACT_COMPUTE_SANITIZER   Set if that tool runs the process: see delay.c, and the observer.
 */
[[gnu::visibility("default"), noreturn]] void conform_main(const conform_adapter *implementation);

/* Ends the process, telling the runner in one line why nothing can be judged. */
[[gnu::visibility("default"), gnu::format(printf, 1, 2), noreturn]] void
conform_cannot_run(const char *why, ...);
