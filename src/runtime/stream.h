#pragma once

#include "door.h"
#include "lane.h"

struct cupact_stream {
    object base;
    CUstream handle;
    device *gpu;
    bool is_ours;
    unsigned long long id; /* 0 if adopted. */
    int priority;
    atomic_bool is_preserved;
    lane lane;
};

/* Replaces NULL with the legacy stream of the current device. It needs an open door. */
cupact_status stream_resolve(cupact_stream **stream);
/* It needs a bound door. A capture that is already broken is an error. */
cupact_status stream_is_capturing(const cupact_stream *stream, bool *capturing);
/* For calls that would break a capture; `what` completes "a capturing stream cannot". */
cupact_status stream_refuse_capture(const cupact_stream *stream, const char *what);

/* Opens a door bound to the stream's device, and uses the stream, until the end of the scope. */
#define OPEN_FOR(entry, stream)                                                                    \
    OPEN(entry);                                                                                   \
    TRY(stream_resolve(&(stream)));                                                                \
    USE(stream);                                                                                   \
    TRY(door_bind(&(entry), (stream)->gpu))
