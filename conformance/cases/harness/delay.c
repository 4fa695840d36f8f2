/* compute-sanitizer makes some calls, and exit, wait for the GPU. Under it, and only there, a case
 * that has run out of time says nothing about the implementation. */
#include <stdlib.h>

#include "internal.h"

typedef struct limit {
    const int *expired;
    struct limit *next;
} limit;

static atomic_bool delayed;
static _Atomic(limit *) limits;

bool under_compute_sanitizer(void) {
    return getenv("CUPACT_COMPUTE_SANITIZER") != nullptr;
}

void delay_note(void) {
    delayed = true;
}

void delay_watch(const int *expired) {
    if (!under_compute_sanitizer())
        return;
    limit *added = allocate(sizeof *added);
    *added = (limit){expired, limits};
    while (!atomic_compare_exchange_weak(&limits, &added->next, added))
        continue;
}

bool delay_excuses(void) {
    if (!under_compute_sanitizer())
        return false;
    for (const limit *each = limits; each; each = each->next)
        if (__atomic_load_n(each->expired, __ATOMIC_SEQ_CST))
            return true;
    return delayed;
}
