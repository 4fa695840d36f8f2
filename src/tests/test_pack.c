#include <math.h>

#include "test.h"

static unsigned char *echoed;

/* Launches an echo kernel of one value, declared with `type`. */
static cupact_status echo(const char *name, const char *type, cupact_arg value) {
    char signature[100];
    snprintf(signature, sizeof signature, "void* out, %s value", type);
    test_subject = type;
    cupact_kernel *kernel = nullptr;
    OK(cupact_library_kernel(suite_library(), name, type ? signature : nullptr, &kernel));
    echoed = echoed ? echoed : pinned(64);
    cupact_status status = LAUNCH(kernel, nullptr, cupact_arg_address(echoed), value);
    cupact_release(kernel);
    return status == CUPACT_OK ? cupact_stream_synchronize(nullptr) : status;
}

#define ARRIVES(name, type, value, as, ...)                                                        \
    (OK(echo(name, type, value)),                                                                  \
     CHECK(memcmp(echoed, (const char *)&(as){__VA_ARGS__}, sizeof(as)) == 0))
#define SCALAR(type, as, ...) cupact_arg_scalar(CUPACT_##type, &(as){__VA_ARGS__})

TEST(an_integer_fits_or_is_refused) {
    ARRIVES("echo_half", "short", cupact_arg_int(-32768), int16_t, -32768);
    REFUSED(echo("echo_half", "short", cupact_arg_int(-32769)), RANGE,
            "kernel echo_half: argument 2 (short value): expected an integer in the range -32768 "
            "to 32767, got -32769");
    ARRIVES("echo_unsigned", "unsigned", cupact_arg_uint(UINT32_MAX), uint32_t, UINT32_MAX);
    REFUSED(echo("echo_unsigned", "unsigned", cupact_arg_int(-1)), RANGE, "got -1");
    REFUSED(echo("echo_pointer", "long", cupact_arg_uint(1ULL << 63)), RANGE,
            "9223372036854775808");
    REFUSED(echo("echo_unsigned", "int", cupact_arg_real(2)), TYPE, "a floating-point number");
    ARRIVES("echo_pointer", "long", SCALAR(INT8, int8_t, -3), int64_t, -3);
    ARRIVES("echo_pointer", "long", SCALAR(UINT8, uint8_t, 253), int64_t, 253);
    REFUSED(echo("echo_unsigned", "int", SCALAR(FLOAT32, float, 1)), TYPE, "the float32 value 1");
    REFUSED(echo("echo_unsigned", "int", cupact_arg_bytes("abcd", 4)), TYPE, "got 4 bytes");
}

TEST(floating_point_rounds_but_never_overflows) {
    ARRIVES("echo_float", "float", cupact_arg_real(0.1), float, 0.1F);
    ARRIVES("echo_float", "float", cupact_arg_real(-INFINITY), float, -INFINITY);
    ARRIVES("echo_float", "float", cupact_arg_uint(UINT64_MAX), float, 0x1p64F);
    REFUSED(echo("echo_float", "float", cupact_arg_real(1e39)), RANGE, "range of float32");
    REFUSED(echo("echo_half", "half", cupact_arg_real(65520)), RANGE, "range of float16");
    ARRIVES("echo_half", "half", cupact_arg_real(65519.9), uint16_t, 0x7BFF);
    ARRIVES("echo_half", "half", cupact_arg_real(-1e-300), uint16_t, 0x8000);
    ARRIVES("echo_half", "half", cupact_arg_real(INFINITY), uint16_t, 0x7C00);
    ARRIVES("echo_half", "half", cupact_arg_real(NAN), uint16_t, 0x7E00);
    ARRIVES("echo_double", "double", SCALAR(FLOAT16, uint16_t, 0xFC00), double, -INFINITY);
    ARRIVES("echo_double", "double", SCALAR(BFLOAT16, uint16_t, 0xBFC0), double, -1.5);
    ARRIVES("echo_float", "float", SCALAR(FLOAT64, double, 2.5), float, 2.5F);
    REFUSED(echo("echo_float", "float", cupact_arg_complex(1, 0)), TYPE, "a complex number");
    REFUSED(echo("echo_float", "float", SCALAR(FLOAT8_E4M3, uint8_t, 1)), TYPE, "float8_e4m3");
}

