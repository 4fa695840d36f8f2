/* Events, and order between streams. */
#include "cleanup.h"
#include "stream.h"

struct cupact_event {
    object base;
    CUevent handle;
    device *gpu;
    atomic_bool captured;
};

static cupact_status dispose(void *self) {
    cupact_event *event = self;
    if (!event->handle)
        return CUPACT_OK;
    OPEN_ON(entry, event->gpu);
    return DRIVER(cuEventDestroy, event->handle);
}

static const object_kind event_kind = {.name = "event", .dispose = dispose};

cupact_status cupact_event_create(int device_index, cupact_event **created) {
    REQUIRE(created);
    OPEN_ON_INDEX(entry, device_index, gpu);
    cleanup_keep_pace();
    SCOPED(cupact_event, event);
    TRY(object_create(&event_kind, sizeof *event, &event));
    event->gpu = gpu;
    TRY(DRIVER(cuEventCreate, &event->handle, CU_EVENT_DISABLE_TIMING));
    HAND_OVER(event, created);
    return CUPACT_OK;
}

void *cupact_event_handle(const cupact_event *event) {
    return event ? event->handle : NULL;
}

cupact_status cupact_event_record(cupact_event *event, cupact_stream *stream) {
    USE(event);
    OPEN_FOR(entry, stream);
    if (event->gpu != stream->gpu)
        return FAIL(CUPACT_ERROR_INVALID, "the event is on device %d, but the stream on device %d",
                    event->gpu->index, stream->gpu->index);
    bool capturing = false;
    TRY(stream_is_capturing(stream, &capturing));
    TRY(DRIVER(cuEventRecord, event->handle, stream->handle));
    event->captured = capturing;
    return CUPACT_OK;
}

/* Asking the driver would break the capture. */
static cupact_status refuse_captured(const cupact_event *event) {
    if (event->captured)
        return FAIL(CUPACT_ERROR_CAPTURE, "the event was last recorded in a capture");
    return CUPACT_OK;
}

cupact_status cupact_event_query(cupact_event *event, bool *reached) {
    REQUIRE(reached);
    USE(event);
    TRY(refuse_captured(event));
    OPEN_ON(entry, event->gpu);
    return driver_check_query("cuEventQuery", driver.cuEventQuery(event->handle), reached);
}

cupact_status cupact_event_synchronize(cupact_event *event) {
    USE(event);
    TRY(refuse_captured(event));
    OPEN_ON(entry, event->gpu);
    return DRIVER(cuEventSynchronize, event->handle);
}

/* The driver would refuse too, but it would also break the capture. */
static cupact_status check_wait(const cupact_stream *stream, bool for_captured_work) {
    if (!for_captured_work)
        return stream_refuse_capture(stream, "wait for work outside its capture");
    if (stream->handle == CU_STREAM_LEGACY)
        return FAIL(CUPACT_ERROR_CAPTURE, "the legacy stream cannot join a capture");
    return CUPACT_OK;
}

cupact_status cupact_stream_wait_event(cupact_stream *stream, cupact_event *event) {
    USE(event);
    OPEN_FOR(entry, stream);
    TRY(check_wait(stream, event->captured));
    return DRIVER(cuStreamWaitEvent, stream->handle, event->handle, 0);
}

/* An event on loan from a stream. A wait takes its state as it is, so it can serve again at once.
 */
typedef struct mark {
    cupact_stream *lender;
    CUevent event;
} mark;

static cupact_status record_mark(mark *loan, bool *capturing) {
    OPEN(entry);
    TRY(door_bind(&entry, loan->lender->gpu));
    TRY(stream_is_capturing(loan->lender, capturing));
    if (!(loan->event = atomic_exchange(&loan->lender->spare_mark, NULL)))
        TRY(DRIVER(cuEventCreate, &loan->event, CU_EVENT_DISABLE_TIMING));
    return DRIVER(cuEventRecord, loan->event, loan->lender->handle);
}

static void return_mark(mark *loan) {
    CUevent surplus = loan->event ? atomic_exchange(&loan->lender->spare_mark, loan->event) : NULL;
    if (surplus)
        UNDO(cuEventDestroy, surplus);
}

cupact_status cupact_stream_wait_stream(cupact_stream *stream, cupact_stream *other) {
    OPEN(outer);
    TRY(stream_resolve(&other));
    USE(other);
    OPEN_FOR(entry, stream);
    ON_EXIT(return_mark) mark loan = {.lender = other};
    bool capturing = false;
    TRY(record_mark(&loan, &capturing));
    TRY(check_wait(stream, capturing));
    return DRIVER(cuStreamWaitEvent, stream->handle, loan.event, 0);
}
