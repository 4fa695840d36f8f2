/* The memory and the code that a launch, a copy, a fill or a node uses. */
#pragma once

#include "blocks.h"
#include "code.h"

constexpr int MOST_OPERANDS = 64;

typedef struct operand {
    block *pooled, *allocated; /* The pool's block and the driver's. One may be NULL. */
    int argument;              /* Counted from 1. */
    bool inferred;             /* It lies inside a struct: see work.c. */
} operand;

typedef struct work {
    const char *what; /* The kernel or the call. */
    code *code;
    size_t count;
    operand *operands; /* Room for MOST_OPERANDS while it is being read. */
} work;

/* An end is 0 if it is a CUDA array, or unknown. */
typedef struct copy_ends {
    uintptr_t destination, source;
    size_t bytes;
} copy_ends;

#define OPERAND_TEXT(what, argument) TEXT("%.800s, argument %d", what, argument)

void work_start(void);
copy_ends work_ends_of_copy(const watched *call);
/* Reads what a successful call has put in a node. It may let go of the lock. */
void work_of_node(const watched *call, work *found);
/* Tells LAUNCH-5 of work that is enqueued. */
void work_note_enqueued(const work *done, stream_use use, watched *call);
