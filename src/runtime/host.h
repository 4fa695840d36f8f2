/* Leaving and entering the host language. */
#pragma once

#include <cuda.h>

#include "cupact.h"
#include "thread.h"

const cupact_host *host_current(void);

/* Starts zeroed. It remembers the host that it left, since that may be replaced meanwhile. */
typedef struct host_pause {
    const cupact_host *host;
    void *token;
} host_pause;
void host_unlock(host_pause *pause);
void host_relock(host_pause *pause);

typedef struct host_visit {
    const cupact_host *host;
    void *token;
    role previous_role;
    bool relaxed;
    CUstreamCaptureMode previous_mode;
} host_visit;
/* Brackets all user code. The caller holds no lock of the runtime's (HOST-3). If it gives false,
 * the code must not run, now or later. */
bool host_enter(host_visit *visit, role as);
void host_leave(host_visit *visit);
