/* CLEAN-11: what keeping memory alive may cost the caller. */
#include "adder.h"
#include "case.h"
#include "cleanup_trigger.h"
#include "raw_objects.h"

/* Together they are just more than the 4 GiB that the rule allows. */
constexpr size_t LARGE_BYTES = (size_t)128 << 20;
constexpr int LARGE_BUFFERS = 33;
constexpr int STREAMS = 8;

static void require_room(void) {
    size_t free_bytes = 0, total_bytes = 0;
    CU(cuMemGetInfo(&free_bytes, &total_bytes));
    if (free_bytes < (LARGE_BUFFERS + 8) * LARGE_BYTES)
        case_skip("it needs 5 GiB of free device memory");
}

/* Work on many large buffers, none of which can run until the latch opens. */
typedef struct backlog {
    adder *counter;
    conform_object *streams[STREAMS], *executable, *node;
    void (*use)(struct backlog *self, int round, conform_object *buffer);
    conform_object *buffers[LARGE_BUFFERS];
    void *addresses[LARGE_BUFFERS];
    atomic_int rounds;
} backlog;

static void launch_with(backlog *self, int round, conform_object *buffer) {
    DO(enqueue, self->streams[round % STREAMS],
       KERNEL_WORK(self->counter->kernel, ARG_BUFFER(buffer), ARG_I32(1)));
}

static void replay_with(backlog *self, int, conform_object *buffer) {
    DO(executable_edit, self->executable, self->node,
       KERNEL_WORK(self->counter->kernel, ARG_BUFFER(buffer), ARG_I32(1)));
    DO(enqueue, self->streams[0], GRAPH_WORK(self->executable));
}

static backlog *backlog_new(void (*use)(backlog *self, int round, conform_object *buffer)) {
    static backlog self;
    require_room();
    self = (backlog){.counter = adder_warm(), .use = use};
    for (int i = 0; i < STREAMS; i++)
        self.streams[i] = adopted_stream();
    if (use == replay_with)
        self.executable = executable_of(graph_added(ADDER_WORK(self.counter), &self.node));
    use(&self, 0, new_buffer(CONFORM_DEVICE, sizeof(int)));
    stream_finish(self.streams[0]);
    return &self;
}

/* Runs `body` while every stream is held. Gives the rounds that it made before it came to rest. */
static int rounds_while_held(backlog *self, void (*body)(void *self), double seconds_at_rest) {
    CUevent held;
    CU(cuEventCreate(&held, CU_EVENT_DISABLE_TIMING));
    CUstream first = raw_stream(self->streams[0]);
    latch *gate = raw_stall(first);
    CU(cuEventRecord(held, first));
    for (int i = 1; i < STREAMS; i++) {
        CUstream stream = raw_stream(self->streams[i]);
        CU(cuStreamWaitEvent(stream, held, 0));
    }
    task *running = task_start(body, self);
    int rounds = 0;
    while (rounds < LARGE_BUFFERS && reaches(&self->rounds, rounds + 1, seconds_at_rest))
        rounds++;
    latch_open(gate);
    task_join(running, "the launches return once earlier work has finished");
    return rounds;
}

static void use_temporaries(void *data) {
    backlog *self = data;
    for (int i = 0; i < LARGE_BUFFERS; i++, self->rounds++) {
        conform_object *buffer = new_buffer(CONFORM_DEVICE, LARGE_BYTES);
        self->addresses[i] = address_of(buffer);
        self->use(self, i, buffer);
        adapter->drop(buffer);
        if (i == 0) /* Memory that only waits for a cleanup thread is not kept for the work. */
            settle();
    }
}

static bool has_repeat(void *const *addresses) {
    for (int i = 0; i < LARGE_BUFFERS; i++)
        for (int earlier = 0; earlier < i; earlier++)
            if (addresses[i] == addresses[earlier])
                return true;
    return false;
}

/* The library may wait, or give the same memory out again. Whether that is safe is LAUNCH-5's. */
static void expect_bounded(backlog *self) {
    int rounds = rounds_while_held(self, use_temporaries, 5 * GLANCE);
    EXPECT(rounds < LARGE_BUFFERS || has_repeat(self->addresses),
           "at most 4 GiB of dropped memory is kept for unfinished work",
           "%d buffers of 128 MiB were, and no call waited", LARGE_BUFFERS);
}

CASE("CLEAN-11.1", FORCED, "Dropped memory under launches on eight streams is bounded") {
    expect_bounded(backlog_new(launch_with));
}

CASE("CLEAN-11.2", FORCED, "Dropped memory under an executable's launches is bounded") {
    NEED(executable_edit);
    expect_bounded(backlog_new(replay_with));
}

static void use_held_buffers(void *data) {
    backlog *self = data;
    for (int i = 0; i < LARGE_BUFFERS; i++, self->rounds++)
        self->use(self, 0, self->buffers[i]);
}

CASE("CLEAN-11.3", FORCED, "Memory that the caller still holds makes no launch wait") {
    backlog *self = backlog_new(launch_with);
    for (int i = 0; i < LARGE_BUFFERS; i++)
        self->buffers[i] = new_buffer(CONFORM_DEVICE, LARGE_BYTES);
    int rounds = rounds_while_held(self, use_held_buffers, PATIENCE / 2);
    EXPECT(rounds == LARGE_BUFFERS, "launches on memory that the caller holds do not wait",
           "the one after %d buffers of 128 MiB did", rounds);
}

/* A release on another thread takes a moment, so that a wait that does not include it ends first.
 */
static void release_slowly(probe *self) {
    reaches(self->data, 1, GLANCE / 4);
}

static void expect_wait_releases(void (*wait)(void *stream)) {
    static const atomic_int never;
    adder *counter = adder_warm();
    probe *life = probe_new(nullptr, (void *)&never);
    life->on_release = release_slowly;
    conform_array array = owned_array(life);
    latch *gate = stream_stall(counter->stream);
    DO(enqueue, counter->stream, KERNEL_WORK(counter->kernel, ARG_ARRAY(array), ARG_I32(1)));
    latch_open(gate);
    wait(counter->stream);
    if (life->releases)
        return;
    PREMISE(is_released_with_help(life), "an array that is released at all (LAUNCH-5)");
    EXPECT(finalizes_on_main(), "a wait releases the arrays of the work that it saw finish",
           "it returned first");
    case_note("finalizers are bound to the main thread, so the release may follow the wait");
}

static void wait_for_device(void *) {
    DO(device_wait, 0);
}

CASE("CLEAN-11.4", FORCED, "A wait releases the arrays of the work that it has seen finish") {
    variant("a wait for the stream");
    expect_wait_releases(wait_for_stream);
    if (adapter->device_wait) {
        variant("a wait for the device");
        expect_wait_releases(wait_for_device);
    }
}
