/* Fills with a value of any type. Wide patterns run the runtime's own kernel. */
#include <math.h>

#include "test.h"

static cupact_array typed(cupact_type type, size_t bytes) {
    return (cupact_array){pinned(bytes + 16), bytes, type, .memory = CUPACT_MEMORY_PINNED};
}

/* Nothing past the end was written either. */
static void check_filled(const cupact_array *array, const void *pattern, size_t bytes) {
    OK(cupact_stream_synchronize(nullptr));
    const char *memory = array->address;
    for (size_t at = 0; at < array->bytes; at += bytes)
        CHECK(memcmp(memory + at, pattern, bytes) == 0);
    CHECK(memcmp(memory + array->bytes, (char[16]){}, 16) == 0);
}

TEST(a_number_is_converted_to_the_arrays_type) {
    const struct {
        cupact_type type;
        cupact_arg value;
        const void *element;
    } fills[] = {
        {CUPACT_UNTYPED, cupact_arg_int(255), &(uint8_t){255}},
        {CUPACT_BOOL, cupact_arg_int(1), &(bool){true}},
        {CUPACT_INT16, cupact_arg_int(-2), &(int16_t){-2}},
        {CUPACT_INT64, cupact_arg_int(-100), &(int64_t){-100}},
        {CUPACT_INT64, cupact_arg_int(-1), &(int64_t){-1}},
        {CUPACT_UINT64, cupact_arg_uint(1ULL << 63), &(uint64_t){1ULL << 63}},
        {CUPACT_INT32, cupact_arg_real(0), &(int32_t){}},
        {CUPACT_OPAQUE, cupact_arg_int(0), &(char){}},
        {CUPACT_FLOAT16, cupact_arg_int(1), &(uint16_t){0x3C00}},
        {CUPACT_BFLOAT16, cupact_arg_real(1), &(uint16_t){0x3F80}},
        {CUPACT_FLOAT32, cupact_arg_real(-0.0), &(float){-0.0F}},
        {CUPACT_FLOAT64, cupact_arg_real(0.1), &(double){0.1}},
        {CUPACT_COMPLEX64, cupact_arg_complex(1, 2), (float[]){1, 2}},
        {CUPACT_COMPLEX128, cupact_arg_complex(0.1, -0.3), (double[]){0.1, -0.3}},
        {CUPACT_FLOAT8_E4M3, cupact_arg_real(-448), &(uint8_t){0xFE}},
        {CUPACT_FLOAT8_E4M3, cupact_arg_real(NAN), &(uint8_t){0x7F}},
        {CUPACT_FLOAT8_E5M2, cupact_arg_real(-INFINITY), &(uint8_t){0xFC}},
        {CUPACT_FLOAT8_E5M2, cupact_arg_scalar(CUPACT_FLOAT8_E5M2, "\x3D"), &(uint8_t){0x3D}},
    };
    for (size_t i = 0; i < COUNT(fills); i++) {
        test_subject = cupact_type_name(fills[i].type);
        size_t size = cupact_type_size(fills[i].type);
        cupact_array array = typed(fills[i].type, 301 * size);
        memset(array.address, 0x55, array.bytes);
        OK(cupact_fill_with(nullptr, &array, fills[i].value));
        check_filled(&array, fills[i].element, size);
    }
}

static double float8_value(unsigned code, int fraction_bits, int bias) {
    unsigned one = 1U << fraction_bits, exponent = code >> fraction_bits;
    return ldexp(code % one + (exponent ? one : 0),
                 (exponent ? (int)exponent : 1) - bias - fraction_bits);
}

TEST(float8_rounds_to_nearest_even) {
    for (int wide = 0; wide < 2; wide++) {
        cupact_array array = typed(wide ? CUPACT_FLOAT8_E5M2 : CUPACT_FLOAT8_E4M3, 1);
        for (unsigned code = 0; code < (wide ? 0x7BU : 0x7EU); code++) {
            double low = float8_value(code, wide ? 2 : 3, wide ? 15 : 7);
            double step = float8_value(code + 1, wide ? 2 : 3, wide ? 15 : 7) - low;
            for (unsigned quarters = 0; quarters < 4; quarters++) {
                OK(cupact_fill_with(nullptr, &array, cupact_arg_real(low + step * quarters / 4)));
                check_filled(&array, &(uint8_t){code + (quarters + code % 2 > 2)}, 1);
            }
        }
    }
}

TEST(a_pattern_fills_any_length_from_any_word) {
    static const char pattern[] = "0123456789abcdef";
    /* The last takes each of the kernel's threads more than once round its loop. */
    static const size_t counts[] = {0, 1, 63, 64, 65, 1100003};
    for (size_t bytes = 1; bytes <= 16; bytes *= 2) {
        for (size_t i = 0; i < COUNT(counts); i++) {
            cupact_array array = typed(CUPACT_FLOAT32, counts[i] * bytes + 4);
            array.address = (char *)array.address + 4;
            array.bytes -= 4;
            OK(cupact_fill_with(nullptr, &array, cupact_arg_bytes(pattern, bytes)));
            check_filled(&array, pattern, bytes);
            CHECK(((int *)array.address)[-1] == 0);
        }
    }
}

