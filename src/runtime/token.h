/* The words and marks of C++ and PTX. */
#pragma once

#include <string.h>

#include "cupact.h"

#define MAX_COMPARED_LENGTH 64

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
/* The next of `marks` outside the brackets that `groups` open, or the end of the list. */
const token *token_find(const token *at, const char *marks, const char *groups);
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
