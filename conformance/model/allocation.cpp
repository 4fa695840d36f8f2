#include "allocation.h"

#include <algorithm>
#include <cstdlib>
#include <sys/mman.h>

#include "call.h"
#include "capture.h"
#include "context.h"
#include "engine.h"
#include "stream.h"

namespace {
constexpr int PINNED = DEVICES; /* A place is a device's number, or this. */
constexpr size_t GRAIN = 512, PAGE = 4096, LARGE = 16 << 20;

struct Pool : Object {
    int place = 0;
    uint64_t used = 0, reserved = 0, threshold = 0;
};

/* A freed block stays mapped and is the next to be reused, so that a stale write spoils a canary
 * and does not crash. */
struct Block {
    size_t bytes;
    int place;
    bool live, variable;
    Context *context;
    Ref<Pool> pool;
};

auto &blocks = immortal<std::map<char *, Block, std::greater<>>>();
auto &spare_blocks = immortal<std::map<std::pair<int, size_t>, std::vector<char *>>>();
auto &pools = immortal<std::vector<Ref<Pool>>>();
auto &default_pools = immortal<std::map<int, Ref<Pool>>>();
size_t capacity = size_t{8} << 30;
size_t taken[DEVICES + 1];

size_t rounded(size_t bytes) {
    size_t unit = bytes < LARGE ? GRAIN : PAGE;
    return (bytes + unit - 1) / unit * unit;
}

void trim(Pool &pool, uint64_t keep) {
    uint64_t reserved = std::clamp(keep, pool.used, pool.reserved);
    taken[pool.place] -= pool.reserved - reserved;
    pool.reserved = reserved;
}

char *allocate(size_t bytes, int place, Context *context, const Ref<Pool> &pool = nullptr) {
    require(bytes, "the size is 0");
    size_t size = rounded(bytes);
    size_t growth = size - (pool ? std::min<size_t>(size, pool->reserved - pool->used) : 0);
    size_t limit = place == PINNED ? size_t{16} << 30 : capacity;
    if (bytes > limit || taken[place] + growth > limit)
        fail(CUDA_ERROR_OUT_OF_MEMORY, "there is not enough memory");
    std::vector<char *> &spare = spare_blocks[{place, size}];
    void *fresh = nullptr;
    if (spare.empty() && posix_memalign(&fresh, size < LARGE ? GRAIN : PAGE, size) != 0)
        fail(CUDA_ERROR_OUT_OF_MEMORY, "the host has not enough memory");
    char *address = fresh ? static_cast<char *>(fresh) : spare.back();
    if (!fresh)
        spare.pop_back();
    taken[place] += growth;
    if (pool) {
        pool->used += size;
        pool->reserved += growth;
    }
    blocks[address] = {bytes, place, true, false, context, pool};
    return address;
}

void recycle(char *address) {
    Block &block = blocks.at(address);
    size_t size = rounded(block.bytes);
    block.live = false;
    if (!block.pool) {
        taken[block.place] -= size;
    } else {
        block.pool->used -= size;
        if (!block.pool->self)
            trim(*block.pool, 0);
    }
    if (size >= LARGE)
        madvise(address, size, MADV_DONTNEED);
    spare_blocks[{block.place, size}].push_back(address);
}

/* The start of the block that holds an address, or NULL. */
char *block_around(const void *address) {
    auto found = blocks.lower_bound(static_cast<const char *>(address));
    return found != blocks.end() && address < found->first + found->second.bytes ? found->first
                                                                                 : nullptr;
}

Block &block_to_free(void *address) {
    auto found = blocks.find(static_cast<char *>(address));
    require(found != blocks.end() && !found->second.variable, "the address is no allocation");
    if (!found->second.live)
        note_misuse(std::string(this_thread.call) + " freed memory a second time");
    require(found->second.live, "the memory is free already");
    return found->second;
}

Context &context_for_unsafe_call() {
    Context &context = current_context();
    refuse_if_unsafe();
    return context;
}

void free_now(void *address, bool pinned) {
    Context &context = context_for_unsafe_call();
    if (!address)
        return;
    Block &block = block_to_free(address);
    require(block.pool ? !pinned : pinned == (block.place == PINNED), "the wrong kind of memory");
    block.live = false;
    if (!block.pool)
        stall_until_idle(block.context ? *block.context : context);
    recycle(static_cast<char *>(address));
}

Ref<Stream> stream_for_memory(CUstream handle) {
    Ref<Stream> stream = stream_for_work(handle);
    if (stream->capture)
        fail(CUDA_ERROR_NOT_SUPPORTED, "the model has no allocation or free nodes");
    refuse_if_unsafe();
    return stream;
}

/* The machine's NUMA nodes are those near its devices. Without NUMA, there is node 0. */
bool is_numa_node(int id) {
    for (int device = 0; device < DEVICES; device++)
        if (std::max(device_attribute(device, CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID), 0) == id)
            return true;
    return false;
}

Pool &add_pool(int place, CUmemoryPool *out) {
    if (place != PINNED && !device_attribute(place, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED))
        fail(CUDA_ERROR_NOT_SUPPORTED, "the device has no memory pools");
    Pool &pool = publish(std::make_shared<Pool>(), MODEL_RESOURCE_KINDS, out);
    pool.place = place;
    pools.push_back(share(pool));
    return pool;
}

Pool &pool_of(CUmemoryPool handle) {
    refuse_if_unsafe();
    return find<Pool>(handle);
}

void give_pointer_attribute(void *out, CUpointer_attribute attribute, const Block &block,
                            char *start, CUdeviceptr address) {
    auto give = [&]<class T>(T value) { needed(static_cast<T *>(out)) = block.live ? value : T{}; };
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        return give(block.context ? block.context->handle<CUcontext>() : nullptr);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return give(block.place == PINNED ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        return give(address);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        return give(0U);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return give(block.place == PINNED ? 0 : block.place);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        return give(start);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        return give(block.bytes);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        return give(reinterpret_cast<CUmemoryPool>(block.pool ? block.pool->id : 0));
    default:
        fail(CUDA_ERROR_NOT_SUPPORTED, "the model lacks this attribute");
    }
}
} // namespace

