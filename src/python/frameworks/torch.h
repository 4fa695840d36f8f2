#pragma once

#include "frameworks/loaded.h"

extern py_framework py_torch;
extern PyTypeObject py_storage_note_type;
