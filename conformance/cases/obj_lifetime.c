/* OBJ-5 and OBJ-6: references, and closing. */
#include "adder.h"
#include "case.h"

constexpr int THREADS = 8;
constexpr int ROUNDS = 100;

/* ---- OBJ-5 ---- */

/* A lost update needs two threads in the same few instructions, so they must meet often. */
static void share_and_drop(int, void *buffer) {
    enum {
        BURST = 500,
        ENOUGH_CUT_INS = 20000
    };
    conform_object *references[BURST];
    double deadline = seconds_now() + PATIENCE / 2;
    while (race_cut_ins() < ENOUGH_CUT_INS && seconds_now() < deadline) {
        for (int i = 0; i < BURST; i++) {
            DO(share, buffer, &references[i]);
            race_step();
        }
        for (int i = 0; i < BURST; i++)
            adapter->drop(references[i]);
    }
}

static void expect_one_reference(conform_object *buffer, probe *owner) {
    expect_kept(owner, "one reference is left");
    adapter->drop(buffer);
    expect_released(owner, "after the last reference is dropped");
}

CASE("OBJ-5.1", STRESS, "Launches from many threads leave a buffer's count exact") {
    probe *owner = probe_new(nullptr, nullptr);
    adder *shared = adder_warm();
    shared->buffer = owned_buffer(owner);
    race(THREADS, adder_launch_repeatedly, shared);
    stream_finish(shared->stream);
    expect_one_reference(shared->buffer, owner);
}

static conform_object *last_references[ROUNDS][2];

static void drop_together(int index, void *) {
    for (int i = 0; i < ROUNDS; i++) {
        race_align();
        adapter->drop(last_references[i][index]);
    }
}

CASE("OBJ-5.2", STRESS, "Threads take and drop references at once, the last two included") {
    probe *owner = probe_new(nullptr, nullptr);
    conform_object *buffer = owned_buffer(owner);
    race(THREADS / 2, share_and_drop, buffer);
    expect_one_reference(buffer, owner);
    probe *owners[ROUNDS];
    for (int i = 0; i < ROUNDS; i++) {
        owners[i] = probe_new(nullptr, nullptr);
        last_references[i][0] = owned_buffer(owners[i]);
        DO(share, last_references[i][0], &last_references[i][1]);
    }
    race(2, drop_together, nullptr);
    expect_all_released(owners, ROUNDS, "after both references are dropped");
}

/* ---- OBJ-6 ---- */

CASE("OBJ-6.1", FORCED, "A closed stream refuses a launch, and a second close does nothing") {
    NEED(close);
    adder *closed = adder_warm();
    DO(close, closed->stream);
    settle();
    adder *successor = adder_warm(); /* Its stream may get the same handle. */
    EXPECT_CLOSED(enqueue, closed->stream, ADDER_WORK(closed));
    observer_start();
    DO(close, closed->stream);
    settle();
    EXPECT(!observer_count("cuStreamDestroy"), "a second close does nothing",
           "it destroyed a stream");
    adder_launch(successor);
    adder_expect(successor, 1);
}

CASE("OBJ-6.2", FORCED, "A launch with a closed buffer is an error") {
    NEED(close);
    conform_object *stream = new_stream(), *buffer = new_buffer(CONFORM_DEVICE, sizeof(int));
    const conform_work *work = KERNEL_WORK(kernel("store"), ARG_BUFFER(buffer), ARG_I32(1));
    DO(enqueue, stream, work);
    stream_finish(stream);
    DO(close, buffer);
    EXPECT_CLOSED(enqueue, stream, work);
}

CASE("OBJ-6.3", FORCED, "A closed library gives no kernel") {
    NEED(close);
    conform_object *library = own_library(), *unwanted;
    DO(kernel_get, library, "nothing", "", &unwanted);
    DO(close, library);
    EXPECT_CLOSED(kernel_get, library, "nothing", "", &unwanted);
}

CASE("OBJ-6.5", FORCED, "A buffer that is closed twice and dropped is released once") {
    NEED(close);
    probe *owner = probe_new(nullptr, nullptr);
    conform_object *buffer = owned_buffer(owner);
    DO(close, buffer);
    DO(close, buffer);
    adapter->drop(buffer);
    expect_released(owner, "after its buffer is closed and dropped");
}
