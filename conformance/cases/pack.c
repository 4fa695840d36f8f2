/* PACK-3 to PACK-8: what a kernel receives for its arguments. */
#include <stdlib.h>

#include "case.h"
#include "echo.h"
#include "overlap.h"

static void fill_with_pattern(void *value, size_t bytes) {
    for (size_t i = 0; i < bytes; i++)
        ((unsigned char *)value)[i] = (unsigned char)(1 + i % 251);
}

/* ---- PACK-3 ---- */

/* Passes a third, negative zero, the least subnormal, infinity and a quiet NaN with a payload. */
static void expect_floats_arrive(const char *name, conform_type type, size_t bytes,
                                 uint64_t one_third, uint64_t infinity) {
    uint64_t sign = (uint64_t)1 << (8 * bytes - 1);
    uint64_t patterns[] = {one_third, sign, 1, infinity, infinity | infinity >> 1 | 5};
    echo target = echo_new(name, bytes);
    require_launch_accepted();
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
        echo_check(
            &target,
            &(conform_arg){
                .kind = CONFORM_ARG_SCALAR, .type = type, .data = &patterns[i], .bytes = bytes},
            1);
}

CASE("PACK-3.1", FORCED, "Bool, integers, float, double and pointers arrive bit for bit") {
    expect_arrives("echo_integers",
                   ARGS(SCALAR(BOOL, bool, true), SCALAR(INT8, int8_t, INT8_MIN),
                        SCALAR(INT16, int16_t, INT16_MIN), SCALAR(INT32, int32_t, INT32_MIN),
                        SCALAR(INT64, int64_t, INT64_MIN + 1), SCALAR(UINT8, uint8_t, UINT8_MAX),
                        SCALAR(UINT16, uint16_t, UINT16_MAX), SCALAR(UINT32, uint32_t, UINT32_MAX),
                        SCALAR(UINT64, uint64_t, UINT64_MAX - 1)));
    expect_floats_arrive("echo_float", CONFORM_FLOAT32, 4, 0x3eaaaaab, 0x7f800000);
    expect_floats_arrive("echo_double", CONFORM_FLOAT64, 8, 0x3fd5555555555555, 0x7ff0000000000000);
    echo target = echo_new("echo_pointer", sizeof(void *));
    const void *pointers[] = {target.out + 1, nullptr};
    for (size_t i = 0; i < sizeof pointers / sizeof *pointers; i++) {
        echo_launch(&target, ARGS(ARG_ADDRESS(pointers[i])));
        echo_expect(&target, ARGS(STRUCT(pointers[i])));
    }
}

CASE("PACK-3.2", FORCED, "A half arrives bit for bit") {
    expect_floats_arrive("echo_half", CONFORM_FLOAT16, 2, 0x3555, 0x7c00);
}

CASE("PACK-3.3", FORCED, "A bfloat16 arrives bit for bit") {
    expect_floats_arrive("echo_bfloat16", CONFORM_BFLOAT16, 2, 0x3eab, 0x7f80);
}

CASE("PACK-3.4", FORCED, "Complex numbers arrive bit for bit") {
    expect_arrives("echo_complex", ARGS(SCALAR(COMPLEX64, float, 1.0F / 3, -0.0F),
                                        SCALAR(COMPLEX128, double, -0.0, 1.0 / 3)));
}

/* ---- PACK-4 ---- */

#define CHAR(value) SCALAR(INT8, int8_t, value)

/* Static, so that its padding is zero whether or not it is copied. */
static const padded sample = {'t', 1.0 / 3, -2};

#define PADDED_ARGS ARGS(CHAR('a'), STRUCT(sample), CHAR('c'))

static echo require_padded_arrives(void) {
    return require_arrives("echo_padded", PADDED_ARGS);
}

CASE("PACK-4.1", FORCED, "Vectors, a padded struct and an over-aligned one arrive intact") {
    int32_t four[] = {1, -2, 3, -4};
    float two[] = {0.5F, 1.5F}, three[] = {2.5F, 3.5F, 4.5F};
    expect_arrives("echo_vectors", ARGS(STRUCT(four), CHAR('b'), STRUCT(two), STRUCT(three)));
    expect_arrives("echo_padded", PADDED_ARGS);
    over_aligned value;
    fill_with_pattern(&value, sizeof value);
    expect_arrives("echo_over_aligned", ARGS(CHAR('a'), STRUCT(value), SCALAR(INT32, int32_t, -7)));
}

