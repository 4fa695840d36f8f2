/* INIT-7: a kernel's first launches. */
#include "case.h"
#include "overlap.h"

constexpr int THREADS = 8;
constexpr int STORED = 7;

/* It has never been launched, and leaves as much to its first launch as the library can. */
static conform_object *new_store(void) {
    conform_object *store;
    if (adapter->kernel_tuned)
        DO(kernel_tuned, &store);
    else
        store = kernel_from(own_library(), "store");
    return store;
}

/* Tuning runs a kernel many times, so only its result is checked. */
static void expect_stores(void *store) {
    conform_object *stream = new_stream();
    int *out = mapped(sizeof *out);
    DO(enqueue, stream, KERNEL_WORK(store, ARG_ADDRESS(out), ARG_I32(STORED)));
    stream_finish(stream);
    EXPECT(*out == STORED, "a first launch runs its kernel", "it stored %d, not %d", *out, STORED);
}

CASE("INIT-7.1", FORCED, "A kernel is launched in the middle of its first launch") {
    CONTROL(expect_stores(new_store()));
    const char *calls[] = {CODE_LOADS " cuKernel* cuFunc* " KERNEL_LAUNCHES, KERNEL_LAUNCHES};
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        action launch = ACTION(expect_stores, new_store());
        /* Long enough for the second to compile and tune, if the library lets it. */
        overlap_at(calls[i], PARK_ON_ENTRY, PATIENCE / 4, launch, launch);
    }
}

static void race_first_launch(int, void *store) {
    expect_stores(store);
}

CASE("INIT-7.2", STRESS, "Many threads make a kernel's first launch together") {
    CONTROL(expect_stores(new_store()));
    race(THREADS, race_first_launch, new_store());
}
