#pragma once

#include "frameworks/loaded.h"

constexpr int FRAMEWORKS_WITH_STREAMS = 2;
/* Those with streams come first. NULL ends it. */
extern py_framework *const py_frameworks[];
/* Spares each launch its searches of sys.modules, where Python allows that. */
void py_frameworks_watch(void);
/* NULL if the value is no framework's array. */
py_framework *py_framework_of(PyObject *value);
/* A list of the helpers of the frameworks in use. */
PyObject *py_framework_helpers(void);
/* Calls a method of each such helper, and gives the first answer that is not None, or None. */
PyObject *py_frameworks_ask(const char *method, const char *format, ...);
