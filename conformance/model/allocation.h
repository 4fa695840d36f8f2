/* Device and pinned memory, which is all host memory here. */
#pragma once

#include "objects.h"

inline void *to_pointer(CUdeviceptr address) {
    return reinterpret_cast<void *>(address);
}

/* False for pageable memory. It fails for a range that leaves its allocation. */
bool is_driver_memory(const void *address, size_t bytes);
void *allocate_variable(Context &context, size_t bytes);
void free_variable(void *address);
void free_memory_of(const Context &context);
/* What a synchronizing call does to pools that hold more than their threshold. */
void release_cached_memory();
size_t live_allocations();
void set_device_memory(size_t bytes);
