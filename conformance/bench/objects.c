/* The lives of code, streams, events and memory: in the bare driver, then in cupact, step for step.
 * lives.py has the same steps from Python. */
#include <string.h>

#include "native.h"

static union {
    CUlibrary library;
    CUstream stream;
    CUevent event;
    CUdeviceptr address;
} bare[MOST_OBJECTS];

static union {
    void *object;
    cupact_library *library;
    cupact_kernel *kernel;
    cupact_stream *stream;
    cupact_event *event;
    cupact_buffer *buffer;
} ours[MOST_OBJECTS];

static void drop_all(int count) {
    for (int i = 0; i < count; i++)
        cupact_release(ours[i].object);
    CHECK(cupact_drain());
}

LOOP(bare_libraries) {
    CUdeviceptr address = 0;
    STEP("load",
         cuLibraryLoadData(&bare[i].library, to->ptx, nullptr, nullptr, 0, nullptr, nullptr, 0));
    STEP("find a variable", cuLibraryGetGlobal(&address, nullptr, bare[i].library, "variable"));
    STEP("drop and unload", cuLibraryUnload(bare[i].library));
}

LOOP(our_libraries) {
    STEP("load", cupact_library_load(to->ptx, strlen(to->ptx), &ours[i].library));
    for (int i = 0; i < count; i++) {
        cupact_buffer *variable = nullptr;
        CHECK(cupact_library_global(ours[i].library, "variable", 0, &variable));
        cupact_release(variable);
    }
    lap("find a variable");
    drop_all(count);
    CHECK(cupact_device_synchronize(0));
    lap("drop and unload");
}

LOOP(bare_kernels) {
    CUkernel kernel = nullptr;
    STEP("look up", cuLibraryGetKernel(&kernel, to->bare_library, to->name));
}

LOOP(our_kernels) {
    STEP("look up", cupact_library_kernel(to->library, to->name, to->signature, &ours[i].kernel));
    drop_all(count);
    lap("drop and drain");
}

LOOP(bare_streams) {
    CUevent event = nullptr;
    CHECK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    lap("");
    STEP("make", cuStreamCreate(&bare[i].stream, CU_STREAM_NON_BLOCKING));
    STEP("query", cuStreamQuery(bare[i].stream));
    STEP("wait for another",
         cuEventRecord(event, to->handle) || cuStreamWaitEvent(bare[i].stream, event, 0));
    STEP("synchronize", cuStreamSynchronize(bare[i].stream));
    STEP("drop and drain", cuStreamDestroy(bare[i].stream));
    CHECK(cuEventDestroy(event));
}

LOOP(our_streams) {
    bool idle = false;
    STEP("make", cupact_stream_create(0, 0, &ours[i].stream));
    STEP("query", cupact_stream_query(ours[i].stream, &idle));
    STEP("wait for another", cupact_stream_wait_stream(ours[i].stream, to->stream));
    STEP("synchronize", cupact_stream_synchronize(ours[i].stream));
    drop_all(count);
    lap("drop and drain");
}

LOOP(bare_events) {
    STEP("make", cuEventCreate(&bare[i].event, CU_EVENT_DISABLE_TIMING));
    STEP("record", cuEventRecord(bare[i].event, to->handle));
    STEP("wait on a stream", cuStreamWaitEvent(to->handle, bare[i].event, 0));
    STEP("synchronize", cuEventSynchronize(bare[i].event));
    STEP("query", cuEventQuery(bare[i].event));
    STEP("drop and drain", cuEventDestroy(bare[i].event));
}

LOOP(our_events) {
    bool reached = false;
    STEP("make", cupact_event_create(0, &ours[i].event));
    STEP("record", cupact_event_record(ours[i].event, to->stream));
    STEP("wait on a stream", cupact_stream_wait_event(to->stream, ours[i].event));
    STEP("synchronize", cupact_event_synchronize(ours[i].event));
    STEP("query", cupact_event_query(ours[i].event, &reached));
    drop_all(count);
    lap("drop and drain");
}

/* Like cupact's, the pool keeps what is freed. */
static void pool_life(target *to, int count, CUmemoryPool *pool, CUmemLocationType where) {
    if (!*pool) {
        CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                     .location = {.type = where}};
        cuuint64_t kept = UINT64_MAX;
        CHECK(cuMemPoolCreate(pool, &properties));
        CHECK(cuMemPoolSetAttribute(*pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept));
    }
    STEP("make", cuMemAllocFromPoolAsync(&bare[i].address, BUFFER_BYTES, *pool, to->handle));
    EACH(cuMemFreeAsync(bare[i].address, to->handle));
    CHECK(cuStreamSynchronize(to->handle));
    lap("drop and drain");
}

static void buffer_life(int count, cupact_memory memory) {
    STEP("make", cupact_buffer_create(0, memory, BUFFER_BYTES, &ours[i].buffer));
    drop_all(count);
    lap("drop and drain");
}

LOOP(bare_buffers) {
    static CUmemoryPool pool;
    pool_life(to, count, &pool, CU_MEM_LOCATION_TYPE_DEVICE);
}

LOOP(our_buffers) {
    buffer_life(count, CUPACT_MEMORY_DEVICE);
}

LOOP(bare_pinned_buffers) {
    static CUmemoryPool pool;
    pool_life(to, count, &pool, CU_MEM_LOCATION_TYPE_HOST_NUMA);
}

LOOP(our_pinned_buffers) {
    buffer_life(count, CUPACT_MEMORY_PINNED);
}

LOOP(bare_copies) {
    CUdeviceptr y = address_of(to->buffers[0]), x = address_of(to->buffers[1]);
    char host[BUFFER_BYTES];
    STEP("fill", cuMemsetD8Async(x, 0, BUFFER_BYTES, to->handle));
    STEP("copy", cuMemcpyAsync(y, x, BUFFER_BYTES, to->handle));
    CHECK(cuStreamSynchronize(to->handle));
    lap("");
    STEP("copy to the host", cuMemcpyAsync((CUdeviceptr)host, y, BUFFER_BYTES, to->handle) ||
                                 cuStreamSynchronize(to->handle));
}

LOOP(our_copies) {
    const cupact_array *y = to->kept[0].as.array, *x = to->kept[1].as.array;
    char bytes[BUFFER_BYTES];
    cupact_array host = cupact_host_array(bytes, sizeof bytes);
    STEP("fill", cupact_fill(to->stream, x, 0, 1));
    STEP("copy", cupact_copy(to->stream, y, x));
    CHECK(cupact_stream_synchronize(to->stream));
    lap("");
    STEP("copy to the host", cupact_copy(to->stream, &host, y));
}

LOOP(bare_waits) {
    STEP("synchronize an idle device", cuCtxSynchronize());
}

LOOP(our_waits) {
    STEP("synchronize an idle device", cupact_device_synchronize(0));
    STEP("drain nothing", cupact_drain());
    STEP("trim nothing", cupact_trim());
}
