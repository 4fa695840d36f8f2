/* CLEAN-11. Nothing tells the runtime when a caller drops an array. So each device has a hash table
 * of the allocations under unfinished work, and now and then asks which of them are still held. An
 * allocation gets its account with the first fence that keeps it, and loses it with the last. */
#include "stream.h"

/* The table is searched for dropped memory once for each this many new bytes. */
constexpr size_t BYTES_BETWEEN_SCANS = CUPACT_MAX_KEPT_BYTES / 16;

typedef struct account {
    allocation memory;
    size_t uses; /* 0 in a free place. */
    uint64_t latest_launch;
} account;

typedef struct ledger {
    /* Held across a driver call, it would make one launch wait for another (LAUNCH-4). The owner
     * hook `is_held` runs under it, and would deadlock if it took the host lock or called cupact.
     */
    pthread_mutex_t lock;
    account *accounts;
    size_t capacity, count; /* The capacity is a power of two, and at least twice the count. */
    atomic_size_t bytes;    /* Read without the lock too, as a hint. */
    size_t unscanned_bytes;
    uint64_t launches;
} ledger;

static ledger ledgers[MAX_DEVICES] = {[0 ... MAX_DEVICES - 1].lock = PTHREAD_MUTEX_INITIALIZER};

static size_t home_of(const ledger *book, const void *identity) {
    return ((uintptr_t)identity * 0x9E3779B97F4A7C15U >> 32) & (book->capacity - 1);
}

/* Its account, or the free place where that belongs. */
static account *find(const ledger *book, const void *identity) {
    size_t place = home_of(book, identity);
    while (book->accounts[place].uses && book->accounts[place].memory.identity != identity)
        place = (place + 1) & (book->capacity - 1);
    return &book->accounts[place];
}

SLOW_PATH static bool grow(ledger *book) {
    size_t old_capacity = book->capacity;
    size_t capacity = old_capacity ? old_capacity * 2 : 64;
    account *old = book->accounts;
    account *grown = calloc(capacity, sizeof *grown);
    if (!grown)
        return false;
    book->accounts = grown;
    book->capacity = capacity;
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i].uses)
            *find(book, old[i].memory.identity) = old[i];
    free(old);
    return true;
}

static void add(ledger *book, allocation *memory) {
    if (book->count * 2 >= book->capacity && !grow(book)) {
        memory->bytes = 0; /* It is still kept, and only goes uncounted. */
        return;
    }
    account *found = find(book, memory->identity);
    if (found->uses++ == 0) {
        found->memory = *memory;
        book->count++;
        book->bytes += memory->bytes;
        book->unscanned_bytes += memory->bytes;
    }
    found->latest_launch = book->launches;
}

static void subtract(ledger *book, const allocation *memory) {
    account *found = find(book, memory->identity);
    assert(found->uses > 0);
    if (--found->uses)
        return;
    book->count--;
    book->bytes -= found->memory.bytes;
    /* A search stops at a free place, so the accounts that follow this one are placed anew. */
    for (size_t place = (size_t)(found - book->accounts);;) {
        place = (place + 1) & (book->capacity - 1);
        account moved = book->accounts[place];
        if (!moved.uses)
            return;
        book->accounts[place].uses = 0;
        *find(book, moved.memory.identity) = moved;
    }
}

void ledger_add(const device *gpu, keepalive *all) {
    ledger *book = &ledgers[gpu->index];
    pthread_mutex_lock(&book->lock);
    book->launches++;
    for (size_t i = 0; i < all->count; i++)
        if (all->items[i].memory.bytes)
            add(book, &all->items[i].memory);
    pthread_mutex_unlock(&book->lock);
}

void ledger_remove(const device *gpu, keepalive *all) {
    if (!all->has_large_memory)
        return;
    all->has_large_memory = false;
    ledger *book = &ledgers[gpu->index];
    pthread_mutex_lock(&book->lock);
    for (size_t i = 0; i < all->count; i++)
        if (all->items[i].memory.bytes)
            subtract(book, &all->items[i].memory);
    pthread_mutex_unlock(&book->lock);
}

/* One launch may always stay ahead, however much it keeps, so that the GPU does not run dry. */
static bool is_full(ledger *book) {
    if (book->unscanned_bytes < BYTES_BETWEEN_SCANS)
        return false;
    size_t dropped_bytes = 0;
    uint64_t launch = 0;
    bool from_several_launches = false;
    for (const account *item = book->accounts; item < book->accounts + book->capacity; item++)
        if (item->uses && !allocation_is_held(&item->memory, item->uses)) {
            from_several_launches |= launch && launch != item->latest_launch;
            launch = item->latest_launch;
            dropped_bytes += item->memory.bytes;
        }
    if (dropped_bytes > CUPACT_MAX_KEPT_BYTES && from_several_launches)
        return true;
    book->unscanned_bytes = 0;
    return false;
}

bool ledger_has_no_room(const device *gpu, const keepalive *all) {
    ledger *book = &ledgers[gpu->index];
    if (book->bytes <= CUPACT_MAX_KEPT_BYTES)
        return false;
    pthread_mutex_lock(&book->lock);
    bool brings_more = false;
    for (const kept *item = all->items; item < all->items + all->count; item++)
        brings_more |= item->memory.bytes && !item->memory.was_launched &&
                       !find(book, item->memory.identity)->uses;
    bool no_room = brings_more && is_full(book);
    pthread_mutex_unlock(&book->lock);
    return no_room;
}
