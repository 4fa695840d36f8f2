/* PACK-2: all of a call's state is in its arguments. PACK-8: values are copied here. */
#include "arguments.h"

#include <float.h>
#include <inttypes.h>

static void describe_value(const cupact_arg *arg) {
    cupact_arg plain = number_untyped(arg);
    if (arg->kind == CUPACT_ARG_SCALAR)
        error_append("the %s value ", cupact_type_name(arg->type));
    if (plain.kind == CUPACT_ARG_INT)
        error_append("%" PRId64, plain.as.integer);
    else if (plain.kind == CUPACT_ARG_UINT)
        error_append("%" PRIu64, plain.as.natural);
    else if (plain.kind == CUPACT_ARG_REAL)
        error_append("%.15g, a floating-point number", plain.as.real[0]);
    else if (plain.kind == CUPACT_ARG_HUGE_INT)
        error_append("%.15g, an integer of more than 64 bits", plain.as.real[0]);
    else if (plain.kind == CUPACT_ARG_COMPLEX)
        error_append("%g%+gi, a complex number", plain.as.real[0], plain.as.real[1]);
    else if (plain.kind == CUPACT_ARG_LANES || plain.kind == CUPACT_ARG_BYTES)
        error_append(plain.kind == CUPACT_ARG_LANES ? "a list of %zu" : "%zu bytes",
                     plain.as.items.count);
    else if (plain.kind == CUPACT_ARG_ARRAY && plain.as.array && plain.as.array->type)
        error_append("an array of %s", cupact_type_name(plain.as.array->type));
    else if (plain.kind == CUPACT_ARG_ARRAY || plain.kind == CUPACT_ARG_ADDRESS)
        error_append(plain.kind == CUPACT_ARG_ARRAY ? "an array" : "an address");
    else if (plain.kind == CUPACT_ARG_KEPT)
        error_append("an array that is only kept, which goes after the arguments");
    else
        error_append("%s", plain.kind == CUPACT_ARG_UNUSABLE ? plain.as.description : "(unknown)");
}

static void describe_slot(const slot *target) {
    const char *type = cupact_type_name(target->element);
    int64_t least = 0;
    uint64_t most = 0;
    if (target->form == SLOT_POINTER)
        error_append("an address or an array of %s",
                     target->element_types == UINT32_MAX ? "any type" : type);
    else if (target->form == SLOT_STRUCT)
        error_append("the %u bytes of a struct (a number needs a known type, or an alias for it)",
                     target->bytes);
    else if (target->form == SLOT_UNDECLARED)
        error_append("a value of %u bytes that carries its type, as no signature gives one",
                     target->bytes);
    else if (target->form == SLOT_VECTOR)
        error_append("%u numbers of type %s, or %u bytes", target->lanes, type, target->bytes);
    else if (number_range(target->element, &least, &most))
        error_append("an integer in the range %" PRId64 " to %" PRIu64, least, most);
    else
        error_append("a number in the range of %s", type);
}

SLOW_PATH static cupact_status refuse(cupact_status status, const slot *target,
                                      const cupact_arg *arg) {
    error_set("expected ");
    describe_slot(target);
    error_append(", got ");
    describe_value(arg);
    return status;
}

static cupact_status pack_number(const slot *target, const cupact_arg *arg, cupact_type type,
                                 unsigned char *out) {
    cupact_status status = number_convert(arg, type, out);
    return status == CUPACT_OK ? CUPACT_OK : refuse(status, target, arg);
}

static cupact_status pack_array(const slot *target, const cupact_arg *arg, int device,
                                unsigned char *out) {
    const cupact_array *array = arg->as.array;
    bool declared = target->form == SLOT_POINTER;
    TRY(array_check(array, device,
                    ARRAY_ON_DEVICE | ARRAY_MAY_BE_STRIDED |
                        (target->writes || !declared ? ARRAY_WRITTEN : 0)));
    if (declared &&
        ((unsigned)array->type > CUPACT_OPAQUE || !(target->element_types >> array->type & 1)))
        return refuse(CUPACT_ERROR_TYPE, target, arg);
    if (declared && ((uintptr_t)array->address & (target->alignment - 1U)))
        return FAIL(CUPACT_ERROR_INVALID, "expected an array aligned to %u bytes, got one at %p",
                    target->alignment, array->address);
    memcpy(out, &array->address, sizeof array->address);
    return CUPACT_OK;
}

