/* Calls each operation that an adapter has, for the rules that bind every call. */
#pragma once

#include "case.h"

/* Every tour makes a stream, launches on it and waits for it. */
enum {
    TOUR_CODE = 1 << 0,
    TOUR_MEMORY = 1 << 1,
    TOUR_CALLBACKS = 1 << 2,
    TOUR_GRAPHS = 1 << 3,
    TOUR_CAPTURE = 1 << 4,
    TOUR_FAILURES = 1 << 5,
    TOUR_DROPS = 1 << 6,
    TOUR_DEVICE_WAITS = 1 << 7,
    TOUR_EVERYTHING = (1 << 8) - 1,
};

/* Calls `after`, unless NULL, as each operation returns. An optional operation that fails breaks
 * some other rule, so it is only noted. Only the first tour of a process makes driver calls of its
 * own, to set up fixtures. */
void tour(unsigned parts, void (*after)(const char *operation));

/* A block that no device can run, though each of its sizes is allowed. */
#define IMPOSSIBLE_BLOCK ((conform_config){.grid = {1, 1, 1}, .block = {1024, 2, 1}})
