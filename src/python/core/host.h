#pragma once

#include "core/base.h"

bool py_host_install(void);
extern PyMethodDef py_host_functions[];
