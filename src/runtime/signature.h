/* Reads a kernel's parameter list. */
#pragma once

#include "source_type.h"

typedef struct declaration {
    source_type type;
    const token *first, *end;
} declaration;

/* It points into the source text. */
typedef struct signature {
    token *tokens;
    declaration *parameters;
    size_t count;
    size_t text_bytes; /* Enough for tokens_write() of every parameter. */
} signature;

/* `parsed` starts zeroed, and needs signature_free() also after a failure. */
cupact_status signature_parse(const char *source, signature *parsed);
void signature_free(signature *parsed);
