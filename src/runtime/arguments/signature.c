/* A recursive descent over as much of C++ as a parameter list needs.
 *
 * A signature is read in two passes. The first skims the whole text for aliases and for the
 * declaration with the kernel's name, so that a header can be pasted in. The second reads that
 * declaration's parameters, or the text as a bare list if it declares nothing. A demangled name
 * goes through both too. There a type that cannot be read counts as a struct, since a compiler
 * wrote it; in a signature it is an error. */
#include "arguments.h"

#include <ctype.h>
#include <limits.h>

constexpr int MAX_ALIASES = 256;
constexpr int MAX_NAME_BYTES = 1 << 14;
#define SHOWN(item) (int)((item)->length < 80 ? (item)->length : 80), (item)->text

/* From the toolchain's libsupc++.a, where it is plain C that needs only libc. */
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
char *__cxa_demangle(const char *symbol, char *buffer, size_t *bytes, int *status);

typedef struct parser {
    const token *at;
    bool trusts_names; /* A compiler wrote them, so none is a slip. */
    size_t alias_count;
    struct {
        const token *name;
        source_type type;
    } aliases[MAX_ALIASES];
} parser;

static bool accept(parser *in, const char *words) {
    bool matches = token_is_any(in->at, words);
    in->at += matches;
    return matches;
}

static cupact_status unexpected(const parser *in, const char *expected) {
    if (!in->at->length)
        return FAIL(CUPACT_ERROR_INVALID, "expected %s, but the text ends", expected);
    return FAIL(CUPACT_ERROR_INVALID, "expected %s, found '%.*s'", expected, SHOWN(in->at));
}

/* Gives whether `const` was among them. */
static bool skip_qualifiers(parser *in) {
    bool is_const = false;
    for (;;) {
        if (accept(in, "const __const__"))
            is_const = true;
        else if (token_is_any(in->at, "__align__ alignas __attribute__") &&
                 token_is(in->at + 1, "("))
            in->at = token_after_group(in->at + 1);
        else if (token_is(in->at, "[") && token_is(in->at + 1, "["))
            in->at = token_after_group(in->at);
        else if (!accept(in,
                         "volatile restrict __restrict __restrict__ __grid_constant__ typename"))
            return is_const;
    }
}

/* Finds an alias, or a one-word type of C or CUDA. */
static bool find_type(const parser *in, const token *name, source_type *type) {
    for (size_t i = in->alias_count; i-- > 0;) {
        if (tokens_equal(in->aliases[i].name, name)) {
            *type = in->aliases[i].type;
            return true;
        }
    }
    return name->is_word && source_type_find(name, type);
}

#define INTEGER_WORDS "signed unsigned char short int long"

static cupact_status parse_integer(parser *in, source_type *type) {
    int is_signed = 0, is_unsigned = 0, chars = 0, shorts = 0, ints = 0, longs = 0;
    bool is_const = false;
    while (token_is_any(in->at, INTEGER_WORDS)) {
        is_signed += token_is(in->at, "signed");
        is_unsigned += token_is(in->at, "unsigned");
        chars += token_is(in->at, "char");
        shorts += token_is(in->at, "short");
        ints += token_is(in->at, "int");
        longs += token_is(in->at++, "long");
        is_const |= skip_qualifiers(in);
    }
    if (is_signed + is_unsigned > 1 || chars + ints > 1 || chars + shorts + (longs > 0) > 1 ||
        longs > 2 || token_is_any(in->at, "float double __int128"))
        return FAIL(CUPACT_ERROR_INVALID, "these words make no type that cupact can pass");
    bool plain_char = chars && !is_signed && !is_unsigned;
    cupact_type narrowest =
        is_unsigned || (plain_char && CHAR_MIN == 0) ? CUPACT_UINT8 : CUPACT_INT8;
    *type = source_type_scalar(narrowest + (chars ? 0 : shorts ? 1 : longs ? 3 : 2));
    type->plain_char = plain_char;
    type->is_const = is_const;
    return CUPACT_OK;
}

