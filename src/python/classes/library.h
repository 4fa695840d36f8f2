#pragma once

#include "core/base.h"

extern PyTypeObject py_library_type, py_kernel_type, *py_parameter_type;
extern PyStructSequence_Desc py_parameter_fields;
