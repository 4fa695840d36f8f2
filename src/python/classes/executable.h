#pragma once

#include "core/base.h"

extern PyTypeObject py_executable_type;
