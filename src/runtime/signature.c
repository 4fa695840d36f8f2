#include "signature.h"

#include <limits.h>

#include "error.h"

#define MAX_ALIASES 256
#define SHOWN(item) (int)((item)->length < 80 ? (item)->length : 80), (item)->text

typedef struct parser {
    const token *at;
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

static const source_type *find_alias(const parser *in, const token *name) {
    for (size_t i = in->alias_count; i-- > 0;)
        if (in->aliases[i].name->length == name->length &&
            memcmp(in->aliases[i].name->text, name->text, name->length) == 0)
            return &in->aliases[i].type;
    return NULL;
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
    source_type part = {0};
    const source_type *alias = find_alias(in, in->at);
    if (alias)
        part = *alias;
    else if (in->at->is_word)
        source_type_find(in->at, &part);
    if ((part.element != CUPACT_FLOAT32 && part.element != CUPACT_FLOAT64) || part.lanes ||
        part.pointers)
        return unexpected(in, "float or double");
    in->at++;
    *type =
        source_type_scalar(part.element == CUPACT_FLOAT32 ? CUPACT_COMPLEX64 : CUPACT_COMPLEX128);
    type->alignment = part.alignment; /* The libraries differ. */
    return accept(in, ">") ? CUPACT_OK : unexpected(in, "'>'");
}

static cupact_status parse_named(parser *in, source_type *type) {
    bool is_enum = accept(in, "enum");
    bool is_struct = accept(in, "struct class union");
    accept(in, "::");
    while (token_is_any(in->at, "std cuda thrust c10 at") && token_is(in->at + 1, "::"))
        in->at += 2;
    const token *name = in->at;
    if (!name->is_word || (name->text[0] >= '0' && name->text[0] <= '9'))
        return unexpected(in, "a type");
    in->at++;
    if (token_is(name, "complex") && accept(in, "<"))
        return parse_complex(in, type);

    bool is_simple = !token_is_any(in->at, ":: <");
    const source_type *alias = is_simple ? find_alias(in, name) : NULL;
    if (alias)
        *type = *alias;
    if (alias || (is_simple && source_type_find(name, type)))
        return CUPACT_OK;
    if (is_simple && !is_struct && !is_enum && source_type_is_near(name))
        return FAIL(CUPACT_ERROR_INVALID,
                    "'%.*s' is no type of C or CUDA; if it is a struct, write 'struct' before it",
                    SHOWN(name));
    while (token_is(in->at, "<") || (token_is(in->at, "::") && in->at[1].is_word))
        in->at = token_is(in->at, "<") ? token_after_group(in->at) : in->at + 2;
    *type = source_type_scalar(is_enum ? CUPACT_INT32 : CUPACT_OPAQUE);
    type->undeclared = !is_struct && !is_enum;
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
        while (in->at->length && !token_is_any(in->at, ", )"))
            in->at = token_is_any(in->at, "( {") ? token_after_group(in->at) : in->at + 1;

    if (type->element == CUPACT_UNTYPED && !type->pointers)
        return FAIL(CUPACT_ERROR_INVALID, "a parameter cannot be void");
    /* Taking it for a struct would turn the check of element types off in silence. */
    if (type->undeclared && type->pointers)
        return FAIL(CUPACT_ERROR_INVALID,
                    "it points to an unknown type; write 'struct' before a struct's name, or "
                    "begin the signature with an alias such as 'using T = float;'");
    return CUPACT_OK;
}

/* A whole declaration is welcome too: its parameters are in its last parentheses. */
static const token *find_parameter_list(const token *at) {
    const token *open = NULL;
    while (at->length && !token_is_any(at, "; {")) {
        if (token_is(at, "template") && token_is(at + 1, "<")) {
            at = token_after_group(at + 1);
        } else if (token_is_any(at, "= ,")) {
            return NULL;
        } else {
            open = token_is(at, "(") ? at : NULL;
            at = open ? token_after_group(at) : at + 1;
        }
    }
    return open;
}

static cupact_status parse_parameters(parser *in, signature *parsed) {
    const token *open = find_parameter_list(in->at);
    const char *closer = open ? ")" : "";
    in->at = open ? open + 1 : in->at;
    if (token_is(in->at, "void") && token_is(in->at + 1, closer))
        in->at++;
    while (!token_is(in->at, closer)) {
        declaration *parameter = &parsed->parameters[parsed->count++];
        TRY_DOING(parse_parameter(in, parameter), "parameter %zu", parsed->count);
        if (!accept(in, ",") && !token_is(in->at, closer))
            TRY_DOING(unexpected(in, open ? "',' or ')'" : "','"), "after parameter %zu",
                      parsed->count);
    }
    return CUPACT_OK;
}

cupact_status signature_parse(const char *source, signature *parsed) {
    TRY(tokenize(source, &parsed->tokens));
    size_t commas = 0;
    for (const token *item = parsed->tokens; item->length; item++) {
        commas += token_is(item, ",");
        parsed->text_bytes += item->length + 2;
    }
    if (!(parsed->parameters = calloc(commas + 1, sizeof *parsed->parameters)))
        return OUT_OF_HOST_MEMORY();
    parser in;
    in.at = parsed->tokens;
    in.alias_count = 0;
    while (accept(&in, "using typedef"))
        TRY(parse_alias(&in, token_is(in.at - 1, "typedef")));
    return parse_parameters(&in, parsed);
}

void signature_free(signature *parsed) {
    free(parsed->tokens);
    free(parsed->parameters);
}
