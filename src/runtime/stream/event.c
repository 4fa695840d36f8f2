/* Events, and order between streams.
 *
 * An event is captured from the moment that a record into a capture begins, until an ordinary
 * record replaces it. A query or a wait then breaks the capture, so it is refused, and the
 * capture's record waits for those that are under way. */
#include "stream.h"

constexpr double ASKER_SECONDS = 1.0;

struct cupact_event {
    object base;
    CUevent handle;
    device *gpu;
    /* Counts of its records into captures: those begun, those that have returned, and those that
     * had returned when the latest ordinary record began. */
    atomic_size_t captures_begun, captures_ended, captures_replaced;
    atomic_size_t askers; /* Threads whose driver call would break a capture that recorded it. */
};

static cupact_status dispose(void *self) {
    cupact_event *event = self;
    if (!event->handle)
        return CUPACT_OK;
    TRY_SCOPE(scope_open_on, event->gpu);
    return DRIVER(cuEventDestroy, event->handle);
}

static const object_kind event_kind = {.name = "event", .dispose = dispose};

cupact_status cupact_event_create(int device_index, cupact_event **created) {
    TRY_NOT_NULL(created);
    TRY_SCOPE(scope_open_on_number, device_index);
    cleanup_keep_pace();
    SCOPED(cupact_event, event);
    TRY(object_create(&event_kind, sizeof *event, &event));
    event->gpu = scope.gpu;
    TRY(DRIVER(cuEventCreate, &event->handle, CU_EVENT_DISABLE_TIMING));
    HAND_OVER(event, created);
    return CUPACT_OK;
}

void *cupact_event_handle(const cupact_event *event) {
    return event ? event->handle : nullptr;
}

int cupact_event_device(const cupact_event *event) {
    return event ? event->gpu->index : CUPACT_CURRENT_DEVICE;
}

static bool is_captured(const cupact_event *event) {
    return event->captures_begun != event->captures_replaced;
}

/* An asker counts itself and then looks for a capture. A record into one does the reverse. All
 * are sequentially consistent, so at least one of them sees the other. */
typedef struct question {
    cupact_event *event;
    bool is_captured;
} question;

static void question_end(const question *asked) {
    if (asked->event && --asked->event->askers == 0 && is_captured(asked->event))
        wakeup_all(&progress);
}

static question question_begin(cupact_event *event) {
    if (is_captured(event))
        return (question){.is_captured = true};
    event->askers++;
    return (question){event, is_captured(event)};
}

static bool has_no_askers(void *event) {
    return ((cupact_event *)event)->askers == 0;
}

static cupact_status record_in_capture(cupact_event *event, CUstream stream) {
    event->captures_begun++;
    cupact_status status = wait_until(has_no_askers, event, ASKER_SECONDS, AT_SHUTDOWN);
    if (status == CUPACT_ERROR_TIMEOUT)
        status = FAIL(CUPACT_ERROR_CAPTURE,
                      "a capture cannot record an event that another thread is waiting for");
    TRY_OR(status ? status : DRIVER(cuEventRecord, event->handle, stream), event->captures_begun--);
    event->captures_ended++;
    return CUPACT_OK;
}

cupact_status cupact_event_record(cupact_event *event, cupact_stream *stream) {
    TRY_USE(event);
    TRY_SCOPE(scope_open_for, &stream);
    if (event->gpu != stream->gpu)
        return FAIL(CUPACT_ERROR_INVALID, "the event is on device %d, but the stream on device %d",
                    event->gpu->index, stream->gpu->index);
    bool capturing = false;
    TRY(stream_is_capturing(stream, &capturing));
    if (capturing)
        return record_in_capture(event, stream->handle);
    size_t ended = event->captures_ended;
    TRY(DRIVER(cuEventRecord, event->handle, stream->handle));
    event->captures_replaced = ended;
    return CUPACT_OK;
}

/* With NULL for `reached`, it waits. */
static cupact_status ask(cupact_event *event, bool *reached) {
    TRY_USE(event);
    TRY_SCOPE(scope_open_on, event->gpu);
    ON_EXIT(question_end) question asked = question_begin(event);
    if (asked.is_captured)
        return FAIL(CUPACT_ERROR_CAPTURE, "the event was last recorded in a capture");
    return reached ? DRIVER_QUERY(reached, cuEventQuery, event->handle)
                   : wait_for_event(event->handle);
}

cupact_status cupact_event_query(cupact_event *event, bool *reached) {
    TRY_NOT_NULL(reached);
    return ask(event, reached);
}

cupact_status cupact_event_synchronize(cupact_event *event) {
    return fences_release_after(ask(event, nullptr));
}

/* The driver would refuse these too, but it would also break the capture. */
static cupact_status wait_on(cupact_stream *stream, CUevent event, bool is_captured) {
    TRY_SCOPE(scope_open_for, &stream);
    if (!is_captured)
        TRY(stream_refuse_capture(stream, "wait for work outside its capture"));
    else if (stream->handle == CU_STREAM_LEGACY)
        return FAIL(CUPACT_ERROR_CAPTURE, "the legacy stream cannot join a capture");
    return DRIVER(cuStreamWaitEvent, stream->handle, event, 0);
}

cupact_status cupact_stream_wait_event(cupact_stream *stream, cupact_event *event) {
    TRY_USE(event);
    TRY_SCOPE(scope_open); /* So that a capture that waits for us never waits for the host lock. */
    ON_EXIT(question_end) question asked = question_begin(event);
    return wait_on(stream, event->handle, asked.is_captured);
}

static cupact_status record_on(cupact_stream *stream, event_loan *loan, bool *capturing) {
    TRY_SCOPE(scope_open_for, &stream);
    TRY(stream_is_capturing(stream, capturing));
    loan->gpu = stream->gpu;
    TRY(event_borrow(loan));
    return DRIVER(cuEventRecord, loan->event, stream->handle);
}

cupact_status cupact_stream_wait_stream(cupact_stream *stream, cupact_stream *other) {
    TRY_SCOPE(scope_open);
    ON_EXIT(event_return) event_loan loan = {};
    bool capturing = false;
    TRY(record_on(other, &loan, &capturing));
    return wait_on(stream, loan.event, capturing);
}
