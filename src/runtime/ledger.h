/* How much memory a lane's fences keep alive. The lane's lock guards it. */
#pragma once

#include "bundle.h"

#define LARGE_ARRAYS_REMEMBERED 16

typedef struct ledger {
    uint64_t added, removed; /* Fences so far. They leave in the order that they came. */
    size_t bytes, charged_fences;
    atomic_bool is_full; /* May be read without the lock. */
    struct {
        const void *identity;
        uint64_t fence_number;
    } large[LARGE_ARRAYS_REMEMBERED];
} ledger;

/* Whether the work would add to a ledger that is full. */
bool ledger_has_no_room(ledger *account, const cupact_work *work);
/* Enters the next fence, and gives its charge. `work` may be NULL. */
size_t ledger_add(ledger *account, const cupact_work *work);
void ledger_remove(ledger *account, size_t fences, size_t charged_fences, size_t bytes);
