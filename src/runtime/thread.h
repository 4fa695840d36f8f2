/* What the runtime knows of the calling thread. */
#pragma once

#include <stdbool.h>

typedef enum role {
    ROLE_CALLER,
    ROLE_HOST_FUNCTION,
    ROLE_CALLBACK,
    ROLE_FINALIZER,
} role;

typedef struct thread_state {
    role role;
    bool is_worker;
    bool expects_driver_error;
    unsigned gate_depth;
    unsigned cleanup_depth;
    bool (*interrupt_check)(void);
    int driver_code;
    char message[1024];
} thread_state;

extern _Thread_local thread_state this_thread;
