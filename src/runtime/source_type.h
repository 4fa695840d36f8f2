/* Types as CUDA source spells them. */
#pragma once

#include "token.h"

typedef struct source_type {
    /* CUPACT_UNTYPED for void, CUPACT_OPAQUE for a struct. */
    cupact_type element;
    unsigned lanes;     /* 0 unless it is a vector. */
    unsigned bytes;     /* 0 for void and for a struct of unknown size. */
    unsigned alignment; /* At least. */
    bool plain_char;
    bool undeclared; /* An unknown name, with no `struct` before it. */
    unsigned pointers;
    bool is_const;
    bool points_to_const;
    const token *name; /* The last word of a name that is not known, or NULL. */
} source_type;

typedef enum agreement {
    TYPES_CONFLICT,
    TYPES_COMPATIBLE,
    TYPES_SAME
} agreement;

source_type source_type_scalar(cupact_type element);
/* Finds a one-word type of C or CUDA. */
bool source_type_find(const token *name, source_type *found);
/* Whether an unknown name looks like a slip for one of those. */
bool source_type_is_near(const token *name);
/* Whether a signature may say `written` for a parameter that was compiled as `actual`. */
agreement source_type_compare(source_type written, source_type actual);
