/* DRIVER-3: what another thread's calls do to a global-mode capture. */
#include "case.h"
#include "prepared_call.h"

static void expect_beside_capture(prepared_call *job, CUstream stream, bool works) {
    raw_kernel("nothing");
    CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    launch_nothing(stream);
    CUresult call = prepared_call_finish(prepared_call_start(job));
    CUresult end = RAW(cuStreamEndCapture(stream, &(CUgraph){nullptr}));
    bool as_expected = works ? !call && !end : call && end == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    EXPECT(as_expected, works ? "the call and the capture succeed" : "both fail",
           "%s gave %d and the capture %d", job->name, (int)call, (int)end);
}

static void expect_harmless_if_relaxed(const prepared_call *kind, unsigned stream_flags) {
    prepared_call *job = prepared_call_new(kind);
    job->relaxed = true;
    expect_beside_capture(job, stream_with(stream_flags), true);
}

static void expect_pool_frees_harmless(void) {
    for (unsigned flags = CU_STREAM_DEFAULT; flags <= CU_STREAM_NON_BLOCKING; flags++) {
        expect_harmless_if_relaxed(&FREE_POOLED, flags);
        expect_harmless_if_relaxed(&FREE_POOLED_PINNED, flags);
    }
}

static CUresult query_event(void *event) {
    return cuEventQuery(event);
}

static void expect_fence_query_harmless(void) {
    for (unsigned flags = CU_STREAM_DEFAULT; flags <= CU_STREAM_NON_BLOCKING; flags++) {
        CUstream stream = stream_with(flags);
        CUevent fence;
        CU(cuEventCreate(&fence, CU_EVENT_DISABLE_TIMING));
        CU(cuEventRecord(fence, stream));
        CU(cuStreamSynchronize(stream));
        prepared_call query = {
            .name = "cuEventQuery", .call = query_event, .subject = fence, .relaxed = true};
        expect_beside_capture(&query, stream, true);
    }
}

static const prepared_call *const unsafe_calls[] = {
    &FREE_DEVICE, &FREE_PINNED, &ALLOCATE, &UNLOAD, &SYNCHRONIZE, &DESTROY_EXECUTABLE, nullptr};

static void expect_stream_id_breaks_capture(void) {
    CUstream stream = plain_stream();
    CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    CU(cuStreamGetCtx(stream, &(CUcontext){nullptr}));
    EXPECT_RESULT(RAW(cuStreamGetId(stream, &(unsigned long long){})),
                  CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    EXPECT_RESULT(RAW(cuStreamEndCapture(stream, &(CUgraph){nullptr})),
                  CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

CASE("DRIVER-3.1", FORCED, "Another thread's unsafe call fails, and breaks the capture") {
    expect_stream_id_breaks_capture();
    for (const prepared_call *const *kind = unsafe_calls; *kind; kind++)
        expect_beside_capture(prepared_call_new(*kind), plain_stream(), false);
    expect_beside_capture(prepared_call_new(&DESTROY_GRAPH), plain_stream(), true);
}

CASE("DRIVER-3.2", FORCED, "In relaxed mode the same calls succeed, and break nothing") {
    for (const prepared_call *const *kind = unsafe_calls; *kind; kind++)
        expect_harmless_if_relaxed(*kind, CU_STREAM_NON_BLOCKING);
    expect_harmless_if_relaxed(&FREE_DEVICE, CU_STREAM_DEFAULT);
    expect_harmless_if_relaxed(&FREE_PINNED, CU_STREAM_DEFAULT);
    expect_harmless_if_relaxed(&UNLOAD, CU_STREAM_DEFAULT);
    expect_pool_frees_harmless();
    expect_fence_query_harmless();
}