/* ---- PACK-5 ---- */

/* `converted` is the value as the parameter's type. */
static void expect_converted(const char *name, conform_arg value, conform_arg converted) {
    echo target = require_arrives(name, &converted, 1);
    memset(target.out, 0, converted.bytes);
    if (echo_try(&target, &value, 1))
        echo_expect(&target, &converted, 1);
}

/* The parameter has 32 bits and cannot hold `value`. */
static void expect_out_of_range(const char *name, conform_arg valid, conform_arg value) {
    echo target = require_arrives(name, &valid, 1);
    if (!echo_try(&target, &value, 1))
        return;
    stream_finish(target.stream);
    uint32_t arrived;
    memcpy(&arrived, target.out, sizeof arrived);
    case_fail("a value that its parameter cannot hold is refused", "%s received 0x%08x", name,
              arrived);
}

#define AN_INT SCALAR(INT32, int32_t, 1)
#define AN_UNSIGNED SCALAR(UINT32, uint32_t, 1)
constexpr int64_t TOO_WIDE = ((int64_t)1 << 32) + 5;

CASE("PACK-5.1", FORCED, "A plain number for a floating-point parameter is converted or refused") {
    expect_converted("echo_float", REAL(1.5), SCALAR(FLOAT32, float, 1.5F));
    expect_converted("echo_float", INTEGER(3), SCALAR(FLOAT32, float, 3));
    expect_converted("echo_double", INTEGER(3), SCALAR(FLOAT64, double, 3));
    expect_converted("echo_half", REAL(1.5), SCALAR(FLOAT16, uint16_t, 0x3e00));
}

CASE("PACK-5.2", FORCED, "A plain number that an integer parameter cannot hold is refused") {
    expect_out_of_range("store", AN_INT, INTEGER(TOO_WIDE));
    expect_out_of_range("store", AN_INT, INTEGER((int64_t)INT32_MAX + 1));
    expect_out_of_range("store", AN_INT, INTEGER((int64_t)INT32_MIN - 1));
    expect_out_of_range("echo_unsigned", AN_UNSIGNED, INTEGER(-1));
    expect_out_of_range("store", AN_INT, REAL(1.5));
}

CASE("PACK-5.3", FORCED, "A value of another type is neither reinterpreted nor truncated") {
    expect_converted("echo_float", SCALAR(INT32, int32_t, 3), SCALAR(FLOAT32, float, 3));
    expect_converted("store", SCALAR(FLOAT32, float, 3), SCALAR(INT32, int32_t, 3));
    expect_out_of_range("echo_unsigned", AN_UNSIGNED, SCALAR(INT32, int32_t, -1));
    expect_converted("echo_float", SCALAR(FLOAT64, double, 1.5), SCALAR(FLOAT32, float, 1.5F));
    expect_out_of_range("store", AN_INT, SCALAR(INT64, int64_t, TOO_WIDE));
}

/* ---- PACK-6 ---- */

static _Atomic(const char *) refusal;

/* The verdict comes first, since the driver may crash on what it is given. */
static void forbid_launch(const observed_call *call, void *) {
    case_fail(refusal, "the arguments reached %s", call->name);
}

static void forbid_launches_from_now(void) {
    PREMISE(observer_count(KERNEL_LAUNCHES), "a valid launch that the observer sees");
    observer_watch(KERNEL_LAUNCHES, forbid_launch, nullptr);
}

static void expect_refused(const echo *target, const char *expected, const conform_arg *values,
                           size_t count) {
    refusal = expected;
    EXPECT(!echo_try(target, values, count), expected, "the launch was accepted");
}

CASE("PACK-6.1", FORCED, "One argument too few or too many is refused") {
    observer_start();
    echo target = require_arrives("store", ARGS(AN_INT));
    forbid_launches_from_now();
    expect_refused(&target, "a missing argument is refused", nullptr, 0);
    expect_refused(&target, "an extra argument is refused", ARGS(AN_INT, AN_INT));
}

