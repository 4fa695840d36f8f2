#include "plan.h"

#include "cpp_name.h"
#include "driver.h"
#include "number.h"
#include "ptx.h"

typedef struct layout {
    const char *name;
    cupact_parameter *places;
    size_t count;
} layout;

static void layout_free(layout *found) {
    free(found->places);
}

/* Driver 12.4 has no count: the list ends at the first index that is refused. */
static cupact_status read_layout(CUkernel kernel, CUfunction function, layout *found) {
    TRY(kernel ? DRIVER(cuKernelGetName, &found->name, kernel)
               : DRIVER(cuFuncGetName, &found->name, function));
    for (size_t capacity = 0;; found->count++) {
        if (found->count == capacity) {
            capacity = capacity * 2 + 16;
            cupact_parameter *grown = reallocarray(found->places, capacity, sizeof *grown);
            if (!grown)
                return OUT_OF_HOST_MEMORY();
            found->places = grown;
        }
        cupact_parameter *place = &found->places[found->count];
        *place = (cupact_parameter){.text = ""};
        CUresult result = EXPECTING_ERROR(
            kernel
                ? driver.cuKernelGetParamInfo(kernel, found->count, &place->offset, &place->bytes)
                : driver.cuFuncGetParamInfo(function, found->count, &place->offset, &place->bytes));
        if (result == CUDA_ERROR_INVALID_VALUE)
            return CUPACT_OK;
        TRY(driver_check(kernel ? "cuKernelGetParamInfo" : "cuFuncGetParamInfo", result));
        if (place->offset + place->bytes > CUPACT_MAX_ARGUMENT_BYTES) /* PACK-7 */
            return FAIL(CUPACT_ERROR_INVALID, "its parameters pass the limit of %d bytes",
                        CUPACT_MAX_ARGUMENT_BYTES);
    }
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
static void declare_from_name(plan *made, signature *own, char *text) {
    for (size_t i = 0; i < made->count; i++) {
        declaration *compiled = &own->parameters[i];
        made->parameters[i].text = text;
        text = tokens_write(text, compiled->first, compiled->end);
        bool is_known = compiled->type.pointers || compiled->type.element != CUPACT_OPAQUE;
        if (is_known && declare_slot(&made->slots[i], &compiled->type) != CUPACT_OK)
            compiled->type = source_type_scalar(CUPACT_OPAQUE);
    }
}

/* PACK-5. `compiled` is the parameter in the mangled name, or NULL. */
static cupact_status declare_written(slot *target, const source_type *written,
                                     const declaration *compiled, char ptx_type) {
    if (compiled && source_type_compare(*written, compiled->type) == TYPES_CONFLICT)
        return FAIL(CUPACT_ERROR_INVALID, "the kernel was compiled with '%.*s' there",
                    (int)(compiled->end->text - compiled->first->text), compiled->first->text);
    /* The mangled name tells what an unknown name, such as a template's T, stands for. */
    if (written->undeclared && target->form != SLOT_UNDECLARED)
        return CUPACT_OK;
    /* Taking it for a struct would turn the check of element types off in silence. */
    if (written->undeclared && written->pointers)
        return FAIL(CUPACT_ERROR_INVALID,
                    "it points to an unknown type; write 'struct' before a struct's name, or "
                    "begin the signature with an alias such as 'using T = float;'");
    *target = (slot){.offset = target->offset, .bytes = target->bytes, .least = 1};
    TRY(declare_slot(target, written));
    return ptx_check_type(ptx_type, written);
}

static cupact_status declare_from_text(plan *made, const signature *given, const signature *own,
                                       const char *ptx_types, char *text) {
    if (given->count != made->count)
        return FAIL(CUPACT_ERROR_INVALID, "it has %zu parameters, but the kernel has %zu",
                    given->count, made->count);
    bool has_ptx = ptx_types && strlen(ptx_types) == made->count;
    for (size_t i = 0; i < made->count; i++) {
        const declaration *written = &given->parameters[i];
        made->parameters[i].text = text;
        text = tokens_write(text, written->first, written->end);
        TRY_DOING(declare_written(&made->slots[i], &written->type, own ? &own->parameters[i] : NULL,
                                  has_ptx ? ptx_types[i] : '\0'),
                  "parameter %zu (%.200s)", i + 1, made->parameters[i].text);
    }
    return CUPACT_OK;
}

cupact_status plan_create(const plan_source *source, plan **created) {
    ON_EXIT(layout_free) layout found = {0};
    ON_EXIT(signature_free) signature own = {0};
    ON_EXIT(signature_free) signature given = {0};
    TRY_DOING(read_layout(source->kernel, source->function, &found), "reading the kernel's layout");
    TRY(cpp_name_of_symbol(found.name, &own));
    const char *shown = own.demangled ? own.demangled : found.name;
    token word = own.name ? *own.word : token_read(found.name);
    if (source->signature)
        TRY_DOING(signature_parse(source->signature, &word, &given), "the signature of %.200s",
                  shown);

    size_t tables = found.count * (sizeof(cupact_parameter) + sizeof(slot));
    ON_EXIT(free_at)
    plan *made = calloc(1, sizeof *made + tables + strlen(found.name) + 1 + own.text_bytes +
                               given.text_bytes);
    if (!made)
        return OUT_OF_HOST_MEMORY();
    made->count = found.count;
    made->slots = (slot *)(made->parameters + found.count);
    char *text = (char *)(made->slots + found.count);
    made->kernel_name = text;
    text = stpcpy(text, found.name) + 1;
    for (size_t i = 0; i < found.count; i++) {
        made->parameters[i] = found.places[i];
        made->slots[i] =
            (slot){.offset = found.places[i].offset, .bytes = found.places[i].bytes, .least = 1};
        made->bytes = found.places[i].offset + found.places[i].bytes;
    }
    /* Numba mangles names too, but passes one array as several parameters. */
    bool name_has_types = own.open && own.count == found.count;
    if (name_has_types)
        declare_from_name(made, &own, text);
    if (source->signature)
        TRY_DOING(
            declare_from_text(made, &given, name_has_types ? &own : NULL, source->ptx_types, text),
            "the signature of %.200s", shown);
    *created = made;
    made = NULL;
    return CUPACT_OK;
}

cupact_status plan_check(const plan *made, CUfunction function) {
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
