/* Log callbacks and device notifications. */
#pragma once

#include <string>

/* Runs the log callbacks on this thread. The caller holds the driver's lock. */
void log_error(const std::string &message);
void notify_over_budget(int device, size_t bytes);