static cupact_status parse_complex(parser *in, source_type *type) {
    source_type part;
    if (!find_type(in, in->at, &part) || part.lanes || part.pointers ||
        (part.element != CUPACT_FLOAT32 && part.element != CUPACT_FLOAT64))
        return unexpected(in, "float or double");
    in->at++;
    *type =
        source_type_scalar(part.element == CUPACT_FLOAT32 ? CUPACT_COMPLEX64 : CUPACT_COMPLEX128);
    type->alignment = part.alignment; /* The libraries differ. */
    return accept(in, ">") ? CUPACT_OK : unexpected(in, "'>'");
}

/* Moves past a name such as a::b<c>::d<e>, and gives its last word. */
static const token *skip_name(parser *in) {
    const token *word = in->at++;
    for (;;) {
        if (token_is(in->at, "<"))
            in->at = token_after_group(in->at);
        if (!token_is(in->at, "::") || !in->at[1].is_word)
            return word;
        word = in->at + 1;
        in->at += 2;
    }
}

static cupact_status parse_named(parser *in, source_type *type) {
    bool is_enum = accept(in, "enum");
    bool is_struct = accept(in, "struct class union");
    accept(in, "::");
    while (token_is_any(in->at, "std cuda thrust c10 at") && token_is(in->at + 1, "::")) {
        in->at += 2;
        /* A mangled name shows the inline namespace, as in cuda::std::__4::complex. */
        if (in->at->is_word && token_is(in->at + 1, "::") && token_is(in->at + 2, "complex"))
            in->at += 2;
    }
    const token *first = in->at;
    if (!first->is_word || isdigit(first->text[0]))
        return unexpected(in, "a type");
    if (token_is(first, "complex") && token_is(first + 1, "<")) {
        in->at += 2;
        return parse_complex(in, type);
    }
    const token *name = skip_name(in);
    bool is_simple = in->at == first + 1;
    if (is_simple && find_type(in, name, type))
        return CUPACT_OK;
    bool undeclared = !is_struct && !is_enum && !in->trusts_names;
    if (is_simple && undeclared && source_type_is_near(name))
        return FAIL(CUPACT_ERROR_INVALID,
                    "'%.*s' is no type of C or CUDA; if it is a struct, write 'struct' before it",
                    SHOWN(name));
    *type = source_type_scalar(is_enum ? CUPACT_INT32 : CUPACT_OPAQUE);
    type->undeclared = undeclared;
    type->name = name;
    return CUPACT_OK;
}

static void add_pointer(source_type *type) {
    type->pointers++;
    type->points_to_const = type->is_const;
    type->is_const = false;
}

static cupact_status parse_type(parser *in, source_type *type) {
    bool is_const = skip_qualifiers(in);
    TRY(token_is_any(in->at, INTEGER_WORDS) ? parse_integer(in, type) : parse_named(in, type));
    type->is_const |= skip_qualifiers(in) || is_const;
    while (accept(in, "*")) {
        add_pointer(type);
        type->is_const = skip_qualifiers(in);
    }
    if (token_is(in->at, "&"))
        return FAIL(CUPACT_ERROR_INVALID, "a kernel cannot take a reference; write a pointer");
    return CUPACT_OK;
}

static cupact_status parse_alias(parser *in, bool is_typedef) {
    if (in->alias_count == MAX_ALIASES)
        return FAIL(CUPACT_ERROR_INVALID, "there are more than %d aliases", MAX_ALIASES);
    source_type *type = &in->aliases[in->alias_count].type;
    if (is_typedef)
        TRY(parse_type(in, type));
    if (!in->at->is_word)
        return unexpected(in, "the name of an alias");
    in->aliases[in->alias_count].name = in->at++;
    if (!is_typedef)
        TRY(accept(in, "=") ? parse_type(in, type) : unexpected(in, "'='"));
    in->alias_count++;
    return accept(in, ";") ? CUPACT_OK : unexpected(in, "';' after the alias");
}

