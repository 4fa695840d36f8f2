/* Failures: a status for the caller and a message for its thread. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "cupact.h"

#define ON_EXIT(function) __attribute__((cleanup(function), unused))
/* Kept out of the launch, into which all else is inlined. */
#define SLOW_PATH __attribute__((noinline, cold))

/* For ON_EXIT, on a pointer of any type. */
static inline void free_at(void *variable) {
    void *memory = NULL;
    memcpy(&memory, variable, sizeof memory);
    free(memory);
}

#define TRY(expression)                                                                            \
    do {                                                                                           \
        cupact_status tried = (expression);                                                        \
        if (__builtin_expect(tried != CUPACT_OK, 0))                                               \
            return tried;                                                                          \
    } while (0)

/* The same, and the message of a failure starts with what was being done. */
#define TRY_DOING(expression, ...)                                                                 \
    do {                                                                                           \
        cupact_status tried = (expression);                                                        \
        if (__builtin_expect(tried != CUPACT_OK, 0)) {                                             \
            error_prefix(__VA_ARGS__);                                                             \
            return tried;                                                                          \
        }                                                                                          \
    } while (0)

/* For undoing on a path that already has an error to give. */
#define IGNORE_ERROR(expression) ((void)(expression))

/* Sets this thread's message and gives the status. */
#define FAIL(status, ...) (error_set(__VA_ARGS__), (cupact_status)(status))
#define OUT_OF_HOST_MEMORY() FAIL(CUPACT_ERROR_NO_MEMORY, "out of host memory")
#define REQUIRE(pointer)                                                                           \
    TRY((pointer) ? CUPACT_OK : FAIL(CUPACT_ERROR_INVALID, "%s is NULL", #pointer))

SLOW_PATH __attribute__((format(printf, 1, 2))) void error_set(const char *format, ...);
/* Puts what was being done in front of the message. */
SLOW_PATH __attribute__((format(printf, 1, 2))) void error_prefix(const char *format, ...);
SLOW_PATH __attribute__((format(printf, 1, 2))) void error_append(const char *format, ...);
