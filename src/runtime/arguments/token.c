/* Splits C++ and PTX into tokens, as far as signatures and kernel names need. */
#include "arguments.h"

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$"

/* The length of what stands here and means nothing. */
static size_t blank_length(const char *at) {
    /* A no-break space, a byte order mark, and what tools call a namespace with no name. */
    static const char *const ignored[] = {
        "\xC2\xA0", "\xEF\xBB\xBF", "(anonymous namespace)::", "{anonymous}::", "<unnamed>::"};
    for (size_t i = 0; i < COUNT(ignored); i++)
        if (*at == *ignored[i] && starts_with(at, ignored[i]))
            return strlen(ignored[i]);
    if (starts_with(at, "//"))
        return strcspn(at, "\r\n");
    const char *comment_end = starts_with(at, "/*") ? strstr(at + 2, "*/") : nullptr;
    return comment_end ? (size_t)(comment_end + 2 - at) : strspn(at, " \t\r\n\f\v\\");
}

token token_read(const char *at) {
    for (size_t blank; (blank = blank_length(at));)
        at += blank;
    uint32_t word = (uint32_t)strspn(at, WORD_CHARACTERS);
    return (token){at, word || !*at ? word : 1U + starts_with(at, "::"), word > 0};
}

cupact_status tokenize(const char *source, token **tokens) {
    size_t length = strnlen(source, CUPACT_MAX_SIGNATURE_BYTES + 1);
    if (length > CUPACT_MAX_SIGNATURE_BYTES)
        return FAIL(CUPACT_ERROR_INVALID, "it is longer than %d bytes", CUPACT_MAX_SIGNATURE_BYTES);
    token *next = *tokens = malloc((length + 1) * sizeof *next);
    if (!next)
        return OUT_OF_HOST_MEMORY();
    for (*next = token_read(source); next->length; next++) {
        unsigned char first = next->text[0];
        if (first < ' ' || first > '~')
            return FAIL(CUPACT_ERROR_INVALID, "byte %td (0x%02X) is not plain ASCII text",
                        next->text - source + 1, first);
        if (starts_with(next->text, "/*"))
            return FAIL(CUPACT_ERROR_INVALID, "a comment is not closed");
        next[1] = token_after(*next);
    }
    return CUPACT_OK;
}

bool token_is_any(const token *item, const char *words) {
    size_t length = item->length;
    for (const char *at = words; length && (at = strchr(at, item->text[0])); at++)
        if ((at == words || at[-1] == ' ') && strncmp(at, item->text, length) == 0 &&
            (at[length] == ' ' || !at[length]))
            return true;
    return false;
}

int token_distance(token a, token b) {
    int cost[MAX_COMPARED_LENGTH + 1][MAX_COMPARED_LENGTH + 1];
    int rows = (int)MIN(a.length, MAX_COMPARED_LENGTH);
    int columns = (int)MIN(b.length, MAX_COMPARED_LENGTH);
    for (int i = 0; i <= rows; i++) {
        for (int j = 0; j <= columns; j++) {
            int best = i && j ? MIN(cost[i - 1][j], cost[i][j - 1]) + 1 : i + j;
            if (i && j)
                best = MIN(best, cost[i - 1][j - 1] + (a.text[i - 1] != b.text[j - 1]));
            if (i > 1 && j > 1 && a.text[i - 1] == b.text[j - 2] && a.text[i - 2] == b.text[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

const token *token_after_group(const token *open) {
    assert(token_is_any(open, "( [ { <"));
    const char *pair = strchr("()[]{}<>", open->text[0]);
    size_t depth = 0;
    ptrdiff_t parentheses = 0;
    do {
        /* In an expression, as in A<(3 > 2)>, angles compare. */
        if (pair[0] == '<')
            parentheses += token_is(open, "(") - token_is(open, ")");
        depth += !parentheses && open->text[0] == pair[0];
        depth -= !parentheses && open->text[0] == pair[1];
        open++;
    } while (depth > 0 && open->length);
    return open;
}

const token *token_find(const token *at, const char *stops, const char *groups) {
    while (at->length && !token_is_any(at, stops))
        at = token_is_any(at, groups) ? token_after_group(at) : at + 1;
    return at;
}

char *tokens_write(char *out, const token *first, const token *end) {
    for (const token *item = first; item < end; item++) {
        if (item > first && item->is_word &&
            (item[-1].is_word || token_is_any(item - 1, "* , > )")))
            *out++ = ' ';
        out = mempcpy(out, item->text, item->length);
    }
    *out = '\0';
    return out + 1;
}