static double short_float_value(unsigned bits, int fraction_bits) {
    int bias = (1 << (14 - fraction_bits)) - 1;
    int exponent = (int)(bits >> fraction_bits);
    double fraction = ldexp(bits & ((1U << fraction_bits) - 1), -fraction_bits);
    return exponent ? ldexp(1 + fraction, exponent - bias) : ldexp(fraction, 1 - bias);
}

/* Around the midpoint of two neighbours is where rounding twice would show. */
static void check_rounding(const char *name, int fraction_bits, unsigned largest) {
    enum {
        SAMPLES = 2000,
        PROBES = 4
    };
    cupact_kernel *kernel = suite_kernel(name);
    uint16_t (*got)[PROBES] = pinned(SAMPLES * sizeof *got);
    unsigned lower[SAMPLES];
    for (unsigned i = 0; i < SAMPLES; i++) {
        lower[i] = i < 4 ? (i % 2 << fraction_bits) + i / 2 * ((1U << fraction_bits) - 1)
                         : random_below(largest);
        double low = short_float_value(lower[i], fraction_bits);
        double middle = (low + short_float_value(lower[i] + 1, fraction_bits)) / 2;
        double probes[PROBES] = {-low, nextafter(middle, 0), middle, nextafter(middle, INFINITY)};
        for (int j = 0; j < PROBES; j++)
            OK(LAUNCH(kernel, nullptr, cupact_arg_address(&got[i][j]), cupact_arg_real(probes[j])));
    }
    OK(cupact_stream_synchronize(nullptr));
    for (unsigned i = 0; i < SAMPLES; i++)
        CHECK(got[i][0] == (lower[i] | 0x8000) && got[i][1] == lower[i] &&
              got[i][2] == lower[i] + lower[i] % 2 && got[i][3] == lower[i] + 1);
}

TEST(half_and_bfloat16_round_to_nearest_even) {
    check_rounding("echo_half", 10, 0x7BFF);
    check_rounding("echo_bfloat16", 7, 0x7F7F);
    for (unsigned bits = 0; bits < 0x7C00; bits += 331)
        ARRIVES("echo_double", "double", SCALAR(FLOAT16, uint16_t, bits), double,
                short_float_value(bits, 10));
}

TEST(complex_numbers_take_any_number) {
    cupact_kernel *kernel = suite_kernel("echo_complex");
    struct {
        float a[2];
        double b[2];
    } *out = pinned(sizeof *out);
    OK(LAUNCH(kernel, nullptr, cupact_arg_address(out),
              cupact_arg_scalar(CUPACT_COMPLEX128, (double[]){1, -2}),
              cupact_arg_scalar(CUPACT_COMPLEX64, (float[]){3, 4})));
    OK(cupact_stream_synchronize(nullptr));
    CHECK(out->a[0] == 1 && out->a[1] == -2 && out->b[0] == 3 && out->b[1] == 4);
    OK(LAUNCH(kernel, nullptr, cupact_arg_address(out), cupact_arg_int(5), cupact_arg_real(6)));
    OK(cupact_stream_synchronize(nullptr));
    CHECK(out->a[0] == 5 && out->a[1] == 0 && out->b[0] == 6 && out->b[1] == 0);
    REFUSED(LAUNCH(kernel, nullptr, cupact_arg_address(out), cupact_arg_complex(1e300, 0),
                   cupact_arg_int(0)),
            RANGE, "complex64");
}

TEST(a_vector_takes_its_lanes_or_its_bytes) {
    cupact_arg lanes[] = {cupact_arg_int(1), cupact_arg_int(-2), cupact_arg_int(3),
                          cupact_arg_int(70000)};
    ARRIVES("echo_unsigned", "short2", cupact_arg_lanes(lanes, 2), uint32_t, 0xFFFE0001);
    ARRIVES("echo_unsigned", "short2", cupact_arg_bytes("\1\2\3\4", 4), uint32_t, 0x04030201);
    REFUSED(echo("echo_unsigned", "short2", cupact_arg_lanes(lanes + 2, 2)), RANGE, "lane 2");
    REFUSED(echo("echo_unsigned", "short2", cupact_arg_lanes(lanes, 3)), TYPE,
            "expected 2 numbers of type int16, or 4 bytes, got a list of 3");
    REFUSED(echo("echo_unsigned", "Pair", cupact_arg_int(1)), TYPE, "the 4 bytes of a struct");
    REFUSED(echo("echo_unsigned", "Pair", cupact_arg_bytes(nullptr, 4)), TYPE,
            "the 4 bytes of a struct");
}

