/* Four sources tell of a kernel's parameters, and a layout holds what all of them agree on.
 *
 *   The driver      gives each parameter's offset and size. These alone place the values.
 *   A mangled name  gives the types, if the kernel has one.
 *   The signature   gives the types that the caller means. It may be vaguer than the name, as with
 *                   void*, but it must not contradict any of the others.
 *   PTX text        tells floating-point numbers from integers, if the image was text. */
#include "arguments.h"

static CUresult ask_for_place(const layout_source *source, size_t index, cupact_parameter *place) {
    return source->kernel
               ? driver.cuKernelGetParamInfo(source->kernel, index, &place->offset, &place->bytes)
               : driver.cuFuncGetParamInfo(source->function, index, &place->offset, &place->bytes);
}

/* Driver 12.4 has no count: the list ends at the first index that is refused. */
static cupact_status read_name_and_count(const layout_source *source, const char **symbol,
                                         size_t *count) {
    TRY(source->kernel ? DRIVER(cuKernelGetName, symbol, source->kernel)
                       : DRIVER(cuFuncGetName, symbol, source->function));
    CUresult result = CUDA_SUCCESS;
    while (!(result = EXPECTING_ERROR(ask_for_place(source, *count, &(cupact_parameter){}))))
        ++*count;
    return result == CUDA_ERROR_INVALID_VALUE ? CUPACT_OK : driver_check("the driver", result);
}

static cupact_status read_places(const layout_source *source, kernel_layout *made) {
    for (size_t i = 0; i < made->count; i++) {
        cupact_parameter *place = &made->parameters[i];
        TRY(driver_check("the driver", ask_for_place(source, i, place)));
        place->text = "";
        made->slots[i] = (slot){.offset = place->offset, .bytes = place->bytes, .least = 1};
        if ((made->bytes = place->offset + place->bytes) > CUPACT_MAX_ARGUMENT_BYTES) /* PACK-7 */
            return FAIL(CUPACT_ERROR_INVALID, "its parameters pass the limit of %d bytes",
                        CUPACT_MAX_ARGUMENT_BYTES);
    }
    return CUPACT_OK;
}

#define BIT(type) (1U << (type))

static uint32_t element_types_of(const source_type *type) {
    uint32_t raw = BIT(CUPACT_UNTYPED);
    if (type->pointers > 1)
        return raw | BIT(CUPACT_INT64) | BIT(CUPACT_UINT64);
    if (type->element == CUPACT_UNTYPED || type->element == CUPACT_OPAQUE)
        return UINT32_MAX;
    if (type->plain_char)
        return raw | BIT(CUPACT_INT8) | BIT(CUPACT_UINT8);
    /* CUDA's own complex types are these two vectors. */
    if (type->lanes == 2 && type->element == CUPACT_FLOAT32)
        raw |= BIT(CUPACT_COMPLEX64);
    if (type->lanes == 2 && type->element == CUPACT_FLOAT64)
        raw |= BIT(CUPACT_COMPLEX128);
    return raw | BIT(type->element);
}

/* PACK-4: the offset is always the driver's; the declaration is only checked against it. */
static cupact_status declare_slot(slot *target, const source_type *type) {
    unsigned bytes = type->pointers ? sizeof(void *) : type->bytes;
    unsigned alignment = type->pointers ? sizeof(void *) : type->alignment;
    if (bytes && bytes != target->bytes)
        return FAIL(CUPACT_ERROR_INVALID, "it takes %u bytes, but the kernel's takes %u", bytes,
                    target->bytes);
    /* Offsets count from an address that is aligned to no more than 16. */
    if (alignment <= 16 && target->offset % alignment)
        return FAIL(CUPACT_ERROR_INVALID,
                    "it is aligned to %u bytes, but the kernel's is at offset %u", alignment,
                    target->offset);
    target->element = type->pointers > 1 ? CUPACT_UINT64 : type->element;
    target->lanes = type->lanes;
    if (type->pointers) {
        target->form = SLOT_POINTER;
        target->alignment = type->pointers > 1 ? sizeof(void *) : type->alignment;
        target->writes = !type->points_to_const;
        target->element_types = element_types_of(type);
    } else if (type->element == CUPACT_OPAQUE) {
        target->form = SLOT_STRUCT;
    } else {
        target->form = type->lanes ? SLOT_VECTOR : SLOT_NUMBER;
    }
    uint64_t most = 0;
    if ((target->form == SLOT_POINTER || target->form == SLOT_NUMBER) &&
        number_range(type->pointers ? CUPACT_UINT64 : type->element, &target->least, &most))
        target->most = most > INT64_MAX ? INT64_MAX : (int64_t)most;
    return CUPACT_OK;
}

/* A mangled name does not tell a struct from an enumeration or an alias, so such a slot stays
 * undeclared. So does a program's own type that only shares a name with one of CUDA's. */
static void declare_from_name(kernel_layout *made, signature *own, char *text) {
    for (size_t i = 0; i < made->count; i++) {
        declaration *compiled = &own->parameters[i];
        made->parameters[i].text = text;
        text = tokens_write(text, compiled->first, compiled->end);
        bool is_known = compiled->type.pointers || compiled->type.element != CUPACT_OPAQUE;
        if (is_known && declare_slot(&made->slots[i], &compiled->type) != CUPACT_OK)
            compiled->type = source_type_scalar(CUPACT_OPAQUE);
    }
}

