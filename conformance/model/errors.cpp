/* Names and descriptions of the results that the model gives, or that tests inject. */
#include "call.h"

namespace {
struct Words {
    CUresult result;
    const char *name, *text;
};

#define WORDS(name, text) {CUDA_ERROR_##name, "CUDA_ERROR_" #name, text}
constexpr Words WORDS_OF[] = {
    {CUDA_SUCCESS, "CUDA_SUCCESS", "no error"},
    WORDS(INVALID_VALUE, "invalid argument"),
    WORDS(OUT_OF_MEMORY, "out of memory"),
    WORDS(NOT_INITIALIZED, "initialization error"),
    WORDS(DEINITIALIZED, "driver shutting down"),
    WORDS(STUB_LIBRARY, "the driver is a stub"),
    WORDS(NO_DEVICE, "no CUDA device"),
    WORDS(INVALID_DEVICE, "invalid device ordinal"),
    WORDS(INVALID_IMAGE, "invalid kernel image"),
    WORDS(INVALID_CONTEXT, "invalid context"),
    WORDS(NO_BINARY_FOR_GPU, "no kernel image for this device"),
    WORDS(INVALID_PTX, "the PTX does not compile"),
    WORDS(UNSUPPORTED_PTX_VERSION, "the PTX is newer than the driver"),
    WORDS(INVALID_HANDLE, "invalid resource handle"),
    WORDS(ILLEGAL_STATE, "not possible in the present state"),
    WORDS(NOT_FOUND, "named symbol not found"),
    WORDS(NOT_READY, "device not ready"),
    WORDS(ILLEGAL_ADDRESS, "illegal memory access"),
    WORDS(LAUNCH_OUT_OF_RESOURCES, "too many resources for the launch"),
    WORDS(CONTEXT_IS_DESTROYED, "context is destroyed"),
    WORDS(LAUNCH_FAILED, "launch failure"),
    WORDS(COOPERATIVE_LAUNCH_TOO_LARGE, "too many blocks in a cooperative launch"),
    WORDS(NOT_PERMITTED, "operation not permitted"),
    WORDS(NOT_SUPPORTED, "operation not supported"),
    WORDS(SYSTEM_NOT_READY, "system not yet initialized"),
    WORDS(STREAM_CAPTURE_UNSUPPORTED, "not permitted during a capture"),
    WORDS(STREAM_CAPTURE_INVALIDATED, "an earlier error broke the capture"),
    WORDS(STREAM_CAPTURE_MERGE, "two captures would merge"),
    WORDS(STREAM_CAPTURE_UNMATCHED, "the capture began on another stream"),
    WORDS(STREAM_CAPTURE_UNJOINED, "the capture has unjoined work"),
    WORDS(STREAM_CAPTURE_ISOLATION, "a capture would depend on work outside it"),
    WORDS(STREAM_CAPTURE_IMPLICIT, "the legacy stream would depend on a capture"),
    WORDS(CAPTURED_EVENT, "the event was recorded in a capture"),
    WORDS(STREAM_CAPTURE_WRONG_THREAD, "the capture began on another thread"),
    WORDS(GRAPH_EXEC_UPDATE_FAILURE, "the executable cannot take this update"),
    WORDS(INVALID_CLUSTER_SIZE, "invalid cluster size"),
    WORDS(UNKNOWN, "unknown error"),
};

void describe(CUresult result, const char *Words::*part, const char **out) {
    needed(out) = nullptr;
    for (const Words &words : WORDS_OF)
        if (words.result == result)
            *out = words.*part;
    require(*out, "the model has no words for this result");
}
} // namespace

EARLY_API(cuGetErrorName, 6000, CUresult result, const char **name) {
    describe(result, &Words::name, name);
}

EARLY_API(cuGetErrorString, 6000, CUresult result, const char **text) {
    describe(result, &Words::text, text);
}