// NOLINTBEGIN(clang-analyzer-security.ArrayBound): read_tokens() makes room after every comma.
static cupact_status parse_parameter(parser *in, declaration *parameter) {
    source_type *type = &parameter->type;
    parameter->first = in->at;
    TRY(parse_type(in, type));
    if (token_is_any(in->at, INTEGER_WORDS " float double"))
        return unexpected(in, "a name or ','");
    in->at += in->at->is_word;
    if (token_is(in->at, "["))
        add_pointer(type);
    while (token_is(in->at, "["))
        in->at = token_after_group(in->at);
    parameter->end = in->at;
    if (accept(in, "="))
        in->at = token_find(in->at, ", )", "( {");
    if (type->element == CUPACT_UNTYPED && !type->pointers)
        return FAIL(CUPACT_ERROR_INVALID, "a parameter cannot be void");
    return CUPACT_OK;
}

static cupact_status parse_parameters(parser *in, signature *parsed) {
    const char *closer = parsed->list ? ")" : "";
    if (parsed->list)
        in->at = parsed->list + 1;
    if (token_is(in->at, "void") && token_is(in->at + 1, closer))
        in->at++;
    while (!token_is(in->at, closer)) {
        declaration *parameter = &parsed->parameters[parsed->count++];
        cupact_status status = parse_parameter(in, parameter);
        if (in->trusts_names) {
            parameter->end = token_find(parameter->first, ", )", "( [ { <");
            if (status != CUPACT_OK || in->at != parameter->end)
                parameter->type = source_type_scalar(CUPACT_OPAQUE);
            in->at = parameter->end;
        } else {
            TRY_DOING(status, "parameter %zu", parsed->count);
        }
        if (!accept(in, ",") && !token_is(in->at, closer))
            TRY_DOING(unexpected(in, parsed->list ? "',' or ')'" : "','"), "after parameter %zu",
                      parsed->count);
    }
    return CUPACT_OK;
}
// NOLINTEND(clang-analyzer-security.ArrayBound)

/* Moves past one thing that neither names a function nor opens its parameters. */
static bool skip_other(parser *in) {
    if (accept(in, "__launch_bounds__ __cluster_dims__ __block_size__ __maxnreg__ __attribute__ "
                   "__align__ alignas decltype noexcept requires static_assert")) {
        in->at = token_is(in->at, "(") ? token_after_group(in->at) : in->at;
    } else if (accept(in, "namespace")) {
        in->at = token_find(in->at, "{ ;", "");
        accept(in, "{");
    } else if (accept(in, "\"")) {
        accept(in, "{"); /* As in extern "C" {. */
    } else if (accept(in, "=")) {
        in->at = token_find(in->at, ";", "{");
    } else if (token_is_any(in->at, "{ [")) {
        in->at = token_after_group(in->at);
    } else if (!in->at->is_word && !token_is(in->at, "(")) {
        in->at++;
    } else {
        return false;
    }
    return true;
}

/* Finds the declaration of `wanted`, or the only one. A bare parameter list has none. It keeps
 * the aliases that come before the declaration, and leaves the position as it was. */
