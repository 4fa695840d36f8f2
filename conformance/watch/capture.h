/* The captures that are open, and CLEAN-6 and LAUNCH-8: one of them was broken. */
#pragma once

#include "watch.h"

typedef struct capture_point {
    CUgraph graph;
    CUgraphNode node; /* The stream's last, or NULL if that is not one node. */
} capture_point;

void capture_start(void);
bool any_capture_is_open(void);
/* Whether the stream is capturing, and where. It lets go of the lock to ask the driver. */
bool capture_point_of(CUstream stream, capture_point *point);
/* After a call that failed. */
void capture_check_failure(watched *call);
