/* SplitMix64, with a sequence for each thread. */
#include <stdlib.h>

#include "internal.h"

static thread_local uint64_t state;
static thread_local bool seeded;

void random_seed_thread(uint64_t seed) {
    state = seed;
    seeded = true;
}

uint64_t random_next(void) {
    if (!seeded) {
        /* The main thread, or one that the case did not start. */
        static atomic_uint_fast64_t threads;
        const char *seed = getenv("CUPACT_SEED");
        uint64_t ordinal = atomic_fetch_add_explicit(&threads, 1, memory_order_relaxed);
        random_seed_thread((seed ? strtoull(seed, nullptr, 10) : 0) ^ (ordinal << 48));
    }
    uint64_t value = state += 0x9e3779b97f4a7c15;
    value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
    value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
    return value ^ (value >> 31);
}

uint64_t random_below(uint64_t bound) {
    return bound ? random_next() % bound : 0;
}