bool is_driver_memory(const void *address, size_t bytes) {
    require(address, "an address is NULL");
    char *start = block_around(address);
    require(!start || bytes <= blocks[start].bytes - (static_cast<const char *>(address) - start),
            "the range leaves its allocation");
    return start;
}

void *allocate_variable(Context &context, size_t bytes) {
    char *address = allocate(bytes, context.device, &context);
    blocks[address].variable = true;
    return address;
}

void free_variable(void *address) {
    recycle(static_cast<char *>(address));
}

void free_memory_of(const Context &context) {
    for (const auto &[address, block] : blocks)
        if (block.live && !block.variable && block.context == &context)
            recycle(address);
}

void release_cached_memory() {
    for (const Ref<Pool> &pool : pools)
        trim(*pool, pool->threshold);
}

size_t live_allocations() {
    return std::count_if(blocks.begin(), blocks.end(), [](const auto &entry) {
        return entry.second.live && !entry.second.variable;
    });
}

void set_device_memory(size_t bytes) {
    capacity = bytes;
}

API(cuDeviceTotalMem, 3020, size_t *bytes, CUdevice device) {
    checked_device(device);
    needed(bytes) = capacity;
}

API(cuMemGetInfo, 3020, size_t *available, size_t *total) {
    needed(available) = capacity - std::min(capacity, taken[current_context().device]);
    needed(total) = capacity;
}

API(cuMemAlloc, 3020, CUdeviceptr *out, size_t bytes) {
    Context &context = context_for_unsafe_call();
    needed(out) = reinterpret_cast<CUdeviceptr>(allocate(bytes, context.device, &context));
}

API(cuMemHostAlloc, 2020, void **out, size_t bytes, unsigned) {
    needed(out) = allocate(bytes, PINNED, &context_for_unsafe_call());
}

API(cuMemAllocHost, 3020, void **out, size_t bytes) {
    do_cuMemHostAlloc(out, bytes, 0);
}

API(cuMemFree, 3020, CUdeviceptr address) {
    free_now(to_pointer(address), false);
}

API(cuMemFreeHost, 2000, void *address) {
    free_now(address, true);
}

API(cuMemHostGetDevicePointer, 3020, CUdeviceptr *out, void *address, unsigned) {
    require(is_driver_memory(address, 1), "the memory is not pinned");
    needed(out) = reinterpret_cast<CUdeviceptr>(address);
}

