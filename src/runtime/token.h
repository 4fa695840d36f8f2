/* The words and marks of a signature. */
#pragma once

#include <string.h>

#include "cupact.h"

typedef struct token {
    const char *text;
    uint32_t length; /* 0 for the token that ends the list. */
    bool is_word;
} token;

/* The caller frees `tokens`, also after a failure. */
cupact_status tokenize(const char *source, token **tokens);
/* The token after the bracket that closes `open`, or the end of the list. */
const token *token_after_group(const token *open);
/* Writes the tokens with plain spacing, in at most twice their length, and gives the end. */
char *tokens_write(char *out, const token *first, const token *end);

static inline bool token_is(const token *item, const char *text) {
    return item->length == strlen(text) && memcmp(item->text, text, item->length) == 0;
}
/* `words` is a list such as "const volatile". */
bool token_is_any(const token *item, const char *words);
