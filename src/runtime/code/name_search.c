/* The search for a kernel by its C++ name.
 *
 * Each symbol is demangled and gets a score for how well it fits the name and the signature. The
 * best wins, and a tie is refused, since a guess would run the wrong kernel. If none fits, the
 * symbols are scored again by their spelling, for the message.
 *
 * Names are compared by their keys, which are equal for all spellings of one name, such as
 * f<unsigned, 4> and f<uint32_t, 4u>. */
#include "code.h"

#include <ctype.h>

constexpr int NEAR_NAMES_SHOWN = 4;
constexpr int OVERLOADS_SHOWN = 8;
constexpr int MAX_KEY_BYTES_A_TOKEN = 32;

/* The parts of a score. Each outweighs all that follow it, and the least is a point for each
 * parameter of just the written type. */
constexpr int HAS_NAME = 1 << 24;
constexpr int HAS_SCOPES = 1 << 23;
constexpr int TAKES_SIGNATURE = 1 << 22;
constexpr int HAS_SPELLING = 1 << 21;

typedef struct query {
    const signature *name;
    const signature *parameters; /* Those in the name, or else the signature's, or NULL. */
    const char *key;
} query;

typedef struct candidate {
    const char *symbol;
    int score;
} candidate;

/* Writes a number or a known type in one fixed way, and gives the token after it, or else NULL. */
static const token *write_template_argument(const token *at, char **out) {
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
        *out += sprintf(*out, "%llu", token_is(at, "true") ? 1 : strtoull(at->text, nullptr, 0));
        return at + 1;
    }
    source_type type;
    const token *after = signature_read_type(at, &type);
    if (after)
        *out += sprintf(*out, "#%d.%u.%u.%d%d%d", type.element, type.lanes, type.pointers,
                        type.plain_char, type.is_const, type.points_to_const);
    return after;
}

static cupact_status make_key(const signature *parsed, char **key) {
    size_t tokens = (size_t)(parsed->name_end - parsed->name);
    char *out = *key = calloc(parsed->text_bytes + (tokens + 1) * MAX_KEY_BYTES_A_TOKEN, 1);
    if (!out)
        return OUT_OF_HOST_MEMORY();
    /* They are only counted, since `const Box*` is `Box const*`. */
    size_t consts = 0;
    for (const token *at = parsed->name; at < parsed->name_end;) {
        bool starts_argument = at > parsed->name && token_is_any(at - 1, "< ,");
        const token *after = starts_argument ? write_template_argument(at, &out) : nullptr;
        consts += !after && token_is(at, "const");
        if (!after && !token_is_any(at, "const struct class enum"))
            out = mempcpy(out, at->text, at->length);
        at = after ? after : at + 1;
    }
    memset(out, '!', consts);
    return CUPACT_OK;
}

/* A name may leave out its outer scopes, and all of its template arguments. */
static int score_key(const char *key, const char *wanted) {
    size_t length = strchr(wanted, '<') ? strlen(key) : strcspn(key, "<");
    size_t wanted_length = strlen(wanted);
    if (length < wanted_length || memcmp(key + length - wanted_length, wanted, wanted_length) != 0)
        return 0;
    if (length == wanted_length)
        return HAS_NAME | HAS_SCOPES;
    return key[length - wanted_length - 1] == ':' ? HAS_NAME : 0;
}

static int score_parameters(const signature *written, const signature *own) {
    int score = written->count == own->count ? TAKES_SIGNATURE : 0;
    for (size_t i = 0; score && i < own->count; i++) {
        agreement found = source_type_compare(written->parameters[i].type, own->parameters[i].type);
        score = found == TYPES_CONFLICT ? 0 : score + (found == TYPES_SAME);
    }
    return score;
}

/* This tells f<long> from f<long long>, and lets any name in a message be pasted back. */
static int score_spelling(const signature *name, const signature *own) {
    const token *at = name->list ? name->end : name->name_end;
    const token *own_at = name->list ? own->end : own->name_end;
    while (at > name->name && own_at > own->name && tokens_equal(at - 1, own_at - 1)) {
        at--;
        own_at--;
    }
    return at == name->name && strpbrk(name->word.text, "<(") ? HAS_SPELLING : 0;
}

