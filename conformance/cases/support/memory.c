/* Memory that the case reaches without the implementation. */
#include "support.h"

enum {
    ARENA_BYTES = 8 << 20,
    ALIGNMENT = 64
};

static char *arena;
static CUstream copy_stream;

static void create_arena(void) {
    CUstreamCaptureMode mode = relaxed_begin();
    CU(cuMemHostAlloc((void **)&arena, ARENA_BYTES,
                      CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP));
    relaxed_end(mode);
}

void *mapped(size_t bytes) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static atomic_size_t used;
    pthread_once(&once, create_arena);
    size_t rounded = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    size_t offset = atomic_fetch_add_explicit(&used, rounded, memory_order_relaxed);
    if (offset + rounded > ARENA_BYTES)
        conform_cannot_run("a case needs more than %d bytes of mapped memory", ARENA_BYTES);
    return memset(arena + offset, 0, rounded);
}

static void create_copy_stream(void) {
    CUstreamCaptureMode mode = relaxed_begin();
    CU(cuStreamCreate(&copy_stream, CU_STREAM_NON_BLOCKING));
    relaxed_end(mode);
}

void copies_prepare(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_copy_stream);
}

static void copy(void *to, const void *from, size_t bytes) {
    bool had_lock = host_lock_leave();
    copies_prepare();
    CUstreamCaptureMode mode = relaxed_begin();
    CU(cuMemcpyAsync((CUdeviceptr)to, (CUdeviceptr)from, bytes, copy_stream));
    CU(cuStreamSynchronize(copy_stream));
    relaxed_end(mode);
    host_lock_restore(had_lock);
}

void device_read(void *host, const void *device, size_t bytes) {
    copy(host, device, bytes);
}

void device_write(void *device, const void *host, size_t bytes) {
    copy(device, host, bytes);
}
