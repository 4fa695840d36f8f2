/* Giving up the GIL and taking it back, in turns. */
#pragma once

#include "core/base.h"

#ifdef Py_GIL_DISABLED
#define turn_detach PyEval_SaveThread
#define turn_attach PyEval_RestoreThread
#else
PyThreadState *turn_detach(void);
void turn_attach(PyThreadState *state);
#endif
