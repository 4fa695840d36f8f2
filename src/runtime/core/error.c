/* LAUNCH-6: a message belongs to the thread that caused it. */
#include "core.h"

#include <stdarg.h>

thread_local thread_state this_thread;

#define WRITE_MESSAGE_AT(start, format)                                                            \
    va_list values;                                                                                \
    va_start(values, format);                                                                      \
    (void)vsnprintf(this_thread.message + (start), sizeof this_thread.message - (start), format,   \
                    values);                                                                       \
    va_end(values)

void error_set(const char *format, ...) {
    WRITE_MESSAGE_AT(0, format);
    this_thread.driver_code = 0;
}

void error_append(const char *format, ...) {
    size_t length = strlen(this_thread.message);
    WRITE_MESSAGE_AT(length, format);
}

void error_prefix(const char *format, ...) {
    char cause[sizeof this_thread.message];
    memcpy(cause, this_thread.message, sizeof cause);
    WRITE_MESSAGE_AT(0, format);
    error_append(": %s", cause);
}

const char *cupact_error_message(void) {
    return this_thread.message;
}

int cupact_error_driver_code(void) {
    return this_thread.driver_code;
}
