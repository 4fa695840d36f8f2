#include "cpp_name.h"

#include <ctype.h>
#include <stdio.h>

#include "error.h"

#define MAX_NAME_BYTES (1 << 14)
#define MAX_KEY_BYTES_A_TOKEN 32

/* From the toolchain's libsupc++.a, where it is plain C that needs only libc. */
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
char *__cxa_demangle(const char *symbol, char *buffer, size_t *bytes, int *status);

cupact_status cpp_name_of_text(const char *text, signature *parsed) {
    cupact_status status = CUPACT_ERROR_INVALID;
    if (strnlen(text, MAX_NAME_BYTES + 1) <= MAX_NAME_BYTES)
        status = signature_parse_name(text, parsed);
    if (status == CUPACT_ERROR_NO_MEMORY)
        return status;
    if (status != CUPACT_OK || !parsed->word->is_word)
        parsed->name = parsed->open = NULL;
    return CUPACT_OK;
}

char *cpp_name_demangle(const char *symbol, int *status) {
    /* With -rdc, nvcc puts a prefix before the name of a static kernel. */
    const char *inner = starts_with(symbol, "__nv_static_") ? strstr(symbol, "__Z") : NULL;
    const char *mangled = inner ? inner + 1 : symbol;
    /* Without this test, a kernel named f would be demangled as the type float. */
    return starts_with(mangled, "_Z") ? __cxa_demangle(mangled, NULL, NULL, status) : NULL;
}

cupact_status cpp_name_of_symbol(const char *symbol, signature *parsed) {
    int status = 0;
    parsed->demangled = cpp_name_demangle(symbol, &status);
    if (status == -1)
        return OUT_OF_HOST_MEMORY();
    return cpp_name_of_text(parsed->demangled ? parsed->demangled : symbol, parsed);
}

/* Writes a number or a known type in one fixed way, and gives the token after it, or else NULL. */
static const token *write_argument(const token *at, char **out) {
    /* A demangler writes 'a' as (char)97, and an enumerator as (Mode)1. */
    if (token_is(at, "("))
        at = token_after_group(at);
    if (token_is(at, "-"))
        *(*out)++ = at++->text[0];
    if (token_is(at, "'") && at[1].length == 1 && token_is(at + 2, "'")) {
        *out += sprintf(*out, "%d", at[1].text[0]);
        return at + 3;
    }
    if (isdigit(at->text[0]) || token_is_any(at, "true false")) {
        *out += sprintf(*out, "%llu", token_is(at, "true") ? 1 : strtoull(at->text, NULL, 0));
        return at + 1;
    }
    source_type type;
    const token *after = signature_read_type(at, &type);
    if (after)
        *out += sprintf(*out, "#%d.%u.%u.%d%d%d", type.element, type.lanes, type.pointers,
                        type.plain_char, type.is_const, type.points_to_const);
    return after;
}

cupact_status cpp_name_key(const signature *parsed, char **key) {
    size_t tokens = (size_t)(parsed->end - parsed->name);
    char *out = *key = malloc(parsed->text_bytes + (tokens + 1) * MAX_KEY_BYTES_A_TOKEN);
    if (!out)
        return OUT_OF_HOST_MEMORY();
    /* They are only counted, since `const Box*` is `Box const*`. */
    size_t consts = 0;
    for (const token *at = parsed->name; at < parsed->end;) {
        bool starts_argument = at > parsed->name && token_is_any(at - 1, "< ,");
        const token *after = starts_argument ? write_argument(at, &out) : NULL;
        if (!after && token_is(at, "const"))
            consts++;
        else if (!after && !token_is_any(at, "struct class enum"))
            out = mempcpy(out, at->text, at->length);
        at = after ? after : at + 1;
    }
    memset(out, '!', consts);
    out[consts] = '\0';
    return CUPACT_OK;
}
