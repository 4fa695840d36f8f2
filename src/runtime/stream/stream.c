/* A stream is the runtime's own, adopted from another library, or a device's legacy stream, which
 * lasts for good. An own stream's handle is destroyed with it, unless it was preserved. */
#include "stream.h"

/* Preserved streams that are gone but for their handles, which wait here for a new stream. */
static job_queue spare_streams[MAX_DEVICES];

pthread_rwlock_t legacy_lock = PTHREAD_RWLOCK_INITIALIZER;

static cupact_status dispose(void *self) {
    cupact_stream *stream = self;
    TRY_SCOPE(scope_open_on, stream->gpu);
    cupact_status status = fence_queue_destroy(&stream->fences);
    if (stream->is_preserved) {
        object_retain_weak(stream);
        job_push(&spare_streams[stream->gpu->index], &stream->fences.link);
    } else if (stream->is_ours) {
        TRY(DRIVER(cuStreamDestroy, stream->handle));
    }
    return status;
}

static const object_kind stream_kind = {.name = "stream", .dispose = dispose};

static void place_on(cupact_stream *stream, device *gpu) {
    stream->gpu = gpu;
    fence_queue_init(&stream->fences, &stream->base, gpu);
}

static cupact_stream legacy_streams[MAX_DEVICES];

static cupact_status start_legacy_stream(void *data) {
    device *gpu = data;
    cupact_stream *stream = &legacy_streams[gpu->index];
    object_init(&stream->base, &stream_kind);
    stream->handle = CU_STREAM_LEGACY;
    place_on(stream, gpu);
    return CUPACT_OK;
}

static cupact_status find_legacy_stream(cupact_stream **stream) {
    static once started[MAX_DEVICES];
    device *gpu = nullptr;
    TRY(device_get(CUPACT_CURRENT_DEVICE, &gpu));
    *stream = &legacy_streams[gpu->index];
    return once_run(&started[gpu->index], start_legacy_stream, gpu);
}

cupact_status scope_open_for(driver_scope *scope, cupact_stream **stream) {
    TRY(scope_open(scope));
    if (!*stream)
        TRY(find_legacy_stream(stream));
    TRY(object_use(*stream));
    scope->used = &(*stream)->base;
    return scope_bind(scope, (*stream)->gpu);
}

cupact_status stream_is_capturing(const cupact_stream *stream, bool *capturing) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUresult result = driver.cuStreamIsCapturing(stream->handle, &status);
    if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) /* LAUNCH-8 */
        return FAIL(CUPACT_ERROR_CAPTURE, "using the legacy stream now would break the capture of "
                                          "a blocking stream; name another stream");
    TRY(driver_check("cuStreamIsCapturing", result));
    if (status == CU_STREAM_CAPTURE_STATUS_INVALIDATED)
        return FAIL(CUPACT_ERROR_CAPTURE, "the stream's capture was broken by an earlier error");
    *capturing = status == CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return CUPACT_OK;
}

cupact_status stream_refuse_capture(const cupact_stream *stream, const char *what) {
    bool capturing = false;
    TRY(stream_is_capturing(stream, &capturing));
    return capturing ? FAIL(CUPACT_ERROR_CAPTURE, "a capturing stream cannot %s", what) : CUPACT_OK;
}

/* Only an idle handle will do, or the new stream would wait for the old one's work. */
static void inherit_handle(cupact_stream *stream) {
    job_queue *spares = &spare_streams[stream->gpu->index];
    for (job *list = job_take_all(spares), *link; (link = job_pop(&list));) {
        cupact_stream *old = CONTAINER_OF(link, cupact_stream, fences.link);
        bool capturing = true;
        if (stream->handle || old->priority != stream->priority ||
            stream_is_capturing(old, &capturing) != CUPACT_OK || capturing ||
            driver.cuStreamQuery(old->handle) != CUDA_SUCCESS) {
            job_push(spares, link);
            continue;
        }
        stream->handle = old->handle;
        stream->is_preserved = true;
        object_release_weak(&old->base);
    }
}

bool cupact_stream_preserve(cupact_stream *stream) {
    if (!stream || !stream->is_ours || object_use(stream) != CUPACT_OK)
        return false;
    stream->is_preserved = true;
    object_end_use(stream);
    return true;
}

cupact_status cupact_stream_create(int device_index, int priority, cupact_stream **created) {
    TRY_NOT_NULL(created);
    TRY_SCOPE(scope_open_on_number, device_index);
    cleanup_keep_pace();
    SCOPED(cupact_stream, stream);
    TRY(object_create(&stream_kind, sizeof *stream, &stream));
    place_on(stream, scope.gpu);
    stream->priority = priority;
    inherit_handle(stream);
    if (!stream->handle)
        TRY(DRIVER(cuStreamCreateWithPriority, &stream->handle, CU_STREAM_NON_BLOCKING, priority));
    stream->is_ours = true;
    TRY(DRIVER(cuStreamGetId, stream->handle, &stream->id));
    HAND_OVER(stream, created);
    return CUPACT_OK;
}

