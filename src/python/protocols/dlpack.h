/* The part of DLPack's binary interface, major version 1, that the project uses.
 * `.ci/run dlpack` holds it against the official header. */
#pragma once

#include <cupact.h>

enum {
    DL_MAJOR_VERSION = 1,
    DL_READ_ONLY = 1,
    DL_IS_COPY = 2,
    DL_IS_PADDED = 4
};
enum {
    DL_CPU = 1,
    DL_CUDA = 2,
    DL_CUDA_HOST = 3,
    DL_CUDA_MANAGED = 13
};

typedef struct dl_element {
    uint8_t code;
    uint8_t bits;
    uint16_t lanes;
} dl_element;

typedef struct dl_tensor {
    void *data;
    int32_t device_kind;
    int32_t device;
    int32_t dimensions;
    dl_element element;
    int64_t *shape;
    int64_t *strides;
    uint64_t byte_offset;
} dl_tensor;

/* In a capsule named "dltensor". */
typedef struct dl_unversioned {
    dl_tensor tensor;
    void *context;
    void (*deleter)(struct dl_unversioned *self);
} dl_unversioned;

/* In a capsule named "dltensor_versioned". */
typedef struct dl_versioned {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct dl_versioned *self);
    uint64_t flags;
    dl_tensor tensor;
} dl_versioned;

/* In a capsule named "dlpack_exchange_api". Each function returns 0, or sets an exception. */
typedef struct dl_exchange_table {
    uint32_t major, minor;
    const struct dl_exchange_table *older;
    void *allocate;
    int (*export_owned)(void *object, dl_versioned **tensor);
    void *import;
    int (*export_view)(void *object, dl_tensor *tensor); /* May be NULL. */
    int (*current_stream)(int32_t device_kind, int32_t device, void **stream);
} dl_exchange_table;

static inline dl_element dl_element_of(cupact_type type) {
    static const dl_element elements[] = {
        [CUPACT_UNTYPED] = {1, 8, 1},      [CUPACT_BOOL] = {6, 8, 1},
        [CUPACT_INT8] = {0, 8, 1},         [CUPACT_INT16] = {0, 16, 1},
        [CUPACT_INT32] = {0, 32, 1},       [CUPACT_INT64] = {0, 64, 1},
        [CUPACT_UINT8] = {1, 8, 1},        [CUPACT_UINT16] = {1, 16, 1},
        [CUPACT_UINT32] = {1, 32, 1},      [CUPACT_UINT64] = {1, 64, 1},
        [CUPACT_FLOAT8_E4M3] = {10, 8, 1}, [CUPACT_FLOAT8_E5M2] = {12, 8, 1},
        [CUPACT_FLOAT16] = {2, 16, 1},     [CUPACT_BFLOAT16] = {4, 16, 1},
        [CUPACT_FLOAT32] = {2, 32, 1},     [CUPACT_FLOAT64] = {2, 64, 1},
        [CUPACT_COMPLEX64] = {5, 64, 1},   [CUPACT_COMPLEX128] = {5, 128, 1},
        [CUPACT_OPAQUE] = {1, 8, 1},
    };
    return elements[type];
}
