#include "token.h"

#include "error.h"

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static const char *skip_blanks(const char *at) {
    for (;;) {
        at += strspn(at, " \t\r\n\f\v\\");
        if (strncmp(at, "//", 2) == 0)
            at += strcspn(at, "\r\n");
        else if (strncmp(at, "/*", 2) == 0 && strstr(at + 2, "*/"))
            at = strstr(at + 2, "*/") + 2;
        else if (strncmp(at, "\xC2\xA0", 2) == 0) /* A no-break space, from a web page. */
            at += 2;
        else if (strncmp(at, "\xEF\xBB\xBF", 3) == 0) /* A byte order mark. */
            at += 3;
        else
            return at;
    }
}

cupact_status tokenize(const char *source, token **tokens) {
    size_t length = strnlen(source, CUPACT_MAX_SIGNATURE_BYTES + 1);
    if (length > CUPACT_MAX_SIGNATURE_BYTES)
        return FAIL(CUPACT_ERROR_INVALID, "it is longer than %d bytes", CUPACT_MAX_SIGNATURE_BYTES);
    token *next = *tokens = malloc((length + 1) * sizeof *next);
    if (!next)
        return OUT_OF_HOST_MEMORY();
    const char *at = skip_blanks(source);
    for (; *at; at = skip_blanks(at + next++->length)) {
        if ((unsigned char)*at < ' ' || (unsigned char)*at > '~')
            return FAIL(CUPACT_ERROR_INVALID, "byte %td (0x%02X) is not plain ASCII text",
                        at - source + 1, (unsigned char)*at);
        if (strncmp(at, "/*", 2) == 0)
            return FAIL(CUPACT_ERROR_INVALID, "a comment is not closed");
        uint32_t word = (uint32_t)strspn(at, WORD_CHARACTERS);
        *next = (token){at, word ? word : 1 + (strncmp(at, "::", 2) == 0), word > 0};
    }
    *next = (token){.text = at};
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

const token *token_after_group(const token *open) {
    const char *pair = strchr("()[]{}<>", open->text[0]);
    size_t depth = 0;
    do {
        depth += open->text[0] == pair[0];
        depth -= open->text[0] == pair[1];
        open++;
    } while (depth > 0 && open->length);
    return open;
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
