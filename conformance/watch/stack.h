/* Stacks of native and Python frames. Each is stored once and lasts, so a check keeps only a
 * pointer. NULL is an empty stack. The caller holds the watch's lock. */
#pragma once

#include <stdint.h>
#include <stdio.h>

typedef struct stack stack;

void stack_start(void);
/* The calling thread's, from the return address `caller` outwards. */
const stack *stack_here(const void *caller);
/* The same, but unwound only the first time that these Python lines lead to this caller. */
const stack *stack_usual(const void *caller);
/* One native frame, if `caller` is not NULL, and the Python frames of a thread that stands still.
 */
const stack *stack_brief(const void *caller, const void *python_thread);
/* Equal for stacks that differ only in their outer Python frames. */
uintptr_t stack_place(const stack *frames);
void stack_write(FILE *out, const stack *frames);
