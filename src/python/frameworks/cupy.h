#pragma once

#include "frameworks/loaded.h"

extern py_framework py_cupy;