static cupact_status pack_lanes(const slot *target, const cupact_arg *lanes, unsigned char *out) {
    slot lane = {.form = SLOT_NUMBER, .element = target->element};
    size_t size = cupact_type_size(lane.element);
    for (unsigned i = 0; i < target->lanes; i++)
        TRY_DOING(pack_number(&lane, &lanes[i], lane.element, out + i * size), "lane %u", i + 1);
    return CUPACT_OK;
}

static bool takes_pointer(const slot *target) {
    return target->form == SLOT_POINTER ||
           (target->form == SLOT_UNDECLARED && target->bytes == sizeof(void *));
}

NOT_INLINED static cupact_status pack_other(const slot *target, const cupact_arg *arg,
                                            unsigned char *out) {
    if (target->form == SLOT_NUMBER)
        return pack_number(target, arg, target->element, out);
    bool undeclared = target->form == SLOT_UNDECLARED;
    bool is_pointer = target->form == SLOT_POINTER;
    if (takes_pointer(target) && arg->kind == CUPACT_ARG_ADDRESS) {
        memcpy(out, &arg->as.address, sizeof arg->as.address);
        return CUPACT_OK;
    }
    /* Of the values with a type, only the widest integers can be meant as an address. */
    if (is_pointer &&
        (arg->kind != CUPACT_ARG_SCALAR || arg->type == CUPACT_UINT64 || arg->type == CUPACT_INT64))
        return pack_number(target, arg, CUPACT_UINT64, out);
    if (undeclared && arg->kind == CUPACT_ARG_SCALAR &&
        cupact_type_size(arg->type) == target->bytes)
        return pack_number(target, arg, arg->type, out);

    bool has_items =
        (arg->kind == CUPACT_ARG_BYTES || arg->kind == CUPACT_ARG_LANES) && arg->as.items.data;
    if (has_items && arg->kind == CUPACT_ARG_BYTES && arg->as.items.count == target->bytes) {
        memcpy(out, arg->as.items.data, target->bytes);
        return CUPACT_OK;
    }
    if (has_items && arg->kind == CUPACT_ARG_LANES && target->form == SLOT_VECTOR &&
        arg->as.items.count == target->lanes)
        return pack_lanes(target, arg->as.items.data, out);
    return refuse(CUPACT_ERROR_TYPE, target, arg);
}

/* The commonest values, when they need no conversion but a cast. What an integer writes past its
 * end is padding, or is overwritten by the next argument. */
static bool pack_quickly(const slot *target, const cupact_arg *arg, unsigned char *out) {
    if ((arg->kind == CUPACT_ARG_ADDRESS && target->form == SLOT_POINTER) ||
        (arg->kind == CUPACT_ARG_INT && arg->as.integer >= target->least &&
         arg->as.integer <= target->most)) {
        memcpy(out, &arg->as.integer, sizeof arg->as.integer);
        return true;
    }
    if (arg->kind == CUPACT_ARG_REAL && target->form == SLOT_NUMBER &&
        target->element == CUPACT_FLOAT32 && fabs(arg->as.real[0]) <= FLT_MAX) {
        memcpy(out, &(float){(float)arg->as.real[0]}, sizeof(float));
        return true;
    }
    return false;
}

SLOW_PATH static void name_argument(const kernel_layout *layout, size_t index) {
    const char *text = layout->parameters[index].text;
    error_prefix(*text ? "argument %zu (%.200s)" : "argument %zu%s", index + 1, text);
}

cupact_status pack(const kernel_layout *layout, const cupact_arg *args, size_t count, int device,
                   unsigned char *values, size_t *kept_count) {
    if (count != layout->count) /* PACK-6: the driver would accept a short buffer. */
        return FAIL(CUPACT_ERROR_TYPE, "expected %zu argument%s, got %zu", layout->count,
                    layout->count == 1 ? "" : "s", count);
    const slot *target = layout->slots;
    for (const cupact_arg *arg = args; count--; arg++, target++) {
        unsigned char *out = values + target->offset;
        if (pack_quickly(target, arg, out))
            continue;
        bool is_array = arg->kind == CUPACT_ARG_ARRAY;
        TRY_OR(is_array && takes_pointer(target) ? pack_array(target, arg, device, out)
                                                 : pack_other(target, arg, out),
               name_argument(layout, (size_t)(target - layout->slots)));
        *kept_count += is_array && array_is_kept(arg->as.array);
    }
    return CUPACT_OK;
}
