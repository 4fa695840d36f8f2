/* The kernels of a library, and the search for one by its name. */
#pragma once

#include "cupact.h"

typedef struct catalog_entry {
    char *key;       /* As cpp_name_key() gives it, or NULL. */
    char *ptx_types; /* As ptx_next_kernel() gives them, or NULL. */
} catalog_entry;

/* It never changes once the library has loaded. */
typedef struct catalog {
    size_t count;
    const char **symbols; /* Sorted. */
    catalog_entry *entries;
} catalog;

/* Makes an entry for each symbol. `ptx` is the library's text, or NULL. */
cupact_status catalog_index(catalog *kernels, const char *ptx);
/* Frees the entries, and not the symbols. */
void catalog_free(catalog *kernels);
/* Finds a symbol or a C++ name. The signature, which may be NULL, chooses among overloads. */
cupact_status catalog_find(const catalog *kernels, const char *name, const char *source,
                           size_t *index);
