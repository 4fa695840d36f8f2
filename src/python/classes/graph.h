#pragma once

#include "core/base.h"

extern PyTypeObject py_graph_type;
