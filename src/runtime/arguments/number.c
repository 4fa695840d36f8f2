/* A number goes into its parameter exactly or not at all, except that floating point rounds. */
#include "arguments.h"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the low bytes of a value come first");

cupact_arg cupact_arg_scalar(cupact_type type, const void *value) {
    cupact_arg arg = {.kind = CUPACT_ARG_SCALAR, .type = type, .as.bits = {}};
    memcpy(arg.as.bits, value, cupact_type_size(type));
    return arg;
}

bool number_range(cupact_type type, int64_t *least, uint64_t *most) {
    if (type < CUPACT_BOOL || type > CUPACT_UINT64)
        return false;
    bool is_signed = type >= CUPACT_INT8 && type <= CUPACT_INT64;
    *most = type == CUPACT_BOOL ? 1 : UINT64_MAX >> (64 - 8 * cupact_type_size(type) + is_signed);
    *least = is_signed ? -(int64_t)*most - 1 : 0;
    return true;
}

static double float_at(const unsigned char *bits) {
    float value = 0;
    memcpy(&value, bits, sizeof value);
    return value;
}

static double half_to_double(uint16_t bits) {
    unsigned exponent = bits >> 10 & 31;
    unsigned fraction = bits & 1023;
    double magnitude = fraction ? NAN : INFINITY;
    if (exponent < 31)
        magnitude =
            (double)(exponent ? (uint64_t)(1024 + fraction) << (exponent - 1) : fraction) * 0x1p-24;
    return bits >> 15 ? -magnitude : magnitude;
}

cupact_arg number_untyped(const cupact_arg *arg) {
    if (arg->kind != CUPACT_ARG_SCALAR)
        return *arg;
    const unsigned char *bits = arg->as.bits;
    int64_t least = 0;
    uint64_t most = 0;
    if (number_range(arg->type, &least, &most)) {
        unsigned unused = 64 - 8 * (unsigned)cupact_type_size(arg->type);
        uint64_t raised = arg->as.natural << unused;
        return least < 0 ? cupact_arg_int((int64_t)raised >> unused)
                         : cupact_arg_uint(raised >> unused);
    }
    switch (arg->type) {
    case CUPACT_FLOAT16:
        return cupact_arg_real(half_to_double((uint16_t)arg->as.natural));
    case CUPACT_BFLOAT16:
        return cupact_arg_real(float_at((unsigned char[]){0, 0, bits[0], bits[1]}));
    case CUPACT_FLOAT32:
        return cupact_arg_real(float_at(bits));
    case CUPACT_FLOAT64:
        return cupact_arg_real(arg->as.real[0]);
    case CUPACT_COMPLEX64:
        return cupact_arg_complex(float_at(bits), float_at(bits + sizeof(float)));
    case CUPACT_COMPLEX128:
        return cupact_arg_complex(arg->as.real[0], arg->as.real[1]);
    default:
        return *arg;
    }
}

/* Rounds once, to nearest even, into 8 or 16 bits. Going through float would round twice. */
static cupact_status store_short_float(double value, cupact_type type, int fraction_bits,
                                       unsigned char *out) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    uint64_t sign = 1U << (8 * cupact_type_size(type) - 1);
    uint64_t top_exponent = (sign - 1) >> fraction_bits << fraction_bits;
    /* The first code that is no finite number. E4M3 has no infinity, and one NaN. */
    uint64_t limit = type == CUPACT_FLOAT8_E4M3 ? sign - 1 : top_exponent;
    uint64_t fraction = bits & ((1ULL << 52) - 1);
    /* A NaN keeps the top of its payload, as in a cast to float. */
    uint64_t result = limit | (fraction ? (fraction | 1ULL << 51) >> (52 - fraction_bits) : 0);
    if (isfinite(value) || (isinf(value) && limit != top_exponent)) {
        int bias = (int)(top_exponent >> (fraction_bits + 1));
        int exponent = (int)(bits >> 52 & 0x7FF) - 1023 + bias;
        int dropped = MIN(52 - fraction_bits + MAX(1 - exponent, 0), 63);
        uint64_t significand = fraction | 1ULL << 52;
        uint64_t odd = significand >> dropped & 1;
        result = (significand + (1ULL << (dropped - 1)) - 1 + odd) >> dropped;
        result += (uint64_t)MAX(exponent - 1, 0) << fraction_bits;
        if (result >= limit)
            return CUPACT_ERROR_RANGE;
    }
    result |= signbit(value) ? sign : 0;
    memcpy(out, &result, cupact_type_size(type));
    return CUPACT_OK;
}

static cupact_status store_real(double value, cupact_type type, unsigned char *out) {
    switch (type) {
    case CUPACT_FLOAT8_E4M3:
    case CUPACT_FLOAT8_E5M2:
        return store_short_float(value, type, type == CUPACT_FLOAT8_E4M3 ? 3 : 2, out);
    case CUPACT_FLOAT16:
    case CUPACT_BFLOAT16:
        return store_short_float(value, type, type == CUPACT_FLOAT16 ? 10 : 7, out);
    case CUPACT_FLOAT32: {
        float narrow = (float)value;
        memcpy(out, &narrow, sizeof narrow);
        return isinf(narrow) && !isinf(value) ? CUPACT_ERROR_RANGE : CUPACT_OK;
    }
    case CUPACT_FLOAT64:
        memcpy(out, &value, sizeof value);
        return CUPACT_OK;
    default:
        return CUPACT_ERROR_TYPE;
    }
}

/* PACK-5 */
static cupact_status convert_plain(const cupact_arg *arg, cupact_type type, unsigned char *out) {
    bool is_integer = arg->kind == CUPACT_ARG_INT || arg->kind == CUPACT_ARG_UINT;
    int64_t least = 0;
    uint64_t most = 0;
    if (is_integer && number_range(type, &least, &most)) {
        memcpy(out, &arg->as.natural, cupact_type_size(type));
        bool negative = arg->kind == CUPACT_ARG_INT && arg->as.integer < 0;
        return (negative ? arg->as.integer >= least : arg->as.natural <= most) ? CUPACT_OK
                                                                               : CUPACT_ERROR_RANGE;
    }
    bool is_complex = arg->kind == CUPACT_ARG_COMPLEX;
    if (!is_integer && !is_complex && arg->kind != CUPACT_ARG_REAL &&
        arg->kind != CUPACT_ARG_HUGE_INT)
        return CUPACT_ERROR_TYPE;
    double real = arg->as.real[0];
    if (is_integer)
        real = arg->kind == CUPACT_ARG_INT ? (double)arg->as.integer : (double)arg->as.natural;
    if (type != CUPACT_COMPLEX64 && type != CUPACT_COMPLEX128)
        return is_complex ? CUPACT_ERROR_TYPE : store_real(real, type, out);

    cupact_type part = type == CUPACT_COMPLEX64 ? CUPACT_FLOAT32 : CUPACT_FLOAT64;
    TRY(store_real(real, part, out));
    return store_real(is_complex ? arg->as.real[1] : 0, part, out + cupact_type_size(part));
}

cupact_status number_convert(const cupact_arg *arg, cupact_type type, unsigned char *out) {
    if (arg->kind != CUPACT_ARG_SCALAR)
        return convert_plain(arg, type, out);
    if (arg->type == type) { /* PACK-3 */
        memcpy(out, arg->as.bits, cupact_type_size(type));
        return CUPACT_OK;
    }
    cupact_arg plain = number_untyped(arg);
    return convert_plain(&plain, type, out);
}
