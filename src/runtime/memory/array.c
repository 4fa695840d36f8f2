/* Descriptions of memory: element types, layout, and what an array may be used for. */
#include "memory.h"

static const struct {
    const char *name;
    size_t size;
} types[] = {
    [CUPACT_UNTYPED] = {"untyped", 1},
    [CUPACT_BOOL] = {"bool", 1},
    [CUPACT_INT8] = {"int8", 1},
    [CUPACT_INT16] = {"int16", 2},
    [CUPACT_INT32] = {"int32", 4},
    [CUPACT_INT64] = {"int64", 8},
    [CUPACT_UINT8] = {"uint8", 1},
    [CUPACT_UINT16] = {"uint16", 2},
    [CUPACT_UINT32] = {"uint32", 4},
    [CUPACT_UINT64] = {"uint64", 8},
    [CUPACT_FLOAT8_E4M3] = {"float8_e4m3", 1},
    [CUPACT_FLOAT8_E5M2] = {"float8_e5m2", 1},
    [CUPACT_FLOAT16] = {"float16", 2},
    [CUPACT_BFLOAT16] = {"bfloat16", 2},
    [CUPACT_FLOAT32] = {"float32", 4},
    [CUPACT_FLOAT64] = {"float64", 8},
    [CUPACT_COMPLEX64] = {"complex64", 8},
    [CUPACT_COMPLEX128] = {"complex128", 16},
    [CUPACT_OPAQUE] = {"opaque", 1},
};

const char *cupact_type_name(cupact_type type) {
    return types[(unsigned)type < CUPACT_OPAQUE ? type : CUPACT_OPAQUE].name;
}

size_t cupact_type_size(cupact_type type) {
    return types[(unsigned)type < CUPACT_OPAQUE ? type : CUPACT_OPAQUE].size;
}

void cupact_array_set_layout(cupact_array *array, size_t element_bytes, int dimensions,
                             const int64_t *shape, const int64_t *strides) {
    uint64_t count = 1;
    uint64_t span = 1;
    bool is_row_major = true;
    for (int axis = dimensions - 1; axis >= 0; axis--) {
        uint64_t extent = (uint64_t)shape[axis];
        int64_t stride = strides ? strides[axis] : (int64_t)count;
        is_row_major &= extent == 1 || (uint64_t)stride == count;
        span += (extent - 1) * (stride < 0 ? -(uint64_t)stride : (uint64_t)stride);
        count *= extent;
    }
    array->has_gaps = count && !is_row_major;
    array->bytes = count ? span * element_bytes : 0;
}

cupact_status cupact_array_locate(cupact_array *array) {
    TRY_NOT_NULL(array);
    if (array->bytes == 0)
        return CUPACT_OK;
    TRY_SCOPE(scope_open);
    CUpointer_attribute questions[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                       CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                       CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    unsigned type = 0;
    unsigned managed = 0;
    int ordinal = 0;
    TRY(DRIVER(cuPointerGetAttributes, 3, questions, (void *[]){&type, &managed, &ordinal},
               (CUdeviceptr)array->address));
    if (managed || type == CU_MEMORYTYPE_HOST)
        array->memory = CUPACT_MEMORY_PINNED;
    else
        array->memory = type ? CUPACT_MEMORY_DEVICE : CUPACT_MEMORY_PAGEABLE;
    array->device = ordinal < 0 ? 0 : ordinal;
    return CUPACT_OK;
}

/* PACK-9: a kernel would read wrong values from such an array, or fault. */
cupact_status array_check(const cupact_array *array, int device, unsigned needs) {
    TRY_NOT_NULL(array);
    if (array->buffer && cupact_is_closed(array->buffer))
        return FAIL(CUPACT_ERROR_CLOSED, "the buffer is closed");
    if (array->bytes && !array->address)
        return FAIL(CUPACT_ERROR_INVALID, "expected an array with memory, got %zu bytes at NULL",
                    array->bytes);
    if (needs & ARRAY_ON_DEVICE) {
        if (array->memory == CUPACT_MEMORY_PAGEABLE)
            return FAIL(CUPACT_ERROR_INVALID,
                        "expected memory that device %d can reach, got an array in host memory "
                        "that is not pinned",
                        device);
        if (array->memory == CUPACT_MEMORY_DEVICE && array->device != device && array->bytes)
            return FAIL(CUPACT_ERROR_INVALID,
                        "expected an array on device %d, got one on device %d", device,
                        array->device);
    }
    if (array->read_only && (needs & ARRAY_WRITTEN))
        return FAIL(CUPACT_ERROR_INVALID,
                    "expected a writable array, got a read-only one, which only a const "
                    "pointer or the source of a copy takes");
    if (array->has_gaps && !(array->strided && (needs & ARRAY_MAY_BE_STRIDED)))
        return FAIL(CUPACT_ERROR_INVALID,
                    "expected a contiguous array in row-major order, got a view with gaps or with "
                    "its axes in another order%s",
                    needs & ARRAY_MAY_BE_STRIDED
                        ? "; if the kernel knows its strides, pass it as cupact.strided(view), or "
                          "in C set `strided`"
                        : "");
    return CUPACT_OK;
}
