#pragma once

#include "core/base.h"

extern PyTypeObject py_stream_type, py_event_type;
