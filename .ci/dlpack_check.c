/* Holds the project's one declaration of DLPack against the official header. */
#include <dlpack/dlpack.h>
#include <stdio.h>

#include "../src/python/protocols/dlpack.h"

#define SAME(ours, official) _Static_assert((long)(ours) == (long)(official), #ours)
#define FIELD(ours, our_field, official, field)                                                    \
    SAME(offsetof(ours, our_field), offsetof(official, field));                                    \
    SAME(sizeof(((ours *)0)->our_field), sizeof(((official *)0)->field))

SAME(DL_MAJOR_VERSION, DLPACK_MAJOR_VERSION);
SAME(DL_READ_ONLY, DLPACK_FLAG_BITMASK_READ_ONLY);
SAME(DL_IS_COPY, DLPACK_FLAG_BITMASK_IS_COPIED);
SAME(DL_IS_PADDED, DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED);
SAME(DL_CPU, kDLCPU);
SAME(DL_CUDA, kDLCUDA);
SAME(DL_CUDA_HOST, kDLCUDAHost);
SAME(DL_CUDA_MANAGED, kDLCUDAManaged);

SAME(sizeof(dl_tensor), sizeof(DLTensor));
FIELD(dl_tensor, data, DLTensor, data);
FIELD(dl_tensor, device_kind, DLTensor, device.device_type);
FIELD(dl_tensor, device, DLTensor, device.device_id);
FIELD(dl_tensor, dimensions, DLTensor, ndim);
FIELD(dl_tensor, element.code, DLTensor, dtype.code);
FIELD(dl_tensor, element.bits, DLTensor, dtype.bits);
FIELD(dl_tensor, element.lanes, DLTensor, dtype.lanes);
FIELD(dl_tensor, shape, DLTensor, shape);
FIELD(dl_tensor, strides, DLTensor, strides);
FIELD(dl_tensor, byte_offset, DLTensor, byte_offset);

SAME(sizeof(dl_unversioned), sizeof(DLManagedTensor));
FIELD(dl_unversioned, tensor, DLManagedTensor, dl_tensor);
FIELD(dl_unversioned, context, DLManagedTensor, manager_ctx);
FIELD(dl_unversioned, deleter, DLManagedTensor, deleter);

SAME(sizeof(dl_versioned), sizeof(DLManagedTensorVersioned));
FIELD(dl_versioned, major, DLManagedTensorVersioned, version.major);
FIELD(dl_versioned, minor, DLManagedTensorVersioned, version.minor);
FIELD(dl_versioned, context, DLManagedTensorVersioned, manager_ctx);
FIELD(dl_versioned, deleter, DLManagedTensorVersioned, deleter);
FIELD(dl_versioned, flags, DLManagedTensorVersioned, flags);
FIELD(dl_versioned, tensor, DLManagedTensorVersioned, dl_tensor);

SAME(sizeof(dl_exchange_table), sizeof(DLPackExchangeAPI));
FIELD(dl_exchange_table, major, DLPackExchangeAPI, header.version.major);
FIELD(dl_exchange_table, minor, DLPackExchangeAPI, header.version.minor);
FIELD(dl_exchange_table, older, DLPackExchangeAPI, header.prev_api);
FIELD(dl_exchange_table, export_owned, DLPackExchangeAPI, managed_tensor_from_py_object_no_sync);
FIELD(dl_exchange_table, export_view, DLPackExchangeAPI, dltensor_from_py_object_no_sync);
FIELD(dl_exchange_table, current_stream, DLPackExchangeAPI, current_work_stream);

static int official_code(cupact_type type) {
    switch (type) {
    case CUPACT_BOOL:
        return kDLBool;
    case CUPACT_INT8 ... CUPACT_INT64:
        return kDLInt;
    case CUPACT_FLOAT8_E4M3:
        return kDLFloat8_e4m3fn;
    case CUPACT_FLOAT8_E5M2:
        return kDLFloat8_e5m2;
    case CUPACT_BFLOAT16:
        return kDLBfloat;
    case CUPACT_FLOAT16:
    case CUPACT_FLOAT32:
    case CUPACT_FLOAT64:
        return kDLFloat;
    case CUPACT_COMPLEX64:
    case CUPACT_COMPLEX128:
        return kDLComplex;
    default:
        return kDLUInt;
    }
}

int main(void) {
    for (cupact_type type = CUPACT_UNTYPED; type <= CUPACT_OPAQUE; type++) {
        if (dl_element_of(type).code != official_code(type)) {
            fprintf(stderr, "dl_element_of() has the wrong code for cupact_type %d\n", type);
            return 1;
        }
    }
}
