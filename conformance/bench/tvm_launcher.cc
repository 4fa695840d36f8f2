/* The C++ that apache-tvm-ffi's cubin launcher asks its user to write for each kernel. */
#define TVM_FFI_CUBIN_LAUNCHER_USE_DRIVER_API 1 /* The shorter of its two ways to the driver. */
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/cuda/cubin_launcher.h>
#include <tvm/ffi/function.h>

namespace {
namespace ffi = tvm::ffi;

ffi::CubinKernel *takes_4, *takes_16, *sums_rows;

/* The code stays loaded, since the driver may be gone when statics are destroyed. */
ffi::CubinKernel *load_kernel(const ffi::String &ptx, const ffi::String &name) {
    auto *code = new ffi::CubinModule(ptx.c_str());
    return new ffi::CubinKernel(code->GetKernel(name.c_str()));
}

void load(ffi::String ptx_4, ffi::String name_4, ffi::String ptx_16, ffi::String name_16) {
    takes_4 = load_kernel(ptx_4, name_4);
    takes_16 = load_kernel(ptx_16, name_16);
}

void load_sum_rows(ffi::String ptx) {
    sums_rows = load_kernel(ptx, "sum_rows");
}

template <class... T>
void launch(ffi::CubinKernel *kernel, int grid, int block, void *stream, T... values) {
    void *pointers[] = {&values...};
    TVM_FFI_CHECK_CUBIN_LAUNCHER_CUDA_ERROR(
        kernel->Launch(pointers, ffi::dim3(grid), ffi::dim3(block), static_cast<CUstream>(stream)));
}

template <ffi::CubinKernel *&kernel, class... T> void numbers(int64_t stream, T... values) {
    launch(kernel, 1, 1, reinterpret_cast<void *>(stream), values...);
}

void *stream_of(const ffi::TensorView &array) {
    return TVMFFIEnvGetStream(array.device().device_type, array.device().device_id);
}

void arrays(ffi::TensorView y, ffi::TensorView x, float a, int n) {
    launch(takes_4, 1, 1, stream_of(y), y.data_ptr(), x.data_ptr(), a, n);
}

void sum_rows(int grid, int block, ffi::TensorView y, ffi::TensorView x, int rows, int n) {
    launch(sums_rows, grid, block, stream_of(y), y.data_ptr(), x.data_ptr(), rows, n);
}

#define FOUR int64_t, int64_t, float, int
constexpr auto numbers_4 = numbers<takes_4, FOUR>;
constexpr auto numbers_16 = numbers<takes_16, FOUR, FOUR, FOUR, FOUR>;
} // namespace

TVM_FFI_DLL_EXPORT_TYPED_FUNC(load, load)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(numbers_4, *numbers_4)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(numbers_16, *numbers_16)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(arrays, arrays)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(load_sum_rows, load_sum_rows)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(sum_rows, sum_rows)
