#include "ledger.h"

#include "buffer.h"

/* Smaller arrays are bounded well enough by the length of the driver's queue. */
#define LARGE_ARRAY_BYTES (64 << 10)

/* Memory that is launched again and again counts once. */
static bool is_counted(const ledger *account, allocation whole) {
    if (whole.bytes < LARGE_ARRAY_BYTES)
        return true;
    for (size_t i = 0; i < LARGE_ARRAYS_REMEMBERED; i++)
        if (account->large[i].identity == whole.identity &&
            account->large[i].fence_number > account->removed)
            return true;
    return false;
}

static void remember(ledger *account, allocation whole) {
    size_t stalest = 0;
    for (size_t i = 1; i < LARGE_ARRAYS_REMEMBERED; i++)
        if (account->large[i].fence_number < account->large[stalest].fence_number)
            stalest = i;
    account->large[stalest].identity = whole.identity;
    account->large[stalest].fence_number = account->added;
}

/* One launch may always stay ahead, so that the GPU does not run dry. */
static void update_fullness(ledger *account) {
    bool full = account->bytes > CUPACT_MAX_KEPT_BYTES && account->charged_fences > 1;
    atomic_store_explicit(&account->is_full, full, memory_order_relaxed);
}

bool ledger_has_no_room(ledger *account, const cupact_work *work) {
    const cupact_array *array = NULL;
    for (size_t cursor = 0; account->is_full && (array = work_next_kept(work, &cursor));)
        if (!is_counted(account, allocation_of(array)))
            return true;
    return false;
}

size_t ledger_add(ledger *account, const cupact_work *work) {
    account->added++;
    size_t charge = 0;
    const cupact_array *array = NULL;
    for (size_t cursor = 0; work && (array = work_next_kept(work, &cursor));) {
        allocation whole = allocation_of(array);
        if (!is_counted(account, whole)) {
            remember(account, whole);
            charge += whole.bytes;
        }
    }
    if (charge) {
        account->bytes += charge;
        account->charged_fences++;
        update_fullness(account);
    }
    return charge;
}

void ledger_remove(ledger *account, size_t fences, size_t charged_fences, size_t bytes) {
    account->removed += fences;
    account->charged_fences -= charged_fences;
    account->bytes -= bytes;
    update_fullness(account);
}
