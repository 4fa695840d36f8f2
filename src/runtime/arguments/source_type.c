/* The types that a signature may name, and when one may stand for another. */
#include "arguments.h"

/* PACK-1: this table never changes, so a first use has nothing to fill in. */
static const struct {
    cupact_type element;
    unsigned lanes;
    const char *names;
    const char *vector_stems; /* A digit after one of these makes a vector, as in float4. */
} spellings[] = {
    {CUPACT_UNTYPED, 0, "void", ""},
    {CUPACT_BOOL, 0, "bool _Bool", ""},
    {CUPACT_INT8, 0, "int8_t", "char"},
    {CUPACT_INT16, 0, "int16_t", "short"},
    {CUPACT_INT32, 0, "int32_t", "int"},
    {CUPACT_INT64, 0, "int64_t ssize_t ptrdiff_t intptr_t", "long longlong"},
    {CUPACT_UINT8, 0, "uint8_t uchar", "uchar"},
    {CUPACT_UINT16, 0, "uint16_t ushort", "ushort"},
    {CUPACT_UINT32, 0, "uint32_t uint", "uint"},
    {CUPACT_UINT32, 3, "dim3", ""},
    {CUPACT_UINT64, 0, "uint64_t ulong size_t uintptr_t", "ulong ulonglong"},
    {CUPACT_UINT64, 0, "cudaTextureObject_t cudaSurfaceObject_t CUtexObject CUsurfObject", ""},
    {CUPACT_FLOAT8_E4M3, 0, "__nv_fp8_e4m3", ""},
    {CUPACT_FLOAT8_E5M2, 0, "__nv_fp8_e5m2", ""},
    {CUPACT_FLOAT16, 0, "half __half nv_half __nv_half Half _Float16", ""},
    {CUPACT_FLOAT16, 2, "half2 __half2 nv_half2 __nv_half2", ""},
    {CUPACT_BFLOAT16, 0, "__nv_bfloat16 nv_bfloat16 BFloat16", ""},
    {CUPACT_BFLOAT16, 2, "__nv_bfloat162 nv_bfloat162", ""},
    {CUPACT_FLOAT32, 0, "float", "float"},
    {CUPACT_FLOAT64, 0, "double", "double"},
    {CUPACT_COMPLEX64, 0, "cuComplex cuFloatComplex cufftComplex", ""},
    {CUPACT_COMPLEX128, 0, "cuDoubleComplex cufftDoubleComplex", ""},
};

static source_type vector_of(cupact_type element, unsigned lanes) {
    unsigned size = (unsigned)cupact_type_size(element);
    unsigned bytes = lanes ? size * lanes : size;
    unsigned alignment = lanes == 3 ? size : bytes;
    return (source_type){.element = element,
                         .lanes = lanes,
                         .bytes = element == CUPACT_UNTYPED || element == CUPACT_OPAQUE ? 0 : bytes,
                         .alignment = alignment > 16 ? 16 : alignment};
}

source_type source_type_scalar(cupact_type element) {
    return vector_of(element, 0);
}

static bool find_vector(token name, source_type *found) {
    /* As in double4_32a. */
    token suffix = {name.text + (name.length > 4 ? name.length - 4 : 0), 4, true};
    bool has_suffix = name.length > 4 && token_is_any(&suffix, "_16a _32a");
    name.length -= has_suffix ? 5 : 1;
    unsigned lanes = (unsigned)(name.text[name.length] - '0');
    for (size_t i = 0; i < COUNT(spellings) && lanes >= 1 && lanes <= 4; i++) {
        if (token_is_any(&name, spellings[i].vector_stems)) {
            *found = vector_of(spellings[i].element, lanes);
            if (has_suffix && suffix.text[1] == '3')
                found->alignment = 32;
            return true;
        }
    }
    return false;
}

bool source_type_find(const token *name, source_type *found) {
    assert(name->is_word);
    for (size_t i = 0; i < COUNT(spellings); i++) {
        if (token_is_any(name, spellings[i].names)) {
            *found = vector_of(spellings[i].element, spellings[i].lanes);
            return true;
        }
    }
    if (token_is(name, "CUtensorMap"))
        *found = (source_type){.element = CUPACT_OPAQUE, .bytes = 128, .alignment = 1};
    else if (token_is(name, "CUdeviceptr"))
        *found = (source_type){.element = CUPACT_UNTYPED, .alignment = 1, .pointers = 1};
    else
        return find_vector(*name, found);
    return true;
}

bool source_type_is_near(const token *name) {
    static const char common[] = "bool char short int long unsigned const half float double size_t "
                                 "int8_t int32_t int64_t uint8_t uint32_t uint64_t float4 bfloat16";
    for (token known = token_read(common); known.length; known = token_after(known))
        if (token_distance(*name, known) <= 1)
            return true;
    for (cupact_type type = CUPACT_BOOL; type < CUPACT_OPAQUE; type++)
        if (token_is(name, cupact_type_name(type)))
            return true;
    return false;
}

/* CUDA's own complex types are vectors. */
static void spell_as_vector(source_type *type) {
    if (type->element == CUPACT_COMPLEX64 || type->element == CUPACT_COMPLEX128) {
        type->element = type->element == CUPACT_COMPLEX64 ? CUPACT_FLOAT32 : CUPACT_FLOAT64;
        type->lanes = 2;
    }
}

static bool is_vague(const source_type *type) {
    return type->element == CUPACT_UNTYPED || type->element == CUPACT_OPAQUE;
}

agreement source_type_compare(source_type written, source_type actual) {
    spell_as_vector(&written);
    spell_as_vector(&actual);
    if (written.pointers && actual.pointers && written.points_to_const && !actual.points_to_const)
        return TYPES_CONFLICT;
    bool same_shape = written.pointers == actual.pointers && written.lanes == actual.lanes;
    if (same_shape && written.element == actual.element) {
        bool same_name = !written.name || !actual.name || tokens_equal(written.name, actual.name);
        bool same_access = !written.pointers || written.points_to_const == actual.points_to_const;
        return same_name && same_access && written.plain_char == actual.plain_char
                   ? TYPES_SAME
                   : TYPES_COMPATIBLE;
    }
    /* An unknown name may be an alias of anything, and CUdeviceptr is an integer. */
    bool compatible = (written.undeclared && written.pointers <= actual.pointers) ||
                      (actual.element == CUPACT_OPAQUE && !actual.pointers) ||
                      (written.element == CUPACT_UNTYPED && actual.element == CUPACT_UINT64 &&
                       !actual.lanes && written.pointers == actual.pointers + 1);
    if (!written.pointers == !actual.pointers)
        compatible |= is_vague(&written) || is_vague(&actual);
    /* Plain char is how C says bytes. */
    if (same_shape && written.pointers && (written.plain_char || actual.plain_char))
        compatible |= (written.element == CUPACT_INT8 && actual.element == CUPACT_UINT8) ||
                      (written.element == CUPACT_UINT8 && actual.element == CUPACT_INT8);
    return compatible ? TYPES_COMPATIBLE : TYPES_CONFLICT;
}
