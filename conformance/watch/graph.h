/* GRAPH-1 and GRAPH-2: a replay uses freed memory or unloaded code. */
#pragma once

#include "capture.h"
#include "work.h"

void graph_start(void);
/* Both ignore NULL. */
void graph_created(CUgraph handle);
void graph_forget(CUgraph handle);
void graph_note_captured(capture_point point, const work *done, watched *call);
/* The handle of the node's graph, or 0 if that is not known. */
uintptr_t graph_of_node(uintptr_t node);