/* Reads the next parameter of the PTX. Only 32 and 64 bits tell anything, since compilers declare
 * a half as an integer, and a struct as an array. */
static cupact_status check_against_ptx(const char **ptx, const source_type *written) {
    bool has_float = false, has_integer = false, is_array = false;
    token item = token_read(*ptx);
    for (; item.length && !token_is_any(&item, ", )"); item = token_after(item)) {
        has_float |= item.text[-1] == '.' && token_is_any(&item, "f32 f64");
        has_integer |= item.text[-1] == '.' && token_is_any(&item, "u32 s32 u64 s64");
        is_array |= token_is(&item, "[");
    }
    *ptx = item.text + item.length;
    if (is_array || (written->element == CUPACT_OPAQUE && !written->pointers))
        return CUPACT_OK;
    bool is_float = !written->pointers && !written->lanes &&
                    (written->element == CUPACT_FLOAT32 || written->element == CUPACT_FLOAT64);
    if (is_float ? has_integer : has_float)
        return FAIL(CUPACT_ERROR_INVALID, "the kernel's PTX declares %s",
                    has_float ? "a floating-point number" : "an integer or a pointer");
    return CUPACT_OK;
}

/* PACK-5. `compiled` is the parameter in the mangled name, or NULL. */
static cupact_status declare_written(slot *target, const source_type *written,
                                     const declaration *compiled, const char **ptx) {
    if (compiled && source_type_compare(*written, compiled->type) == TYPES_CONFLICT)
        return FAIL(CUPACT_ERROR_INVALID, "the kernel was compiled with '%.*s' there",
                    (int)(compiled->end->text - compiled->first->text), compiled->first->text);
    /* The mangled name tells what an unknown name, such as a template's T, stands for. */
    if (written->undeclared && target->form != SLOT_UNDECLARED)
        return check_against_ptx(ptx, written);
    /* Taking it for a struct would turn the check of element types off in silence. */
    if (written->undeclared && written->pointers)
        return FAIL(CUPACT_ERROR_INVALID,
                    "it points to an unknown type; write 'struct' before a struct's name, or "
                    "begin the signature with an alias such as 'using T = float;'");
    *target = (slot){.offset = target->offset, .bytes = target->bytes, .least = 1};
    TRY(declare_slot(target, written));
    return check_against_ptx(ptx, written);
}

static cupact_status declare_from_text(kernel_layout *made, const signature *given,
                                       const signature *own, const char *ptx, char *text) {
    if (given->count != made->count)
        return FAIL(CUPACT_ERROR_INVALID, "it has %zu parameters, but the kernel has %zu",
                    given->count, made->count);
    for (size_t i = 0; i < made->count; i++) {
        const declaration *written = &given->parameters[i];
        made->parameters[i].text = text;
        text = tokens_write(text, written->first, written->end);
        TRY_DOING(declare_written(&made->slots[i], &written->type,
                                  own ? &own->parameters[i] : nullptr, &ptx),
                  "parameter %zu (%.200s)", i + 1, made->parameters[i].text);
    }
    return CUPACT_OK;
}

cupact_status layout_create(const layout_source *source, kernel_layout **created) {
    assert(!source->kernel != !source->function);
    const char *symbol = nullptr;
    size_t count = 0;
    TRY_DOING(read_name_and_count(source, &symbol, &count), "reading the kernel's layout");
    ON_EXIT(signature_free) signature own = {}, given = {};
    TRY(signature_parse_name(symbol, &own));
    const char *shown = own.demangled ? own.demangled : symbol;
    if (source->signature)
        TRY_DOING(signature_parse(source->signature, &own.word, &given), "the signature of %.200s",
                  shown);

    size_t table_bytes = count * (sizeof(cupact_parameter) + sizeof(slot));
    size_t text_bytes = strlen(symbol) + 1 + own.text_bytes + given.text_bytes;
    kernel_layout *made = *created = calloc(1, sizeof *made + table_bytes + text_bytes);
    if (!made)
        return OUT_OF_HOST_MEMORY();
    made->count = count;
    made->slots = (slot *)(made->parameters + count);
    char *text = (char *)(made->slots + count);
    made->kernel_name = text;
    text = stpcpy(text, symbol) + 1;
    TRY_DOING(read_places(source, made), "reading the kernel's layout");
    /* Numba mangles names too, but passes one array as several parameters. */
    bool name_has_types = own.list && own.count == count;
    if (name_has_types)
        declare_from_name(made, &own, text);
    if (source->signature)
        TRY_DOING(declare_from_text(made, &given, name_has_types ? &own : nullptr,
                                    source->ptx ? source->ptx : "", text),
                  "the signature of %.200s", shown);
    return CUPACT_OK;
}

cupact_status layout_check(const kernel_layout *made, CUfunction function) {
    for (size_t i = 0; i < made->count; i++) {
        size_t offset = 0;
        size_t bytes = 0;
        TRY(DRIVER(cuFuncGetParamInfo, function, i, &offset, &bytes));
        if (offset != made->slots[i].offset || bytes != made->slots[i].bytes)
            return FAIL(CUPACT_ERROR_UNSUPPORTED,
                        "its parameters lie differently on this device; "
                        "look it up again with this device's context current");
    }
    return CUPACT_OK;
}
