/* CLEAN-1, CLEAN-2 and CLEAN-8: where finalizers run, and waiting for them. */
#include "attempt.h"
#include "case.h"
#include "cleanup_trigger.h"

/* The calls inside which an idle graph's destructors may run. */
#define DESTROY_CALLS                                                                              \
    "cuGraphDestroy cuGraphExecDestroy cuGraphReleaseUserObject cuUserObjectRelease"

static thread_local int destroying;
static _Atomic(pthread_t) destructor_thread;
static atomic_int destructor_thread_known;

static bool in_destructor(void) {
    return destroying > 0 ||
           (destructor_thread_known && pthread_equal(destructor_thread, pthread_self()));
}

static void forbid_calls_in_destructor(const observed_call *call, void *) {
    if (!call->returning)
        EXPECT(!in_destructor(), "no driver call from a user object's destructor", "%s",
               call->name);
    if (is_listed(call->name, DESTROY_CALLS))
        destroying += call->returning ? -1 : 1;
}

static void forbid_release_in_destructor(probe *) {
    EXPECT(!in_destructor(), "no user code in a user object's destructor", "a finalizer ran %s",
           destroying ? "inside the driver's call" : "on the driver's thread");
}

static void note_destructor_thread(void *ran) {
    destructor_thread = pthread_self();
    *(atomic_int *)ran = 1;
}

