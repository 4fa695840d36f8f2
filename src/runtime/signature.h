/* Reads a kernel's parameter list. */
#pragma once

#include "source_type.h"

typedef struct declaration {
    source_type type;
    const token *first, *end;
} declaration;

/* It points into the source text. */
typedef struct signature {
    char *demangled; /* The source text, where that is ours. */
    token *tokens;
    const token *name, *end; /* The function's name, with its scopes and template arguments. */
    const token *word;       /* That name without them. */
    const token *open;       /* The bracket before the parameters, or NULL. */
    declaration *parameters;
    size_t count;
    size_t text_bytes; /* Enough for tokens_write() of every parameter. */
} signature;

/* For both, `parsed` starts zeroed, and needs signature_free() also after a failure. */

/* Reads a parameter list, or the declaration of the function `wanted` among any others. */
cupact_status signature_parse(const char *source, const token *wanted, signature *parsed);
/* Reads a C++ name, with or without parameters. It takes any type, as a demangler writes them. */
cupact_status signature_parse_name(const char *source, signature *parsed);
void signature_free(signature *parsed);
/* Reads a known type and gives the token after it, or else NULL. */
const token *signature_read_type(const token *at, source_type *type);