static cupact_status find_declaration(parser *in, const token *wanted, signature *parsed) {
    const token *start = in->at;
    size_t all = 0, named = 0;
    size_t aliases = in->alias_count;
    while (in->at->length) {
        bool is_alias =
            token_is(in->at, "typedef") ||
            (token_is(in->at, "using") && in->at[1].is_word && token_is(in->at + 2, "="));
        if (is_alias && !named) {
            TRY(parse_alias(in, token_is(in->at++, "typedef")));
        } else if (!skip_other(in)) {
            const token *name = in->at;
            const token *word = name->is_word ? skip_name(in) : name;
            if (!token_is(in->at, "("))
                continue;
            bool is_wanted = wanted && tokens_equal(word, wanted);
            named += is_wanted;
            if (all++ == 0 || is_wanted) {
                parsed->name = name;
                parsed->word = *word;
                parsed->list = parsed->name_end = in->at;
                aliases = in->alias_count;
            }
            in->at = token_after_group(in->at);
        }
    }
    in->at = start;
    in->alias_count = aliases;
    if (wanted && all > 1 && named != 1)
        return FAIL(CUPACT_ERROR_INVALID,
                    "it has %zu declarations, and %zu are named '%.*s'; give only the kernel's",
                    all, named, SHOWN(wanted));
    return CUPACT_OK;
}

static cupact_status read_tokens(const char *text, signature *parsed) {
    assert(!parsed->tokens);
    TRY(tokenize(text, &parsed->tokens));
    size_t commas = 0;
    for (parsed->end = parsed->tokens; parsed->end->length; parsed->end++) {
        commas += token_is(parsed->end, ",");
        parsed->text_bytes += parsed->end->length + 2;
    }
    parsed->parameters = calloc(commas + 1, sizeof *parsed->parameters);
    return parsed->parameters ? CUPACT_OK : OUT_OF_HOST_MEMORY();
}

cupact_status signature_parse(const char *text, const token *wanted, signature *parsed) {
    TRY(read_tokens(text, parsed));
    parser in = {.at = parsed->tokens};
    while (token_is_any(in.at, "using typedef") && !token_is(in.at + 1, "namespace"))
        TRY(parse_alias(&in, token_is(in.at++, "typedef")));
    TRY(find_declaration(&in, wanted, parsed));
    return parse_parameters(&in, parsed);
}

static cupact_status parse_name(const char *text, signature *parsed) {
    TRY(read_tokens(text, parsed));
    parser in = {.at = parsed->tokens, .trusts_names = true};
    TRY(find_declaration(&in, nullptr, parsed));
    if (parsed->list)
        return parse_parameters(&in, parsed);
    accept(&in, "&");
    accept(&in, "::");
    parsed->name = in.at;
    parsed->word = *(in.at->is_word ? skip_name(&in) : in.at);
    parsed->name_end = parsed->end;
    return CUPACT_OK;
}

char *demangle(const char *symbol, int *status) {
    /* With -rdc, nvcc puts a prefix before the name of a static kernel. */
    const char *inner = starts_with(symbol, "__nv_static_") ? strstr(symbol, "__Z") : nullptr;
    const char *mangled = inner ? inner + 1 : symbol;
    /* Without this test, a kernel named f would be demangled as the type float. */
    return starts_with(mangled, "_Z") ? __cxa_demangle(mangled, nullptr, nullptr, status) : nullptr;
}

cupact_status signature_parse_name(const char *text, signature *parsed) {
    int outcome = 0;
    if ((parsed->demangled = demangle(text, &outcome)))
        text = parsed->demangled;
    cupact_status status = strlen(text) > MAX_NAME_BYTES ? CUPACT_OK : parse_name(text, parsed);
    if (outcome == -1 || status == CUPACT_ERROR_NO_MEMORY)
        return OUT_OF_HOST_MEMORY();
    if (status != CUPACT_OK || !parsed->word.is_word) {
        parsed->name = parsed->name_end = parsed->list = nullptr;
        parsed->word = token_read(text);
    }
    return CUPACT_OK;
}

const token *signature_read_type(const token *at, source_type *type) {
    parser in = {.at = at, .trusts_names = true};
    return parse_type(&in, type) == CUPACT_OK && type->element != CUPACT_OPAQUE ? in.at : nullptr;
}

void signature_free(signature *parsed) {
    free(parsed->demangled);
    free(parsed->tokens);
    free(parsed->parameters);
}