/* Finds the driver's thread for destructors, with a user object of the case's own. */
static void watch_destructors(void) {
    static atomic_int ran;
    CUstream stream = raw_stream(replay_stream());
    int *tally = tally_new();
    CUgraph graph = nullptr;
    CUgraphExec executable = nullptr;
    CUuserObject object = nullptr;
    CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    tally_raise(tally, stream);
    CU(cuStreamEndCapture(stream, &graph));
    CU(cuUserObjectCreate(&object, &ran, note_destructor_thread, 1,
                          CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    CU(cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
    CU(cuGraphInstantiateWithFlags(&executable, graph, 0));
    CU(cuGraphDestroy(graph));
    latch *gate = stream_stall(replay_stream());
    CU(cuGraphLaunch(executable, stream));
    CU(cuGraphExecDestroy(executable));
    latch_open(gate);
    AWAIT(&ran, 1, "the driver runs a destructor after a launch");
    destructor_thread_known = !pthread_equal(destructor_thread, pthread_self());
    observer_start();
    observer_watch("cu*", forbid_calls_in_destructor, nullptr);
}

static void destructor_only_hands_on(owner_kind kind) {
    /* Before the control, which a free that the driver refuses there would fail. */
    watch_destructors();
    for (int busy = 0; busy < 2; busy++) {
        variant(busy ? "after a launch in flight" : "an idle graph");
        cleanup_trigger it = cleanup_trigger_with(kind, busy ? IN_FLIGHT : DROPPED);
        if (it.life)
            it.life->on_release = forbid_release_in_destructor;
        cleanup_trigger_fire(&it);
        expect_owner_gone(it.kept, "after its graph is gone");
    }
}

CASE("CLEAN-1.1", FORCED, "A graph's destructor runs no user code") {
    destructor_only_hands_on(OWNED_CALLBACK);
}

CASE("CLEAN-1.2", FORCED, "A graph's destructor does not free its buffer in the driver") {
    destructor_only_hands_on(OWNED_BUFFER);
}

/* Its data is the case's thread. */
static void require_library_thread(probe *self) {
    bool on_callers = on_main_thread() || pthread_equal(*(pthread_t *)self->data, pthread_self());
    EXPECT(!on_callers, "finalizers run on the library's thread", "one ran on the caller's");
}

static void finalizers_keep_to(void (*check)(probe *self)) {
    pthread_t self = pthread_self();
    for (ending end = DROPPED; end <= IN_FLIGHT; end++) {
        cleanup_trigger it = cleanup_trigger_new(end, check, &self);
        cleanup_trigger_fire(&it);
        expect_released(it.life, "after its graph is gone");
    }
}

CASE("CLEAN-2.1", FORCED, "Finalizers run on the declared thread, whichever thread drops") {
    if (declared_thread() == CONFORM_UNDECLARED)
        case_lacks("finalizer_thread");
    finalizers_keep_to(finalizes_on_main() ? require_main_thread : require_library_thread);
}

CASE("CLEAN-2.2", FORCED, "Finalizers bound to the main thread run there, whichever thread drops") {
    ask_for_main_thread();
    finalizers_keep_to(require_main_thread);
}

static void drain_if_any(void *) {
    if (adapter->drain)
        (void)TRY(drain);
}

CASE("CLEAN-2.3", FORCED, "Finalizers wait for a blocked main thread, also through a drain") {
    ask_for_main_thread();
    cleanup_trigger it = cleanup_trigger_new(DROPPED, require_main_thread, nullptr);
    main_block();
    cleanup_trigger_fire(&it);
    task *drainer = task_start(drain_if_any, nullptr);
    reaches(&it.life->releases, 1, GLANCE);
    main_unblock();
    task_join(drainer, "the drain returns");
    expect_released(it.life, "after the main thread went on");
}

static bool drain(void *) {
    return TRY(drain);
}

/* Finalizers that are due, the first of them held open. */
constexpr int DUE = 20;

typedef struct backlog {
    probe *lives[DUE];
    atomic_int begun, open;
    int count;
} backlog;

static void hold_finalizer(probe *self) {
    backlog *due = self->data;
    due->begun++;
    reaches(&due->open, 1, PATIENCE);
}

static void drain_and_count(void *data) {
    backlog *due = data;
    DO(drain);
    for (int i = 0; i < due->count; i++)
        EXPECT(due->lives[i]->releases > 0, "a drain returns after each finalizer that was due",
               "number %d had not finished", i + 1);
}

/* A free-threaded host ends an object promptly only on the thread that made it. */
static void make_and_drop_held(void *data) {
    backlog *due = data;
    cleanup_trigger held = cleanup_trigger_new(DROPPED, hold_finalizer, due);
    due->lives[0] = held.life;
    cleanup_trigger_drop(&held);
}

static void drain_waits(int count) {
    backlog due = {.count = count};
    NEED(drain);
    require_graphs_release(OWNED_CALLBACK);
    /* Unlike a graph's owners, which wait for the driver, an unused buffer's is due at its drop. */
    conform_object *buffers[DUE];
    for (int i = 1; i < count; i++)
        buffers[i] = owned_buffer(due.lives[i] = probe_new(nullptr, nullptr));
    task_start(make_and_drop_held, &due);
    PREMISE(reaches(&due.begun, 1, PATIENCE), "cleanup that starts by itself (CLEAN-5)");
    for (int i = 1; i < count; i++)
        adapter->drop(buffers[i]);
    task *drainer = task_start(drain_and_count, &due);
    reaches(&drainer->finished, 1, GLANCE);
    due.open = 1;
    task_join(drainer, "the drain returns");
}

CASE("CLEAN-8.1", FORCED, "A drain waits for the finalizers that were due") {
    variant("one that is running");
    drain_waits(1);
    variant("others queued behind it");
    drain_waits(DUE);
}

static void attempt_in_release(probe *self) {
    attempt_make(self->data);
}

CASE("CLEAN-8.2", FORCED, "A drain inside a finalizer is refused") {
    DO(drain);
    attempt inside = {.call = drain};
    cleanup_trigger it = cleanup_trigger_new(DROPPED, attempt_in_release, &inside);
    cleanup_trigger_fire(&it);
    task_start(drain_if_any, nullptr);
    AWAIT(&inside.done, 1, "the drain returns an error");
    EXPECT(!inside.succeeded, "the drain returns an error", "it succeeded");
}

static void drop_and_drain(void *) {
    probe *life = probe_new(nullptr, nullptr);
    adapter->drop(owned_buffer(life));
    EXPECT(!TRY(drain) || life->releases > 0, "the drain does the cleanup, or is refused",
           "it returned first");
}

static void drain_on_main(void *unused) {
    main_call(drop_and_drain, unused);
}

CASE("CLEAN-8.3", FORCED, "A drain on the main thread does not wait for that thread") {
    DO(drain);
    if (adapter->finalize_on_main_thread)
        ask_for_main_thread();
    task_join(task_start(drain_on_main, nullptr), "the drain returns");
}