API(cuPointerGetAttribute, 4000, void *out, CUpointer_attribute attribute, CUdeviceptr address) {
    char *start = block_around(to_pointer(address));
    require(start && blocks[start].live, "the address is in no allocation");
    give_pointer_attribute(out, attribute, blocks[start], start, address);
}

/* Unlike the call for one attribute, it answers 0 for an unknown address. */
API(cuPointerGetAttributes, 7000, unsigned count, CUpointer_attribute *attributes, void **out,
    CUdeviceptr address) {
    char *start = block_around(to_pointer(address));
    Block none{0, 0, false, false, nullptr, nullptr};
    for (unsigned i = 0; i < count; i++)
        give_pointer_attribute(out[i], attributes[i],
                               start && blocks[start].live ? blocks[start] : none, start, address);
}

API(cuMemPoolCreate, 11020, CUmemoryPool *out, const CUmemPoolProps *properties) {
    refuse_if_unsafe();
    CUmemLocation where = needed(properties).location;
    require(properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED, "the type must be PINNED");
    bool on_host = where.type == CU_MEM_LOCATION_TYPE_HOST_NUMA && is_numa_node(where.id);
    require(on_host || where.type == CU_MEM_LOCATION_TYPE_DEVICE, "no such location");
    add_pool(on_host ? PINNED : checked_device(where.id), out);
}

API(cuDeviceGetDefaultMemPool, 11020, CUmemoryPool *out, CUdevice device) {
    Ref<Pool> &pool = default_pools[checked_device(device)];
    if (!pool)
        pool = share(add_pool(device, out));
    needed(out) = pool->handle<CUmemoryPool>();
}

API(cuMemPoolDestroy, 11020, CUmemoryPool handle) {
    Ref<Pool> pool = share(pool_of(handle));
    require(pool != default_pools[pool->place], "a default pool cannot be destroyed");
    trim(*pool, 0);
    std::erase(pools, pool);
    pool->retire();
}

API(cuMemPoolSetAccess, 11020, CUmemoryPool handle, const CUmemAccessDesc *access, size_t count) {
    pool_of(handle);
    for (size_t i = 0; i < count; i++)
        checked_device(access[i].location.id);
}

API(cuMemPoolSetAttribute, 11020, CUmemoryPool handle, CUmemPool_attribute attribute, void *value) {
    Pool &pool = pool_of(handle);
    if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        pool.threshold = needed(static_cast<uint64_t *>(value));
}

API(cuMemPoolGetAttribute, 11020, CUmemoryPool handle, CUmemPool_attribute attribute, void *value) {
    const Pool &pool = pool_of(handle);
    uint64_t &out = needed(static_cast<uint64_t *>(value));
    if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        out = pool.threshold;
    else if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)
        out = pool.reserved;
    else if (attribute == CU_MEMPOOL_ATTR_USED_MEM_CURRENT)
        out = pool.used;
    else
        fail(CUDA_ERROR_NOT_SUPPORTED, "the model lacks this attribute");
}

API(cuMemPoolTrimTo, 11020, CUmemoryPool handle, size_t keep) {
    trim(pool_of(handle), keep);
}

API(cuMemAllocFromPoolAsync, 11020, CUdeviceptr *out, size_t bytes, CUmemoryPool handle,
    CUstream stream) {
    stream_for_memory(stream);
    Ref<Pool> pool = share(find<Pool>(handle));
    needed(out) = bytes ? reinterpret_cast<CUdeviceptr>(allocate(bytes, pool->place, {}, pool)) : 0;
}

API(cuMemAllocAsync, 11020, CUdeviceptr *out, size_t bytes, CUstream stream) {
    CUmemoryPool pool = nullptr;
    do_cuDeviceGetDefaultMemPool(&pool, stream_of(stream)->context->device);
    do_cuMemAllocFromPoolAsync(out, bytes, pool, stream);
}

API(cuMemFreeAsync, 11020, CUdeviceptr address, CUstream handle) {
    Ref<Stream> stream = stream_for_memory(handle);
    if (!address)
        return;
    block_to_free(to_pointer(address)).live = false;
    Ref<Op> op = make_op(*stream->context);
    op->on_done = [=] { recycle(static_cast<char *>(to_pointer(address))); };
    submit(stream, op);
}
