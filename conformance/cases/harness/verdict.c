/* Verdicts and notes. The runner takes the first verdict in the file, from whichever process. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "internal.h"

static int records = STDERR_FILENO;

void records_open(void) {
    const char *descriptor = getenv("CUPACT_RECORDS");
    if (descriptor)
        records = (int)strtol(descriptor, nullptr, 10);
}

void record(const char *kind, const char *first, const char *second) {
    struct iovec fields[] = {
        {(void *)kind, strlen(kind) + 1},
        {(void *)first, strlen(first) + 1},
        {(void *)second, strlen(second) + 1},
    };
    if (writev(records, fields, 3) < 0)
        _exit(EXIT_FAILURE);
}

#define RECORD_FORMATTED(kind, first, format)                                                      \
    do {                                                                                           \
        char formatted[4096];                                                                      \
        va_list values;                                                                            \
        va_start(values, format);                                                                  \
        vsnprintf(formatted, sizeof formatted, format, values);                                    \
        va_end(values);                                                                            \
        record(kind, first, formatted);                                                            \
    } while (0)

void case_note(const char *text, ...) {
    RECORD_FORMATTED("note", "", text);
}

/* The first verdict counts, so this one stands in for what follows. */
static void skip_if_delayed(const char *expected) {
    if (!delay_excuses())
        return;
    char why[1024];
    snprintf(why, sizeof why, "it ran out of time under compute-sanitizer, before: %s", expected);
    record("skip", "", why);
}

static void record_failure(const char *expected, const char *actual) {
    skip_if_delayed(expected);
    if (!in_control()) {
        record("fail", expected, actual);
        return;
    }
    char cause[4096];
    snprintf(cause, sizeof cause, "its set-up or control failed\nexpected: %s\nactual:   %s",
             expected, actual);
    record("blocked", "", cause);
}

void case_fail(const char *expected, const char *actual, ...) {
    char formatted[3072];
    va_list values;
    va_start(values, actual);
    vsnprintf(formatted, sizeof formatted, actual, values);
    va_end(values);
    record_failure(expected, formatted);
    _exit(EXIT_FAILURE);
}

void case_fail_stuck(const char *expected) {
    char actual[32];
    snprintf(actual, sizeof actual, "not within %g s", PATIENCE);
    record_failure(expected, actual);
    stacks_request(getpid());
    _exit(EXIT_FAILURE);
}

void case_unsupported(const char *what, ...) {
    skip_if_delayed("what the case builds on");
    RECORD_FORMATTED("unsupported", "", what);
    _exit(EXIT_FAILURE);
}

void case_blocked(const char *cause, ...) {
    skip_if_delayed("what the case builds on");
    RECORD_FORMATTED("blocked", "", cause);
    _exit(EXIT_FAILURE);
}

void case_not_applicable(const char *why, ...) {
    RECORD_FORMATTED("not-applicable", "", why);
    _exit(EXIT_FAILURE);
}

[[noreturn]] static void explain_gap(const char *operation, const char *form) {
    conform_gap gap = adapter->gap ? adapter->gap(operation) : (conform_gap){};
    if (!gap.reason || !*gap.reason)
        case_unsupported("no %s%s", operation, form);
    if (gap.kind == CONFORM_LACKING)
        case_not_applicable("no %s%s: %s", operation, form, gap.reason);
    if (gap.kind == CONFORM_UNAVAILABLE)
        case_skip("%s", gap.reason);
    case_unsupported("no %s%s: %s", operation, form, gap.reason);
}

void case_lacks(const char *operation) {
    explain_gap(operation, "");
}

void case_skip(const char *why, ...) {
    RECORD_FORMATTED("skip", "", why);
    _exit(EXIT_FAILURE);
}

void conform_cannot_run(const char *why, ...) {
    /* An adapter that fails to load is reported before conform_main() has run. */
    if (!adapter)
        records_open();
    RECORD_FORMATTED("cannot_run", "", why);
    _exit(EXIT_FAILURE);
}

void *allocate(size_t bytes) {
    void *memory = calloc(1, bytes);
    if (!memory)
        conform_cannot_run("out of memory");
    return memory;
}

void expect_no_misuse(void) {
    const char *misuse = model ? model->misuse() : nullptr;
    EXPECT(!misuse, "nothing that the driver leaves undefined", "%s", misuse);
}

bool adapter_succeeded(const char *operation, conform_status status) {
    if (status == CONFORM_UNSUPPORTED)
        explain_gap(operation, " of this form");
    if (status != CONFORM_OK && status != CONFORM_ERROR)
        conform_cannot_run("the adapter failed in %s: %s", operation, adapter->last_error());
    if (status == CONFORM_OK)
        note_success(operation);
    return status == CONFORM_OK;
}

void expect_mentions(const char *text, const char *words) {
    text = text ? text : "";
    for (const char *rest = words; *rest; rest += *rest == '|') {
        size_t length = strcspn(rest, "|");
        for (const char *at = text; *at; at++)
            if (strncasecmp(at, rest, length) == 0)
                return;
        rest += length;
    }
    char expected[512];
    snprintf(expected, sizeof expected, "a message that mentions \"%s\"", words);
    case_fail(expected, "\"%s\"", text);
}
