#include "copy.h"

#include <cstring>

#include "allocation.h"
#include "call.h"
#include "context.h"
#include "engine.h"
#include "stream.h"

namespace {
Work device_work(CUgraphNodeType type, std::function<void()> effect) {
    return {.type = type, .action = [effect = std::move(effect)](CUresult fault) {
                if (!fault)
                    effect();
            }};
}

Work plain_copy(void *to, const void *from, size_t bytes) {
    is_driver_memory(to, bytes);
    is_driver_memory(from, bytes);
    return device_work(CU_GRAPH_NODE_TYPE_MEMCPY, [=] { memmove(to, from, bytes); });
}

/* Pageable memory is read before the call returns, and written before it returns too. */
void copy_on(CUstream handle, void *to, const void *from, size_t bytes, bool wait) {
    Ref<Stream> stream = stream_for_work(handle);
    if (!bytes)
        return;
    Work work = plain_copy(to, from, bytes);
    wait = wait || !is_driver_memory(to, bytes);
    if (!wait && !stream->capture && !is_driver_memory(from, bytes)) {
        const auto *first = static_cast<const unsigned char *>(from);
        work = device_work(work.type, [to, staged = Bytes(first, first + bytes)] {
            memcpy(to, staged.data(), staged.size());
        });
    }
    Ref<Op> op = enqueue(stream, std::move(work));
    if (wait)
        wait_for(op);
    usable(*stream->context);
}

void *as_pointer(void *address) {
    return address;
}

const void *as_pointer(const void *address) {
    return address;
}

void *as_pointer(CUdeviceptr address) {
    return to_pointer(address);
}
} // namespace

Work copy_work(const CUDA_MEMCPY3D &copy) {
    require(copy.WidthInBytes && copy.Height && copy.Depth, "the copy is empty");
    if (copy.Height > 1 || copy.Depth > 1 || copy.srcXInBytes || copy.dstXInBytes)
        fail(CUDA_ERROR_NOT_SUPPORTED, "the model copies whole rows only, one at a time");
    require(copy.srcMemoryType && copy.dstMemoryType, "a memory type is missing");
    return plain_copy(
        copy.dstMemoryType == CU_MEMORYTYPE_HOST ? copy.dstHost : to_pointer(copy.dstDevice),
        copy.srcMemoryType == CU_MEMORYTYPE_HOST ? copy.srcHost : to_pointer(copy.srcDevice),
        copy.WidthInBytes);
}

Work fill_work(CUdeviceptr address, unsigned value, size_t value_bytes, size_t count) {
    require(value_bytes == 1 || value_bytes == 2 || value_bytes == 4, "a bad element size");
    require(count && address % value_bytes == 0, "the range is empty or misaligned");
    auto *start = static_cast<char *>(to_pointer(address));
    size_t bytes = value_bytes * count;
    require(is_driver_memory(start, bytes), "the address is in no allocation");
    return device_work(CU_GRAPH_NODE_TYPE_MEMSET, [=] {
        memcpy(start, &value, value_bytes);
        for (size_t filled = value_bytes; filled < bytes; filled *= 2)
            memcpy(start + filled, start, std::min(filled, bytes - filled));
    });
}

#define COPY_CALLS(name, version, To, From)                                                        \
    API(name, version, To to, From from, size_t bytes) {                                           \
        copy_on(nullptr, as_pointer(to), as_pointer(from), bytes, true);                           \
    }                                                                                              \
    API(name##Async, version, To to, From from, size_t bytes, CUstream stream) {                   \
        copy_on(stream, as_pointer(to), as_pointer(from), bytes, false);                           \
    }
COPY_CALLS(cuMemcpy, 4000, CUdeviceptr, CUdeviceptr)
COPY_CALLS(cuMemcpyHtoD, 3020, CUdeviceptr, const void *)
COPY_CALLS(cuMemcpyDtoH, 3020, void *, CUdeviceptr)
COPY_CALLS(cuMemcpyDtoD, 3020, CUdeviceptr, CUdeviceptr)

#define FILL_CALLS(name, Value)                                                                    \
    API(name##Async, 3020, CUdeviceptr address, Value value, size_t count, CUstream handle) {      \
        Ref<Stream> stream = stream_for_work(handle);                                              \
        if (count)                                                                                 \
            enqueue(stream, fill_work(address, value, sizeof value, count));                       \
    }                                                                                              \
    API(name, 3020, CUdeviceptr address, Value value, size_t count) {                              \
        do_##name##Async(address, value, count, nullptr);                                          \
    }
FILL_CALLS(cuMemsetD8, unsigned char)
FILL_CALLS(cuMemsetD16, unsigned short)
FILL_CALLS(cuMemsetD32, unsigned)
