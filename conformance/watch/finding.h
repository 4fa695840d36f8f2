/* What the watch tells its command. All is written at once, so that it survives a crash. */
#pragma once

#include <stdio.h>

#include "stack.h"

/* Formats a short text that lasts to the end of the enclosing block. */
#define TEXT(...) format_into((char[TEXT_SIZE]){}, __VA_ARGS__)
constexpr int TEXT_SIZE = 1024;
[[gnu::format(printf, 2, 3)]] const char *format_into(char *buffer, const char *format, ...);

typedef struct party {
    const char *role; /* "freed" */
    const stack *stack;
    const char *note; /* May be NULL. */
} party;

typedef struct breach {
    const char *check, *rule, *summary;
    party parties[3]; /* The first is the one to blame. */
} breach;

typedef struct finding finding;

/* Whether this process runs under the command. */
bool findings_open(void);
/* Counts a breach, and describes it the first time at each place. The caller holds the lock. */
finding *report(const breach *seen);
/* Takes back one report that has proved wrong. */
void retract(finding *reported);
/* Something that bears on what could be checked. */
void record_fact(const char *name, const char *value);
void count_call(void);

/* Writes one character, or a whole quoted string, as JSON. */
void json_character(FILE *out, unsigned character);
void json_string(FILE *out, const char *text);
