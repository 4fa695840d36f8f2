/* HOST-5: a host that runs without a global lock. */
#include "adder.h"
#include "case.h"

static conform_threading require_free_threading(void) {
    conform_threading mode = adapter->host_threading ? adapter->host_threading() : CONFORM_LOCKED;
    if (mode == CONFORM_LOCKED)
        case_skip("the host is not free-threaded");
    return mode;
}

static void expect_still_free(const char *activity) {
    EXPECT(adapter->host_threading() == CONFORM_FREE, "the global lock stays off",
           "%s turned it on", activity);
}

CASE("HOST-5.1", FREE_THREADED, "Loading and using the library leave the global lock off") {
    if (require_free_threading() == CONFORM_FORCED_FREE)
        case_skip("the host was told to keep its lock off, whatever is loaded");
    expect_still_free("loading the library");
    adder_warm(); /* A library may load more of itself at its first use. */
    expect_still_free("the first launch");
}

#define WAITS "cuStreamSynchronize cuEventSynchronize cuCtxSynchronize cuStreamQuery cuEventQuery"

static void wait_for_device(void *) {
    DO(device_wait, 0);
}

static thread_local bool is_waiter;
static atomic_int waits_begun;

static void count_wait(const observed_call *call, void *) {
    waits_begun += is_waiter && !call->returning;
}

typedef struct waiter {
    void (*wait)(void *stream);
    conform_object *stream;
} waiter;

static void run_waiter(void *data) {
    const waiter *self = data;
    is_waiter = true;
    self->wait(self->stream);
}

static void collect(void *) {
    adapter->host_collect();
}

static void expect_collection_passes(void (*wait)(void *stream), conform_object *stream) {
    latch *gate = stream_stall(stream);
    int before = waits_begun;
    task *waiting = task_start(run_waiter, &(waiter){wait, stream});
    PREMISE(reaches(&waits_begun, before + 1, PATIENCE), "a wait that the observer sees");
    task *collector = task_start(collect, nullptr);
    /* Well within the latch's time limit, whose end would let the collection through. */
    EXPECT(reaches(&collector->finished, 1, PATIENCE / 2),
           "a collection finishes while a thread waits in the driver", "not within %g s",
           PATIENCE / 2);
    PREMISE(!waiting->finished, "a wait that lasts until the work has finished");
    latch_open(gate);
    task_join(waiting, "the wait returns");
}

CASE("HOST-5.2", FREE_THREADED, "A collection finishes while another thread waits in the driver") {
    PREMISE(require_free_threading() != CONFORM_LOCKED_AGAIN, "a lock that stayed off (HOST-5.1)");
    NEED(host_collect);
    NEED(stream_wait);
    observer_start();
    observer_watch(WAITS, count_wait, nullptr);
    conform_object *stream = adder_warm()->stream;
    expect_collection_passes(wait_for_stream, stream);
    if (adapter->device_wait)
        expect_collection_passes(wait_for_device, stream);
}