TEST(a_bad_fill_is_refused_with_its_cause) {
    const struct {
        cupact_type type;
        cupact_arg value;
        cupact_status status;
        const char *cause;
    } bad[] = {
        {CUPACT_INT8, cupact_arg_int(128), CUPACT_ERROR_RANGE, "out of the range of int8"},
        {CUPACT_UNTYPED, cupact_arg_int(256), CUPACT_ERROR_RANGE, "of uint8"},
        {CUPACT_INT32, cupact_arg_real(1.5), CUPACT_ERROR_TYPE, "no number of type int32"},
        {CUPACT_FLOAT8_E4M3, cupact_arg_real(465), CUPACT_ERROR_RANGE, "float8_e4m3"},
        {CUPACT_FLOAT8_E4M3, cupact_arg_real(INFINITY), CUPACT_ERROR_RANGE, "float8_e4m3"},
        {CUPACT_FLOAT8_E5M2, cupact_arg_real(61440), CUPACT_ERROR_RANGE, "float8_e5m2"},
        {CUPACT_FLOAT8_E5M2, cupact_arg_address(nullptr), CUPACT_ERROR_TYPE, "no number"},
        {CUPACT_OPAQUE, cupact_arg_int(1), CUPACT_ERROR_INVALID, "with 0 or with bytes"},
        {CUPACT_UNTYPED, cupact_arg_bytes("abc", 3), CUPACT_ERROR_INVALID, "not 3"},
        {CUPACT_UNTYPED, cupact_arg_bytes("", 0), CUPACT_ERROR_INVALID, "not 0"},
        {CUPACT_UNTYPED, cupact_arg_bytes(nullptr, 4), CUPACT_ERROR_INVALID, "pattern"},
        {CUPACT_COMPLEX128, cupact_arg_int(1), CUPACT_ERROR_INVALID, "a multiple of 16"},
    };
    for (size_t i = 0; i < COUNT(bad); i++) {
        cupact_array array = typed(bad[i].type, 24);
        CHECK(cupact_fill_with(nullptr, &array, bad[i].value) == bad[i].status);
        CHECK(strstr(cupact_error_message(), test_subject = bad[i].cause));
    }
    REFUSED(cupact_fill_with(nullptr, nullptr, cupact_arg_int(0)), INVALID, "is NULL");
}

static void replay(cupact_executable *executable, const cupact_array *array, int64_t expected) {
    OK(cupact_executable_launch(executable, nullptr));
    check_filled(array, &expected, sizeof expected);
}

TEST(a_wide_fill_is_captured_and_keeps_its_array) {
    atomic_int releases = 0;
    cupact_array array = typed(CUPACT_INT64, 80);
    array.owner = counted(&releases);
    cupact_stream *stream = new_stream();
    cupact_graph *graph = nullptr;
    cupact_executable *executable = nullptr;
    OK(cupact_capture_begin(stream, &graph));
    OK(cupact_fill_with(stream, &array, cupact_arg_int(-100)));
    OK(cupact_capture_end(graph));
    OK(cupact_graph_instantiate(graph, &executable));
    cupact_release(graph);
    replay(executable, &array, -100);
    CHECK(releases == 0);
    cupact_release(executable);
    EVENTUALLY(releases == 1);
}

TEST(a_fill_node_takes_any_value_of_its_type) {
    for (int captured = 0; captured < 2; captured++) {
        cupact_array array = typed(CUPACT_INT64, 80);
        cupact_arg value = cupact_arg_int(0);
        cupact_work work = {CUPACT_WORK_FILL, .to = &array, .args = &value};
        cupact_stream *stream = new_stream();
        cupact_graph *graph = nullptr;
        cupact_executable *executable = nullptr;
        cupact_node node = 0;
        OK(captured ? cupact_capture_begin(stream, &graph) : cupact_graph_create(0, &graph));
        OK(captured ? cupact_fill_with(stream, &array, value)
                    : cupact_graph_add(graph, &work, nullptr, 0, nullptr));
        OK(captured ? cupact_capture_end(graph) : CUPACT_OK);
        OK(cupact_graph_nodes(graph, &node, 1, &(size_t){}));
        OK(cupact_graph_instantiate(graph, &executable));
        for (int64_t next = 1; next >= -1; next--) {
            value = cupact_arg_int(next);
            OK(cupact_executable_edit(executable, &node, &work, 1));
            replay(executable, &array, next);
        }
    }
}
