/* Reads a kernel's name and parameters, from a signature or from a mangled name. */
#pragma once

#include "source_type.h"

typedef struct declaration {
    source_type type;
    const token *first, *end;
} declaration;

/* It points into its text. It starts zeroed, and needs signature_free() also after a failure. */
typedef struct signature {
    char *demangled; /* The text, if that came from a mangled name. */
    token *tokens;
    const token *end;
    const token *name, *name_end; /* With its scopes and template arguments, or NULL. */
    token word;                   /* The name without them. */
    const token *list;            /* The bracket before the parameters, or NULL. */
    declaration *parameters;
    size_t count;
    size_t text_bytes; /* Enough for tokens_write() of every parameter. */
} signature;

/* Reads a parameter list, or the declaration of the function `wanted` among any others. */
cupact_status signature_parse(const char *text, const token *wanted, signature *parsed);
/* Reads a symbol or a C++ name, with or without parameters. It takes any type, as a demangler
 * writes them, and fails only for lack of memory: other text gives no name but a `word`. */
cupact_status signature_parse_name(const char *text, signature *parsed);
void signature_free(signature *parsed);
/* Reads a known type and gives the token after it, or else NULL. */
const token *signature_read_type(const token *at, source_type *type);
/* The caller frees it. NULL if the symbol is not mangled, or out of memory with a status of -1. */
char *demangle(const char *symbol, int *status);
