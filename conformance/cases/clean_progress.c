/* CLEAN-3 to CLEAN-5: cleanup gets done, whatever the main thread and the host's queue are at. */
#include "case.h"
#include "cleanup_trigger.h"

/* Takes every free slot of the blocked main thread's queue, and gives their number. */
static int fill_queue(void) {
    NEED(host_post);
    int slots = 0;
    while (adapter->host_post())
        if (++slots > 10000)
            case_not_applicable("the host's queue has no bound");
    return slots;
}

static void step_host(void *) {
    adapter->host_step();
}

static void serve_queue(void) {
    NEED(host_step);
    main_unblock();
    for (int i = 0; i < 3; i++)
        main_call(step_host, nullptr);
}

CASE("CLEAN-3.1", FORCED, "A hundred pending cleanups take one slot of the host's queue") {
    enum {
        COUNT = 100
    };
    ask_for_main_thread();
    conform_object *graphs[COUNT];
    probe *last = nullptr;
    for (int i = 0; i < COUNT; i++) {
        owner *subject = owner_new(OWNED_CALLBACK);
        graphs[i] = i ? graph_given(subject) : graph_owning(subject, nullptr);
        last = subject->life;
    }
    serve_queue();
    main_block();
    int capacity = fill_queue();
    serve_queue();
    main_block();
    for (int i = 0; i < COUNT; i++) {
        adapter->drop(graphs[i]);
        /* The pauses let a library that schedules from its own thread see many separate drops. */
        reaches(&last->releases, 1, GLANCE / COUNT);
    }
    reaches(&last->releases, 1, GLANCE);
    int taken = capacity - fill_queue();
    EXPECT(taken <= 1, "at most one slot taken", "%d of %d", taken, capacity);
}

/* Makes the finalizer due while the queue is full, and then serves the queue. */
static void drop_with_queue_full(cleanup_trigger *it) {
    serve_queue();
    main_block();
    fill_queue();
    cleanup_trigger_fire(it);
    reaches(&it->life->releases, 1, GLANCE);
    serve_queue();
}

static void full_queue_loses_nothing(ending end) {
    ask_for_main_thread();
    cleanup_trigger stranded = cleanup_trigger_new(end, require_main_thread, nullptr);
    cleanup_trigger further = cleanup_trigger_new(DROPPED, require_main_thread, nullptr);
    drop_with_queue_full(&stranded);
    cleanup_trigger_fire(&further);
    AWAIT(&stranded.life->releases, 1, "the cleanup runs after one further release");
    AWAIT(&further.life->releases, 1, "later cleanup runs too");
}

CASE("CLEAN-4.1", FORCED, "Cleanup that meets a full host queue is neither lost nor moved") {
    variant("a drop");
    full_queue_loses_nothing(DROPPED);
    variant("the end of a launch");
    full_queue_loses_nothing(IN_FLIGHT);
}

#define UNAIDED "cleanup runs with no further call"

CASE("CLEAN-5.1", FORCED, "A graph's owners are released after its launch, with no further call") {
    cleanup_trigger it = cleanup_trigger_new(IN_FLIGHT, nullptr, nullptr);
    cleanup_trigger_fire(&it);
    AWAIT(&it.life->releases, 1, UNAIDED);
}

static void launch_releases_unaided(owner_kind kind) {
    owner *subject = owner_new(kind);
    latch *gate = stream_stall(replay_stream());
    DO(enqueue, replay_stream(), &subject->work);
    owner_hand_over(subject);
    latch_open(gate);
    if (reaches(&subject->life->releases, 1, PATIENCE))
        return;
    PREMISE(is_released_with_help(subject->life), "work that is released at all (CALL-2)");
    case_fail(UNAIDED, "it ran only after one");
}

CASE("CLEAN-5.2", FORCED, "A launch's array is released after it, with no further call") {
    launch_releases_unaided(OWNED_ARRAY);
}

CASE("CLEAN-5.3", FORCED, "A host function's data is released after it, with no further call") {
    launch_releases_unaided(OWNED_CALLBACK);
}

CASE("CLEAN-5.4", FORCED, "Cleanup goes on while the main thread is blocked") {
    cleanup_trigger it = cleanup_trigger_new(DROPPED, nullptr, nullptr);
    main_block();
    cleanup_trigger_fire(&it);
    if (declared_thread() == CONFORM_MAIN_THREAD_BY_REQUEST) {
        case_note("bound to the main thread by request, so cleanup has only to follow it");
        main_unblock();
    }
    AWAIT(&it.life->releases, 1, "cleanup runs without the main thread");
}

CASE("CLEAN-5.5", FORCED, "Cleanup that met a full host queue runs with no further call") {
    if (adapter->finalize_on_main_thread)
        ask_for_main_thread();
    cleanup_trigger it = cleanup_trigger_new(DROPPED, nullptr, nullptr);
    drop_with_queue_full(&it);
    AWAIT(&it.life->releases, 1, UNAIDED);
}
