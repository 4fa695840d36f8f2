/* Failures that have no caller. These run user code, so hold no lock of the runtime's. */
#pragma once

#include "cupact.h"

/* Sends this thread's message to the error hook. */
void report(cupact_status status);
/* Each does nothing for a success. */
void report_cleanup(cupact_status status, const char *what);
void report_callback(int result, const char *what);