static cupact_status find_device(CUstream handle, int expected, device **gpu) {
    if (handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD)
        return device_get(expected, gpu);
    device probe = {};
    TRY(DRIVER(cuStreamGetCtx, handle, &probe.context));
    TRY_SCOPE(scope_open_on, &probe);
    TRY(device_get(CUPACT_CURRENT_DEVICE, gpu));
    if ((*gpu)->context != probe.context)
        return FAIL(CUPACT_ERROR_UNSUPPORTED, "the stream does not belong to a primary context");
    if (expected != CUPACT_CURRENT_DEVICE && expected != (*gpu)->index)
        return FAIL(CUPACT_ERROR_INVALID, "the stream is on device %d, not on device %d",
                    (*gpu)->index, expected);
    return CUPACT_OK;
}

cupact_status cupact_stream_adopt(void *handle, int device_index, cupact_owner owner,
                                  cupact_stream **adopted) {
    TRY_NOT_NULL(adopted);
    TRY_SCOPE(scope_open);
    CUstream named = handle ? handle : CU_STREAM_LEGACY;
    device *gpu = nullptr;
    TRY(find_device(named, device_index, &gpu));
    cupact_stream *stream = nullptr;
    TRY(object_create(&stream_kind, sizeof *stream, &stream));
    stream->handle = named;
    stream->base.owner = owner;
    place_on(stream, gpu);
    *adopted = stream;
    return CUPACT_OK;
}

void *cupact_stream_handle(const cupact_stream *stream) {
    return stream ? stream->handle : CU_STREAM_LEGACY;
}

int cupact_stream_device(const cupact_stream *stream) {
    return stream ? stream->gpu->index : CUPACT_CURRENT_DEVICE;
}

cupact_status cupact_stream_is_capturing(cupact_stream *stream, bool *capturing) {
    TRY_NOT_NULL(capturing);
    TRY_SCOPE(scope_open_for, &stream);
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUresult result = driver.cuStreamIsCapturing(stream->handle, &status);
    *capturing = result == CUDA_SUCCESS && status != CU_STREAM_CAPTURE_STATUS_NONE;
    return result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT
               ? CUPACT_OK
               : driver_check("cuStreamIsCapturing", result);
}

cupact_status cupact_stream_capture_id(cupact_stream *stream, uint64_t *id) {
    TRY_NOT_NULL(id);
    TRY_SCOPE(scope_open_for, &stream);
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    cuuint64_t number = 0;
    if (stream->handle != CU_STREAM_LEGACY)
        TRY(DRIVER(cuStreamGetCaptureInfo, stream->handle, &status, &number, nullptr, nullptr,
                   nullptr, nullptr));
    *id = status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? number : 0;
    return CUPACT_OK;
}

bool legacy_lock_share(const cupact_stream *stream) {
    return cupact_stream_handle(stream) == CU_STREAM_LEGACY && !pthread_rwlock_rdlock(&legacy_lock);
}

void legacy_unlock(const bool *is_held) {
    if (*is_held)
        pthread_rwlock_unlock(&legacy_lock);
}

cupact_status cupact_stream_query(cupact_stream *stream, bool *idle) {
    TRY_NOT_NULL(idle);
    TRY_SCOPE(scope_open_for, &stream);
    ON_EXIT(legacy_unlock) bool is_held = legacy_lock_share(stream);
    TRY(stream_refuse_capture(stream, "be queried"));
    TRY(scope_relax(&scope));
    return DRIVER_QUERY(idle, cuStreamQuery, stream->handle);
}

static cupact_status synchronize(cupact_stream *stream) {
    TRY_SCOPE(scope_open_for, &stream);
    TRY(stream_refuse_capture(stream, "be synchronized"));
    TRY(scope_relax(&scope));
    return wait_for_stream(stream->gpu, stream->handle);
}

cupact_status cupact_stream_synchronize(cupact_stream *stream) {
    return fences_release_after(synchronize(stream));
}

/* LAUNCH-11 */
cupact_status cupact_stream_wait_buffer(cupact_stream *stream, cupact_buffer *buffer) {
    TRY_USE(buffer);
    TRY_SCOPE(scope_open_for, &stream);
    TRY(stream_refuse_capture(stream, "wait for work outside its capture"));
    return fences_wait_for(buffer, stream->handle);
}
