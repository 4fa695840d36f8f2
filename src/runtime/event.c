/* Events, and order between streams.
 *
 * An event is captured from the moment that a record into a capture begins, until an ordinary
 * record replaces it. A query or a wait then breaks the capture, so it is refused, and the
 * capture's record waits for those that are under way. */
#include "cleanup.h"
#include "process.h"
#include "stream.h"
#include "wait.h"

#define ASKER_SECONDS 1.0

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
    cupact_status status = wait_until(has_no_askers, event, ASKER_SECONDS);
    if (status == CUPACT_ERROR_TIMEOUT)
        status = FAIL(CUPACT_ERROR_CAPTURE,
                      "a capture cannot record an event that another thread is waiting for");
    if (status == CUPACT_OK)
        status = DRIVER(cuEventRecord, event->handle, stream);
    if (status == CUPACT_OK)
        event->captures_ended++;
    else
        event->captures_begun--;
    return status;
}

cupact_status cupact_event_record(cupact_event *event, cupact_stream *stream) {
    USE(event);
    OPEN_FOR(entry, stream);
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

/* Asking the driver would break the capture. */
static cupact_status refuse_captured(const question *asked) {
    if (asked->is_captured)
        return FAIL(CUPACT_ERROR_CAPTURE, "the event was last recorded in a capture");
    return CUPACT_OK;
}

cupact_status cupact_event_query(cupact_event *event, bool *reached) {
    REQUIRE(reached);
    USE(event);
    OPEN_ON(entry, event->gpu);
    ON_EXIT(question_end) question asked = question_begin(event);
    TRY(refuse_captured(&asked));
    return driver_check_query("cuEventQuery", driver.cuEventQuery(event->handle), reached);
}

static cupact_status synchronize(cupact_event *event) {
    USE(event);
    OPEN_ON(entry, event->gpu);
    ON_EXIT(question_end) question asked = question_begin(event);
    TRY(refuse_captured(&asked));
    return wait_for_event(event->handle);
}

cupact_status cupact_event_synchronize(cupact_event *event) {
    return lanes_release_after(synchronize(event));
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
    ON_EXIT(question_end) question asked = question_begin(event);
    TRY(check_wait(stream, asked.is_captured));
    return DRIVER(cuStreamWaitEvent, stream->handle, event->handle, 0);
}

static cupact_status mark_work(const cupact_stream *stream, event_loan *mark, bool *capturing) {
    OPEN(entry);
    TRY(door_bind(&entry, stream->gpu));
    TRY(stream_is_capturing(stream, capturing));
    TRY(event_borrow(mark));
    return DRIVER(cuEventRecord, mark->event, stream->handle);
}

cupact_status cupact_stream_wait_stream(cupact_stream *stream, cupact_stream *other) {
    OPEN(outer);
    TRY(stream_resolve(&other));
    USE(other);
    OPEN_FOR(entry, stream);
    ON_EXIT(event_return) event_loan mark = {.gpu = other->gpu};
    bool capturing = false;
    TRY(mark_work(other, &mark, &capturing));
    TRY(check_wait(stream, capturing));
    return DRIVER(cuStreamWaitEvent, stream->handle, mark.event, 0);
}
