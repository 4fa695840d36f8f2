/* Hears of the blocks that PyTorch's and CuPy's pools hand out, which they do with no driver call.
 */
#include <dlfcn.h>

#include "blocks.h"
#include "checks.h"
#include "python.h"

static _Atomic(bool (*)(uintptr_t)) ask_python;

/* pools.py gives the function. */
EXPORTED void cupact_watch_set_pool_query(bool (*query)(uintptr_t)) {
    ask_python = query;
}

bool is_in_private_pool(uintptr_t address) {
    bool (*query)(uintptr_t) = ask_python;
    return !query || !python_thread() || query(address);
}

static void note_change(block_source pool, uintptr_t address, int64_t bytes, const void *caller) {
    static bool seen[FROM_CUPY + 1];
    if (!address || !bytes || forked_after_init)
        return;
    watch_lock();
    if (!seen[pool])
        record_fact("pool", pool == FROM_CUPY ? "CuPy" : "PyTorch");
    seen[pool] = true;
    if (bytes > 0)
        pool_allocated(pool, (span){address, address + bytes});
    else
        pool_freed(address, caller);
    watch_unlock();
}

/* `bytes` is negative for a free. */
EXPORTED void cupact_watch_cupy_block(uintptr_t address, int64_t bytes) {
    note_change(FROM_CUPY, address, bytes, nullptr);
}

/* c10::reportMemoryUsageToProfiler, which PyTorch's allocator calls for each block whether or not a
 * profiler runs. The symbol spells out the parameters, so a PyTorch that changes them never comes
 * here. A hook in Python would cost a third of a training step, and would take the GIL. */
#define REPORT_USAGE "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"

typedef struct torch_device {
    int8_t type, index;
} torch_device;

constexpr int TORCH_CUDA = 1;

typedef void report_usage(void *address, int64_t bytes, size_t allocated, size_t reserved,
                          torch_device device);
EXPORTED report_usage report_usage_to_watch __asm__(REPORT_USAGE);

void report_usage_to_watch(void *address, int64_t bytes, size_t allocated, size_t reserved,
                           torch_device device) {
    static _Atomic(report_usage *) known;
    report_usage *real = known;
    if (!real) {
        void *library = dlopen("libc10.so", RTLD_LAZY | RTLD_NOLOAD);
        known = real = library ? (report_usage *)dlsym(library, REPORT_USAGE) : nullptr;
    }
    if (device.type == TORCH_CUDA)
        note_change(FROM_PYTORCH, (uintptr_t)address, bytes, __builtin_return_address(0));
    if (real)
        real(address, bytes, allocated, reserved, device);
}
