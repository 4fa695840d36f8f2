#include "catalog.h"

#include <ctype.h>
#include <stdio.h>

#include "cpp_name.h"
#include "error.h"
#include "ptx.h"
#include "spelling.h"

#define NEAR_NAMES_SHOWN 4
#define OVERLOADS_SHOWN 8

static int compare_symbols(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool find_symbol(const catalog *kernels, const char *symbol, size_t *index) {
    const char **found = kernels->count ? bsearch(&symbol, kernels->symbols, kernels->count,
                                                  sizeof symbol, compare_symbols)
                                        : NULL;
    *index = found ? (size_t)(found - kernels->symbols) : 0;
    return found;
}

cupact_status catalog_index(catalog *kernels, const char *ptx) {
    if (!kernels->count)
        return CUPACT_OK;
    qsort(kernels->symbols, kernels->count, sizeof *kernels->symbols, compare_symbols);
    if (!(kernels->entries = calloc(kernels->count, sizeof *kernels->entries)))
        return OUT_OF_HOST_MEMORY();
    for (size_t i = 0; i < kernels->count; i++) {
        ON_EXIT(signature_free) signature own = {0};
        TRY(cpp_name_of_symbol(kernels->symbols[i], &own));
        if (own.name)
            TRY(cpp_name_key(&own, &kernels->entries[i].key));
    }
    while (ptx) {
        ON_EXIT(free_at) char *symbol = NULL;
        ON_EXIT(free_at) char *types = NULL;
        size_t index = 0;
        TRY(ptx_next_kernel(&ptx, &symbol, &types));
        if (symbol && find_symbol(kernels, symbol, &index) && !kernels->entries[index].ptx_types) {
            kernels->entries[index].ptx_types = types;
            types = NULL;
        }
    }
    return CUPACT_OK;
}

void catalog_free(catalog *kernels) {
    for (size_t i = 0; kernels->entries && i < kernels->count; i++) {
        free(kernels->entries[i].key);
        free(kernels->entries[i].ptx_types);
    }
    free(kernels->entries);
}

static void append_name(const char *separator, const char *symbol) {
    ON_EXIT(free_at) char *demangled = cpp_name_demangle(symbol, &(int){0});
    const char *name = demangled ? demangled : symbol;
    error_append("%s%s", separator, starts_with(name, "void ") ? name + strlen("void ") : name);
}

/* Other instances of the same template come first, and then names that are spelled alike. */
static size_t distance_to(const char *symbol, const char *key, const char *wanted_key) {
    size_t length = strcspn(wanted_key, "<");
    const char *scope_end = memrchr(wanted_key, ':', length);
    const char *word = scope_end ? scope_end + 1 : wanted_key;
    char bare[LONGEST_SPELLING + 1];
    (void)snprintf(bare, sizeof bare, "%.*s", (int)strcspn(word, "<"), word);
    if (strcasestr(symbol, bare))
        return spelling_distance(wanted_key, strlen(wanted_key), key, strlen(key));
    scope_end = memrchr(key, ':', strcspn(key, "<"));
    const char *known = starts_with(bare, "_Z") ? symbol : scope_end ? scope_end + 1 : key;
    return LONGEST_SPELLING + spelling_distance(bare, strlen(bare), known, strcspn(known, "<"));
}

static cupact_status refuse_name(const catalog *kernels, const char *name, const char *wanted_key) {
    struct {
        const char *symbol;
        size_t distance;
    } near[NEAR_NAMES_SHOWN + 1] = {0};
    for (size_t i = 0; i < kernels->count; i++) {
        const char *symbol = kernels->symbols[i];
        const char *key = kernels->entries[i].key;
        size_t distance = distance_to(symbol, key ? key : symbol, wanted_key);
        size_t place = NEAR_NAMES_SHOWN;
        for (; place > 0 && (!near[place - 1].symbol || near[place - 1].distance > distance);
             place--)
            near[place] = near[place - 1];
        near[place].symbol = symbol;
        near[place].distance = distance;
    }
    error_set("no kernel is named '%.200s' among the library's %zu", name, kernels->count);
    for (size_t i = 0; i < NEAR_NAMES_SHOWN && near[i].symbol; i++)
        append_name(i ? ", " : "; the nearest: ", near[i].symbol);
    return CUPACT_ERROR_NOT_FOUND;
}

/* What makes a kernel the one that was meant. Each outweighs all that follow it, and the least is
 * a point for each parameter of just the written type. */
enum {
    HAS_NAME = 1 << 24,
    HAS_SCOPES = 1 << 23,
    TAKES_SIGNATURE = 1 << 22,
    IS_SPELLED_SO = 1 << 21
};

typedef struct query {
    const char *text;
    signature name, given;
    char *key;
} query;

static void query_free(query *wanted) {
    signature_free(&wanted->name);
    signature_free(&wanted->given);
    free(wanted->key);
}

/* A name may leave out its outer scopes, and all of its template arguments. */
static int rank_name(const char *key, const char *wanted) {
    size_t length = strchr(wanted, '<') ? strlen(key) : strcspn(key, "<");
    size_t wanted_length = strlen(wanted);
    if (length < wanted_length || memcmp(key + length - wanted_length, wanted, wanted_length) != 0)
        return 0;
    if (length == wanted_length)
        return HAS_NAME | HAS_SCOPES;
    return key[length - wanted_length - 1] == ':' ? HAS_NAME : 0;
}

static int rank_parameters(const signature *written, const signature *own) {
    int rank = written->count == own->count ? TAKES_SIGNATURE : 0;
    for (size_t i = 0; rank && i < own->count; i++) {
        agreement found = source_type_compare(written->parameters[i].type, own->parameters[i].type);
        rank = found == TYPES_CONFLICT ? 0 : rank + (found == TYPES_SAME);
    }
    return rank;
}

/* This tells f<long> from f<long long>, and lets any name in a message be pasted back. */
static bool is_spelled_so(const signature *own, const query *wanted) {
    const char *start = own->demangled;
    const char *end = wanted->name.open ? strchr(start, '\0') : own->end->text;
    for (const char *at = strchr(wanted->text, '\0'); at > wanted->text;) {
        if (isspace(at[-1]))
            at--;
        else if (end > start && end[-1] == ' ')
            end--;
        else if (end == start || *--end != *--at)
            return false;
    }
    return strpbrk(wanted->text, "<(");
}

/* 0 for a kernel that cannot be meant. */
static cupact_status rank_kernel(const catalog *kernels, size_t index, const query *wanted,
                                 int *rank) {
    const char *key = kernels->entries[index].key;
    if (!(*rank = key ? rank_name(key, wanted->key) : 0))
        return CUPACT_OK;
    ON_EXIT(signature_free) signature own = {0};
    TRY(cpp_name_of_symbol(kernels->symbols[index], &own));
    if (!own.open)
        return CUPACT_OK;
    const signature *written = wanted->name.open ? &wanted->name : &wanted->given;
    int fit = written->tokens ? rank_parameters(written, &own) : TAKES_SIGNATURE;
    *rank =
        wanted->name.open && !fit ? 0 : *rank + fit + is_spelled_so(&own, wanted) * IS_SPELLED_SO;
    return CUPACT_OK;
}

cupact_status catalog_find(const catalog *kernels, const char *name, const char *source,
                           size_t *index) {
    if (find_symbol(kernels, name, index))
        return CUPACT_OK;
    ON_EXIT(query_free) query wanted = {.text = name};
    TRY(cpp_name_of_text(name, &wanted.name));
    if (!wanted.name.name)
        return refuse_name(kernels, name, name);
    TRY(cpp_name_key(&wanted.name, &wanted.key));
    if (source)
        TRY_DOING(signature_parse(source, wanted.name.word, &wanted.given),
                  "the signature of %.200s", name);

    size_t best[OVERLOADS_SHOWN];
    size_t tied = 0;
    int best_rank = HAS_NAME;
    for (size_t i = 0; i < kernels->count; i++) {
        int rank = 0;
        TRY(rank_kernel(kernels, i, &wanted, &rank));
        if (rank > best_rank) {
            best_rank = rank;
            tied = 0;
        }
        if (rank == best_rank && tied++ < OVERLOADS_SHOWN)
            best[tied - 1] = i;
    }
    if (tied == 0)
        return refuse_name(kernels, name, wanted.key);
    *index = best[0];
    if (tied == 1)
        return CUPACT_OK;
    error_set("%zu kernels are named '%.200s'%s", tied, name,
              best_rank & TAKES_SIGNATURE ? "; give a signature, or one of these as the name"
                                          : ", and none has that signature");
    for (size_t i = 0; i < tied && i < OVERLOADS_SHOWN; i++)
        append_name(i ? ", " : ": ", kernels->symbols[best[i]]);
    return CUPACT_ERROR_INVALID;
}
