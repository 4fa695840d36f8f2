/* The one way to the driver. A door releases the host lock, binds a context and relaxes the
 * capture mode; the end of its scope restores all three. Doors may nest. */
#pragma once

#include "device.h"
#include "host.h"

typedef struct door {
    host_pause pause;
    bool pushed;
    bool relaxed;
    CUstreamCaptureMode previous_mode;
} door;

cupact_status door_open(door *entry);
/* At most once for each door. */
cupact_status door_bind(door *entry, const device *gpu);
/* Needed for all but enqueueing and queries of a capture. */
cupact_status door_relax(door *entry);
void door_close(door *entry);

// NOLINTBEGIN(bugprone-macro-parentheses): `entry` is declared here
#define OPEN(entry)                                                                                \
    ON_EXIT(door_close) door entry = {0};                                                          \
    TRY(door_open(&entry))
#define OPEN_RELAXED(entry)                                                                        \
    OPEN(entry);                                                                                   \
    TRY(door_relax(&entry))
#define OPEN_ON(entry, gpu)                                                                        \
    OPEN_RELAXED(entry);                                                                           \
    TRY(door_bind(&entry, gpu))
/* The same for a device's number. It declares `gpu` too. */
#define OPEN_ON_INDEX(entry, index, gpu)                                                           \
    OPEN_RELAXED(entry);                                                                           \
    device *gpu = NULL;                                                                            \
    TRY(device_get(index, &gpu));                                                                  \
    TRY(door_bind(&entry, gpu))
// NOLINTEND(bugprone-macro-parentheses)
