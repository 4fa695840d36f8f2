#pragma once

#include "core/base.h"

/* Set once any graph may use memory that a framework works on. */
extern atomic_bool py_graphs_share_memory;
/* Notes that a framework may work on the buffer's memory. */
void py_share_buffer(cupact_buffer *buffer);