TEST(without_a_signature_only_typed_values_pass) {
    ARRIVES("echo_float", nullptr, SCALAR(FLOAT32, float, 1.5F), float, 1.5F);
    ARRIVES("echo_unsigned", nullptr, cupact_arg_bytes("\1\0\0\0", 4), uint32_t, 1);
    REFUSED(echo("echo_float", nullptr, cupact_arg_real(1.5)), TYPE,
            "argument 2: expected a value of 4 bytes that carries its type");
    REFUSED(echo("echo_float", nullptr, SCALAR(FLOAT64, double, 1.5)), TYPE, "float64");
    REFUSED(echo("echo_float", nullptr, cupact_arg_address(nullptr)), TYPE, "got an address");
    cupact_buffer *buffer = new_buffer(4);
    ARRIVES("echo_pointer", nullptr, cupact_arg_buffer(buffer), void *,
            cupact_buffer_array(buffer)->address);
}

static cupact_status pass_array(const char *pointer, cupact_type type, uintptr_t address) {
    return echo("echo_pointer", pointer,
                cupact_arg_array(&(cupact_array){.address = (void *)address, .type = type}));
}

TEST(a_pointer_takes_arrays_of_its_element_type) {
    OK(pass_array("void*", CUPACT_OPAQUE, 1));
    OK(pass_array("struct Particle*", CUPACT_FLOAT32, 4));
    OK(pass_array("double*", CUPACT_UNTYPED, 8));
    OK(pass_array("char*", CUPACT_UINT8, 1));
    OK(pass_array("float4*", CUPACT_FLOAT32, 16));
    OK(pass_array("float2*", CUPACT_COMPLEX64, 8));
    OK(pass_array("double2*", CUPACT_COMPLEX128, 16));
    OK(pass_array("float**", CUPACT_INT64, 8));
    REFUSED(pass_array("float**", CUPACT_FLOAT32, 8), TYPE, "got an array of float32");
    REFUSED(pass_array("int*", CUPACT_UINT32, 4), TYPE, "array of int32, got an array of uint32");
    REFUSED(pass_array("float4*", CUPACT_FLOAT32, 8), INVALID, "aligned to 16 bytes");
    ARRIVES("echo_pointer", "int*", cupact_arg_int(4096), uint64_t, 4096);
    REFUSED(echo("echo_pointer", "void*", cupact_arg_int(-1)), RANGE,
            "an address or an array of any type");
    REFUSED(echo("echo_pointer", "int*", SCALAR(BOOL, bool, true)), TYPE, "the bool value 1");
    REFUSED(echo("echo_pointer", "int*", cupact_arg_buffer(nullptr)), INVALID, "array is NULL");
    REFUSED(echo("echo_pointer", "int*",
                 (cupact_arg){.kind = CUPACT_ARG_UNUSABLE, .as.description = "a str"}),
            TYPE, "got a str");
}

TEST(only_a_row_major_layout_passes_unless_strided) {
    static const struct {
        int64_t shape[3], strides[3];
        bool has_gaps;
        size_t elements;
    } layouts[] = {
        {{2, 3, 4}, {12, 4, 1}, false, 24}, {{2, 3, 4}, {1, 8, 2}, true, 24},
        {{1, 3, 1}, {99, 1, 0}, false, 3},  {{0, 3, 4}, {7, 7, 7}, false, 0},
        {{2, 3, 4}, {24, 8, 2}, true, 47},  {{2, 2, 1}, {0, 1, 1}, true, 2},
        {{2, 2, 1}, {1, 1, 1}, true, 3},    {{1, 1, 4}, {4, 4, -1}, true, 4},
    };
    for (size_t i = 0; i < COUNT(layouts); i++) {
        cupact_array array = {.address = pinned(4)};
        cupact_array_set_layout(&array, 4, 3, layouts[i].shape, layouts[i].strides);
        CHECK(array.has_gaps == layouts[i].has_gaps && array.bytes == 4 * layouts[i].elements);
        if (array.has_gaps)
            REFUSED(echo("echo_pointer", "void*", cupact_arg_array(&array)), INVALID,
                    "cupact.strided");
        array.strided = array.has_gaps;
        OK(echo("echo_pointer", "void*", cupact_arg_array(&array)));
    }
}