/* Under HAS_NAME for a kernel that cannot be meant. */
static cupact_status score_fit(const query *wanted, candidate *kernel) {
    const token *word = &wanted->name->word;
    if (!memmem(kernel->symbol, strlen(kernel->symbol), word->text, word->length))
        return CUPACT_OK;
    ON_EXIT(signature_free) signature own = {};
    ON_EXIT(free_at) char *key = nullptr;
    TRY(signature_parse_name(kernel->symbol, &own));
    TRY(make_key(&own, &key));
    int fit = own.list && wanted->parameters ? score_parameters(wanted->parameters, &own)
                                             : TAKES_SIGNATURE;
    if (own.name && (fit || !wanted->name->list))
        kernel->score = score_key(key, wanted->key) + fit + score_spelling(wanted->name, &own);
    return CUPACT_OK;
}

/* Symbols that contain the name come first, and then those that are spelled alike. */
static cupact_status score_likeness(const query *wanted, candidate *kernel) {
    ON_EXIT(signature_free) signature own = {};
    TRY(signature_parse_name(kernel->symbol, &own));
    token word = wanted->name->word;
    char text[MAX_COMPARED_LENGTH + 1];
    (void)snprintf(text, sizeof text, "%.*s", (int)word.length, word.text);
    int slips = strcasestr(kernel->symbol, text) ? 0 : token_distance(word, own.word);
    kernel->score =
        -slips * MAX_COMPARED_LENGTH - token_distance(token_of(word.text), token_of(own.word.text));
    return CUPACT_OK;
}

static int compare_candidates(const void *first, const void *second) {
    const candidate *a = first, *b = second;
    return a->score == b->score ? strcmp(a->symbol, b->symbol) : b->score - a->score;
}

static cupact_status sort_by(cupact_status (*score)(const query *, candidate *),
                             const query *wanted, candidate *kernels, size_t count) {
    for (size_t i = 0; i < count; i++)
        TRY(score(wanted, &kernels[i]));
    qsort(kernels, count, sizeof *kernels, compare_candidates);
    return CUPACT_OK;
}

static void append_names(const char *title, const candidate *kernels, size_t count) {
    for (size_t i = 0; i < count; i++) {
        ON_EXIT(free_at) char *demangled = demangle(kernels[i].symbol, &(int){});
        const char *name = demangled ? demangled : kernels[i].symbol;
        error_append("%s%s", i ? ", " : title,
                     starts_with(name, "void ") ? name + strlen("void ") : name);
    }
}

cupact_status name_search(const char *const *symbols, size_t count, const char *name,
                          const char *signature_text, const char **found) {
    ON_EXIT(signature_free) signature parsed = {}, given = {};
    ON_EXIT(free_at) char *key = nullptr;
    TRY(signature_parse_name(name, &parsed));
    TRY(make_key(&parsed, &key));
    if (signature_text)
        TRY_DOING(signature_parse(signature_text, &parsed.word, &given), "the signature of %.200s",
                  name);
    query wanted = {&parsed, parsed.list ? &parsed : signature_text ? &given : nullptr, key};

    ON_EXIT(free_at) candidate *kernels = calloc(count + 1, sizeof *kernels);
    if (!kernels)
        return OUT_OF_HOST_MEMORY();
    for (size_t i = 0; i < count; i++)
        kernels[i].symbol = symbols[i];
    /* A mangled name is exact, so it stands for no other symbol. */
    if (parsed.name && !parsed.demangled)
        TRY(sort_by(score_fit, &wanted, kernels, count));
    int best = kernels[0].score;
    if (best < HAS_NAME) {
        TRY(sort_by(score_likeness, &wanted, kernels, count));
        error_set("no kernel is named '%.200s' among the library's %zu", name, count);
        append_names("; the nearest: ", kernels, MIN(count, NEAR_NAMES_SHOWN));
        return CUPACT_ERROR_NOT_FOUND;
    }
    size_t tied = 1;
    while (kernels[tied].score == best)
        tied++;
    *found = kernels[0].symbol;
    if (tied == 1)
        return CUPACT_OK;
    error_set("%zu kernels are named '%.200s'", tied, name);
    append_names(best & TAKES_SIGNATURE ? "; give a signature, or one of these as the name: "
                                        : ", and none has that signature: ",
                 kernels, MIN(tied, OVERLOADS_SHOWN));
    return CUPACT_ERROR_INVALID;
}
