/* What the watch knows of the process's Python, if it has one. Nothing here takes the GIL. */
#pragma once

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>

typedef struct python_frame {
    const char *code;
    intptr_t instruction; /* In bytes from the first. */
    uintptr_t key;
} python_frame;

void python_start(void);
/* Without a GIL: whether this thread is attached. */
bool python_holds_gil(void);
/* Python has run its last atexit function, on another thread. */
bool python_is_closing(void);
/* Python will no longer let this thread in. */
bool python_has_closed(void);
void python_note_closing(void);

/* This thread's state, or NULL if it has none that can be read. */
const void *python_thread(void);
/* Another's. The GIL's holder must stand still meanwhile, since it could free that state. */
const void *python_thread_of(pthread_t thread);
size_t python_frames(const void *thread, python_frame *frames, size_t most);
void python_write_frame(FILE *out, const void *frame);
