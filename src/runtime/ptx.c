#include "ptx.h"

#include "error.h"

enum {
    PTX_BITS = 'b',
    PTX_INTEGER = 'i',
    PTX_FLOAT = 'f'
};

/* The text after the next `.entry` that is in no comment or string, or NULL. */
static const char *find_entry(const char *at) {
    while ((at = strpbrk(at, "./\""))) {
        if (starts_with(at, ".entry") && token_read(at + 1).length == strlen("entry"))
            return at + strlen(".entry");
        const char *end = *at == '"' ? strpbrk(at + 1, "\"\n") : at;
        const char *past_comment = *at == '/' ? token_read(at).text : at;
        at = past_comment > at ? past_comment : (end ? end : at) + 1;
    }
    return NULL;
}

/* Counts the parameters, and writes their letters unless `types` is NULL. Only 32 and 64 bits tell
 * anything: compilers declare a half as an integer, and a struct as an array. */
static size_t read_types(token open, char *types) {
    size_t count = 0;
    char letter = PTX_BITS;
    for (token item = open; token_is(&open, "(") && item.length;) {
        token before = item;
        item = token_after(item);
        if (token_is(&before, ".") && token_is_any(&item, "f32 f64"))
            letter = PTX_FLOAT;
        if (token_is(&before, ".") && token_is_any(&item, "u32 s32 u64 s64"))
            letter = PTX_INTEGER;
        if (token_is(&item, "["))
            letter = PTX_BITS;
        if (!token_is_any(&item, ", )"))
            continue;
        if (types)
            types[count] = letter;
        count++;
        letter = PTX_BITS;
        if (token_is(&item, ")"))
            break;
    }
    return count;
}

cupact_status ptx_next_kernel(const char **at, char **symbol, char **types) {
    if (!(*at = find_entry(*at)))
        return CUPACT_OK;
    token name = token_read(*at);
    *symbol = calloc(name.length + 1, 1);
    *types = calloc(read_types(token_after(name), NULL) + 1, 1);
    if (!*symbol || !*types)
        return OUT_OF_HOST_MEMORY();
    memcpy(*symbol, name.text, name.length);
    read_types(token_after(name), *types);
    return CUPACT_OK;
}

cupact_status ptx_check_type(char letter, const source_type *written) {
    bool by_value = !written->pointers;
    bool is_float = by_value && !written->lanes &&
                    (written->element == CUPACT_FLOAT32 || written->element == CUPACT_FLOAT64);
    if (letter == PTX_FLOAT && !is_float && !(by_value && written->element == CUPACT_OPAQUE))
        return FAIL(CUPACT_ERROR_INVALID, "the kernel's PTX declares a floating-point number");
    if (letter == PTX_INTEGER && is_float)
        return FAIL(CUPACT_ERROR_INVALID, "the kernel's PTX declares an integer or a pointer");
    return CUPACT_OK;
}
