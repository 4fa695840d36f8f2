#pragma once

#include "version.h"

/* Issues work on a capturing stream, behind a door bound to its device. */
cupact_status capture_add(cupact_stream *stream, version *work);
bool capture_is_open_on(const device *gpu);
