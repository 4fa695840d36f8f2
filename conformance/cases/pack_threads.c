/* PACK-1 and PACK-2: launches that pack at the same time. */
#include "case.h"
#include "echo.h"
#include "overlap.h"

/* ---- PACK-1 ---- */

constexpr int THREADS = 8;
constexpr int KINDS = 4;
constexpr int BURST = 100;
constexpr int ENOUGH_CUT_INS = 3000;

static const struct {
    const char *kernel;
    conform_type type;
    size_t bytes;
} kinds[KINDS] = {
    {"store", CONFORM_INT32, 4},
    {"echo_unsigned", CONFORM_UINT32, 4},
    {"echo_float", CONFORM_FLOAT32, 4},
    {"echo_double", CONFORM_FLOAT64, 8},
};

static echo echoes[THREADS];

/* Launches with `count` types back to back, since threads that wait for results seldom meet. */
static void pass_kind(int thread, unsigned first_subtype, int count) {
    int kind = thread % KINDS;
    uint64_t bits[BURST];
    conform_arg values[BURST];
    echo targets[BURST];
    for (int i = 0; i < count; i++) {
        bits[i] = 0x4040000040400000 + random_below(1 << 20); /* Finite as any of the kinds. */
        values[i] = (conform_arg){.kind = CONFORM_ARG_SCALAR,
                                  .type = kinds[kind].type,
                                  .subtype = first_subtype + i * KINDS,
                                  .data = &bits[i],
                                  .bytes = kinds[kind].bytes};
        targets[i] = echoes[thread];
        targets[i].out += i * sizeof *bits;
    }
    race_align();
    for (int i = 0; i < count; i++) {
        echo_launch(&targets[i], &values[i], 1);
        race_step();
    }
    for (int i = 0; i < count; i++)
        echo_expect(&targets[i], &values[i], 1);
}

static void race_kinds(void (*body)(int index, void *data)) {
    for (int i = 0; i < THREADS; i++)
        echoes[i] = echo_new(kinds[i % KINDS].kernel, BURST * sizeof(uint64_t));
    race(THREADS, body, nullptr);
}

static int pass_types_alone(void) {
    const uint64_t bits = 0x4040000040400000;
    for (int i = 0; i < KINDS; i++)
        expect_arrives(kinds[i].kernel,
                       &(conform_arg){.kind = CONFORM_ARG_SCALAR,
                                      .type = kinds[i].type,
                                      .data = &bits,
                                      .bytes = kinds[i].bytes},
                       1);
    return 0;
}

static void pass_built_in_type(int index, void *) {
    pass_kind(index, 0, 1);
}

CASE("PACK-1.1", STRESS, "The first launches of a process come together") {
    control_in_child(pass_types_alone);
    race_kinds(pass_built_in_type);
}

/* In each round, two threads share each of several new types. */
static void pass_new_types(int index, void *) {
    static atomic_bool enough;
    double deadline = seconds_now() + PATIENCE / 2;
    for (unsigned round = 0; !enough; round++) {
        pass_kind(index, 1 + round * BURST * KINDS + (unsigned)index % KINDS, BURST);
        if (index == 0)
            enough = race_cut_ins() >= ENOUGH_CUT_INS || seconds_now() > deadline;
        race_align();
    }
}

CASE("PACK-1.2", STRESS, "Threads pass derived types for the first time together") {
    CONTROL(pass_types_alone());
    race_kinds(pass_new_types);
}

/* ---- PACK-2 ---- */

typedef struct word_launch {
    echo target;
    int32_t value;
} word_launch;

static void launch_word(void *data) {
    const word_launch *self = data;
    echo_check(&self->target, ARGS(SCALAR(INT32, int32_t, self->value)));
}

static int launch_here(probe *self, const char *) {
    launch_word(self->data);
    return 0;
}

static int launch_elsewhere(probe *self, const char *) {
    on_new_thread(launch_word, self->data);
    return 0;
}

static void expect_conversion_harmless(int (*meanwhile)(probe *self, const char *text)) {
    echo outer = require_arrives("store", ARGS(SCALAR(INT32, int32_t, 1)));
    conform_arg alone = {.kind = CONFORM_ARG_CONVERT,
                         .integer = 4,
                         .payload = &probe_new(nullptr, nullptr)->payload};
    CONTROL(echo_launch(&outer, &alone, 1), echo_expect(&outer, ARGS(SCALAR(INT32, int32_t, 4))));
    word_launch inner = {echo_beside(outer, sizeof(int32_t)), 2};
    probe *conversion = probe_new(meanwhile, &inner);
    conform_arg value = {
        .kind = CONFORM_ARG_CONVERT, .integer = 3, .payload = &conversion->payload};
    echo_launch(&outer, &value, 1);
    EXPECT(conversion->runs, "the conversion runs", "it did not");
    echo_expect(&outer, ARGS(SCALAR(INT32, int32_t, 3)));
    echo_expect(&inner.target, ARGS(SCALAR(INT32, int32_t, 2)));
}

CASE("PACK-2.1", FORCED, "A conversion launches the same kernel, or lets another thread do so") {
    expect_conversion_harmless(launch_here);
    expect_conversion_harmless(launch_elsewhere);
}

CASE("PACK-2.2", FORCED, "Another thread launches before the driver has read the arguments") {
    word_launch first = {require_arrives("store", ARGS(SCALAR(INT32, int32_t, 1))), 2};
    word_launch second = {echo_beside(first.target, sizeof(int32_t)), 3};
    overlap(KERNEL_LAUNCHES, ACTION(launch_word, &first), ACTION(launch_word, &second));
}
