#pragma once

#include "version.h"

/* Issues work on a capturing stream, behind a door bound to its device. */
cupact_status capture_add(cupact_stream *stream, version *work);
/* Ends a graph's capture, if it is open and this thread may enter the driver. */
void capture_abandon(void *graph);
bool capture_is_open_on(const device *gpu);