CASE("PACK-6.2", FORCED, "A struct that is too short or too long is refused") {
    unsigned char shorter[sizeof(padded) - 8] = {}, longer[sizeof(padded) + 8] = {};
    observer_start();
    echo target = require_padded_arrives();
    forbid_launches_from_now();
    expect_refused(&target, "a short struct is refused",
                   ARGS(CHAR('a'), STRUCT(shorter), CHAR('c')));
    expect_refused(&target, "a long struct is refused", ARGS(CHAR('a'), STRUCT(longer), CHAR('c')));
}

/* ---- PACK-7 ---- */

static echo expect_largest_arrives(void) {
    static largest value;
    fill_with_pattern(&value, sizeof value);
    return expect_arrives("echo_largest", ARGS(STRUCT(value)));
}

CASE("PACK-7.1", FORCED, "Arguments of 32,764 bytes arrive") {
    expect_largest_arrives();
}

CASE("PACK-7.2", FORCED, "A kernel with parameters past the limit is an error") {
    echo target;
    CONTROL(target = expect_largest_arrives());
    static unsigned char too_large[sizeof(largest) + 4];
    char *ptx = strdup(suite_ptx());
    char *size = strstr(ptx, "[32756]");
    if (!size)
        case_skip("the PTX does not declare the largest parameter as expected");
    memcpy(size, "[32760]", sizeof "[32760]" - 1);
    /* Code may be compiled and loaded lazily, so the error may come at any step. */
    conform_object *library;
    bool launched = TRY(library_load, ptx, &library) &&
                    TRY(kernel_get, library, "echo_largest", "void* out, struct largest value",
                        &target.kernel) &&
                    echo_try(&target, ARGS(STRUCT(too_large)));
    free(ptx);
    EXPECT(!launched, "32,768 bytes of arguments are an error", "the launch was accepted");
    expect_largest_arrives();
}

/* ---- PACK-8 ---- */

CASE("PACK-8.1", FORCED, "Values are overwritten while their launch is still queued") {
    echo target = require_padded_arrives();
    memset(target.out, 0, sizeof sample + 2);
    padded value;
    memcpy(&value, &sample, sizeof value);
    int8_t letter = 'a';
    conform_arg first = {.kind = CONFORM_ARG_SCALAR, .type = CONFORM_INT8, .data = &letter};
    echo later = echo_beside(target, sizeof sample + 2);
    latch *gate = latch_new();
    latch_hold(gate, raw_stream(target.stream));
    echo_launch(&target, ARGS(first, STRUCT(value), CHAR('c')));
    letter = 'x';
    fill_with_pattern(&value, sizeof value);
    echo_launch(&later, ARGS(first, STRUCT(value), CHAR('z')));
    latch_open(gate);
    echo_expect(&target, PADDED_ARGS);
}

CASE("PACK-8.2", FORCED, "Values are overwritten before their graph is instantiated") {
    NEED(graph_create);
    echo target = require_padded_arrives();
    memset(target.out, 0, sizeof sample + 2);
    padded value;
    memcpy(&value, &sample, sizeof value);
    conform_object *graph, *node, *executable;
    DO(graph_create, &graph);
    DO(graph_add, graph,
       KERNEL_WORK(target.kernel, ARG_ADDRESS(target.out), CHAR('a'), STRUCT(value), CHAR('c')),
       nullptr, &node);
    fill_with_pattern(&value, sizeof value);
    DO(instantiate, graph, &executable);
    DO(enqueue, target.stream, GRAPH_WORK(executable));
    echo_expect(&target, PADDED_ARGS);
}

CASE("PACK-8.3", FORCED, "A number is overwritten while its launch is still queued") {
    echo target = require_arrives("store", ARGS(SCALAR(INT32, int32_t, 1)));
    echo later = echo_beside(target, sizeof(int32_t));
    int32_t number = 2;
    conform_arg value = {.kind = CONFORM_ARG_SCALAR, .type = CONFORM_INT32, .data = &number};
    latch *gate = stream_stall(target.stream);
    echo_launch(&target, &value, 1);
    number = 3;
    echo_launch(&later, &value, 1);
    latch_open(gate);
    echo_expect(&target, ARGS(SCALAR(INT32, int32_t, 2)));
}
