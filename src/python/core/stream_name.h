/* A stream by its driver handle, in which the legacy stream is always LEGACY_STREAM. */
#pragma once

#include "core/base.h"

typedef struct py_stream_name {
    void *handle;
    int device;
} py_stream_name;

#define LEGACY_STREAM ((void *)1)
constexpr int MAX_DEVICES = 64;

static inline py_stream_name py_name_stream(void *handle, int device) {
    return (py_stream_name){handle ? handle : LEGACY_STREAM, device};
}

static inline py_stream_name py_name_of(const cupact_stream *stream) {
    return py_name_stream(cupact_stream_handle(stream), cupact_stream_device(stream));
}

static inline bool py_same_stream(py_stream_name a, py_stream_name b) {
    return a.handle == b.handle && a.device == b.device;
}

/* A number for the handle and the device together. */
static inline uint64_t py_stream_key(py_stream_name name) {
    return (uintptr_t)name.handle ^ (uint64_t)name.device << 56;
}

static inline size_t py_stream_hash(py_stream_name name, int bits) {
    return py_stream_key(name) * 0x9E3779B97F4A7C15U >> (64 - bits);
}
