/* From the text of a signature to the bytes that a launch gives the driver. */
#pragma once

#include "memory/memory.h"

/* ---- token.c: the words and punctuation of C++ and PTX ---- */

constexpr int MAX_COMPARED_LENGTH = 64;

typedef struct token {
    const char *text;
    uint32_t length; /* 0 for the token that ends the list. */
    bool is_word;
} token;

static inline bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The whole text as one token. */
static inline token token_of(const char *text) {
    return (token){text, (uint32_t)strlen(text), true};
}
/* The first token of the text, past blanks and comments. */
token token_read(const char *at);
static inline token token_after(token item) {
    return token_read(item.text + item.length);
}
/* The caller frees `tokens`, also after a failure. */
cupact_status tokenize(const char *source, token **tokens);
/* The token after the bracket that closes `open`, or the end of the list. */
const token *token_after_group(const token *open);
/* The next of `stops` outside the brackets that `groups` open, or the end of the list. */
const token *token_find(const token *at, const char *stops, const char *groups);
/* Writes the tokens with plain spacing, in at most twice their length, and gives the end. */
char *tokens_write(char *out, const token *first, const token *end);

static inline bool token_is(const token *item, const char *text) {
    return item->length == strlen(text) && memcmp(item->text, text, item->length) == 0;
}
static inline bool tokens_equal(const token *a, const token *b) {
    return a->length == b->length && memcmp(a->text, b->text, a->length) == 0;
}
/* `words` is a list such as "const volatile". */
bool token_is_any(const token *item, const char *words);
/* How many insertions, deletions, changes and swaps turn one into the other. It looks at their
 * first MAX_COMPARED_LENGTH characters. */
int token_distance(token a, token b);

/* ---- source_type.c: types as CUDA source spells them ---- */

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

/* ---- signature.c: reads a kernel's name and parameters, from text or from a mangled name ---- */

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

/* ---- number.c: converts a number to a parameter's type, or refuses it ---- */

/* These give CUPACT_ERROR_TYPE or CUPACT_ERROR_RANGE, and leave the message to the caller. */
cupact_status number_convert(const cupact_arg *arg, cupact_type type, unsigned char *out);
/* The plain number that a CUPACT_ARG_SCALAR holds; the argument itself if there is none. */
cupact_arg number_untyped(const cupact_arg *arg);
/* False if `type` is no integer type. */
bool number_range(cupact_type type, int64_t *least, uint64_t *most);

/* ---- layout.c: how a kernel's arguments are checked and laid out ---- */

typedef enum slot_form {
    SLOT_UNDECLARED,
    SLOT_NUMBER,
    SLOT_VECTOR,
    SLOT_STRUCT,
    SLOT_POINTER
} slot_form;

typedef struct slot {
    uint16_t offset, bytes;
    uint8_t form;
    uint8_t element; /* Of the number, of a lane, or of what is pointed to. */
    uint8_t lanes;
    uint8_t alignment; /* Of what is pointed to. */
    bool writes;
    uint32_t element_types; /* A bit for each that an array may have. */
    int64_t least, most;    /* The integers that go in as they are; none if `least` is greater. */
} slot;

/* It never changes once it is made. */
typedef struct kernel_layout {
    const char *kernel_name;
    size_t count;
    size_t bytes;
    slot *slots;
    cupact_parameter parameters[];
} kernel_layout;

typedef struct layout_source {
    CUkernel kernel; /* Or else a function. */
    CUfunction function;
    const char *signature; /* May be NULL. */
    const char *ptx;       /* The text after the kernel's name in its `.entry`, or NULL. */
} layout_source;

/* It needs a bound scope. The caller frees the layout, one block, also after a failure. */
cupact_status layout_create(const layout_source *source, kernel_layout **created);
/* Over-aligned values lie differently on different kinds of GPU, so each device is checked. */
cupact_status layout_check(const kernel_layout *made, CUfunction function);

/* ---- pack.c: checks and places the arguments of one launch ---- */

/* Checks the arguments for a launch on `device`, writes them to `values`, and counts the arrays
 * that are to be kept. It may write 8 bytes past the last value. */
cupact_status pack(const kernel_layout *layout, const cupact_arg *args, size_t count, int device,
                   unsigned char *values, size_t *kept_count);
