/* CLEAN-1 to CLEAN-5 and CLEAN-8: where and when finalizers run. */
#include "owner.h"

typedef enum ending {
    DROPPED,
    DROPPED_ON_MAIN,
    IN_FLIGHT, /* The last reference goes with a launch, on a thread of the driver's choice. */
} ending;

/* A graph or an executable whose end makes deferred cleanup due. */
typedef struct doomed {
    owner *kept;
    probe *life;
    conform_object *holder;
    ending end;
} doomed;

static doomed doomed_with(owner_kind kind, ending end) {
    require_graphs_release(kind);
    owner *kept = owner_new(kind);
    conform_object *graph = graph_owning(kept, NULL);
    return (doomed){kept, kept->life, end == IN_FLIGHT ? executable_owning(kept, graph) : graph,
                    end};
}

static doomed doomed_new(ending end, void (*finalizer)(probe *self), void *data) {
    doomed it = doomed_with(OWNED_CALLBACK, end);
    it.life->on_release = finalizer;
    it.life->data = data;
    return it;
}

static void drop_holder(void *it) {
    adapter->drop(((doomed *)it)->holder);
}

static void doomed_end(doomed *it) {
    if (it->end == DROPPED) {
        drop_holder(it);
    } else if (it->end == DROPPED_ON_MAIN) {
        main_call(drop_holder, it);
    } else {
        latch_open(drop_keeping_in_flight(it->holder, it->life));
        stream_finish(replay_stream());
    }
}

/* The calls inside which an idle graph's destructors may run. */
#define DESTROY_CALLS                                                                              \
    "cuGraphDestroy cuGraphExecDestroy cuGraphReleaseUserObject cuUserObjectRelease"

static _Thread_local int destroying;
static _Atomic(pthread_t) destructor_thread;
static atomic_int destructor_thread_known;

static bool in_destructor(void) {
    return destroying > 0 ||
           (destructor_thread_known && pthread_equal(destructor_thread, pthread_self()));
}

static void forbid_calls_in_destructor(const observed_call *call, void *unused) {
    (void)unused;
    if (!call->returning)
        EXPECT(!in_destructor(), "no driver call from a user object's destructor", "%s",
               call->name);
    if (call_matches(call->name, DESTROY_CALLS))
        destroying += call->returning ? -1 : 1;
}

static void forbid_release_in_destructor(probe *self) {
    (void)self;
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
    CUgraph graph = NULL;
    CUgraphExec executable = NULL;
    CUuserObject object = NULL;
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
    observer_watch("cu*", forbid_calls_in_destructor, NULL);
}

static void destructor_only_hands_on(owner_kind kind) {
    /* Before the control, which a free that the driver refuses there would fail. */
    watch_destructors();
    for (int busy = 0; busy < 2; busy++) {
        variant(busy ? "after a launch in flight" : "an idle graph");
        doomed it = doomed_with(kind, busy ? IN_FLIGHT : DROPPED);
        if (it.life)
            it.life->on_release = forbid_release_in_destructor;
        doomed_end(&it);
        expect_owner_gone(it.kept, "after its graph is gone");
    }
}

CASE("CLEAN-1.1", FORCED, "A graph's destructor runs no user code") {
    destructor_only_hands_on(OWNED_CALLBACK);
}

CASE("CLEAN-1.2", FORCED, "A graph's destructor does not free its buffer in the driver") {
    destructor_only_hands_on(OWNED_BUFFER);
}

static conform_finalizer_thread declared_thread(void) {
    return adapter->finalizer_thread ? adapter->finalizer_thread() : CONFORM_UNDECLARED;
}

static bool finalizes_on_main(void) {
    return declared_thread() == CONFORM_MAIN_THREAD ||
           declared_thread() == CONFORM_MAIN_THREAD_BY_REQUEST;
}

static void ask_for_main_thread(void) {
    if (!finalizes_on_main())
        DO(finalize_on_main_thread);
}

static void require_main_thread(probe *self) {
    (void)self;
    EXPECT(on_main_thread(), "finalizers run on the main thread", "one ran on another");
}

/* Its data is the case's thread. */
static void require_library_thread(probe *self) {
    bool on_callers = on_main_thread() || pthread_equal(*(pthread_t *)self->data, pthread_self());
    EXPECT(!on_callers, "finalizers run on the library's thread", "one ran on the caller's");
}

static void finalizers_keep_to(void (*check)(probe *self)) {
    pthread_t self = pthread_self();
    for (ending end = DROPPED; end <= IN_FLIGHT; end++) {
        doomed it = doomed_new(end, check, &self);
        doomed_end(&it);
        expect_released(it.life, "after its graph is gone");
    }
}

CASE("CLEAN-2.1", FORCED, "Finalizers run on the declared thread, whichever thread drops") {
    if (declared_thread() == CONFORM_UNDECLARED)
        case_unsupported("no declared thread for finalizers");
    finalizers_keep_to(finalizes_on_main() ? require_main_thread : require_library_thread);
}

CASE("CLEAN-2.2", FORCED, "Finalizers bound to the main thread run there, whichever thread drops") {
    ask_for_main_thread();
    finalizers_keep_to(require_main_thread);
}

static void drain_if_any(void *unused) {
    (void)unused;
    if (adapter->drain)
        (void)TRY(drain);
}

CASE("CLEAN-2.3", FORCED, "Finalizers wait for a blocked main thread, also through a drain") {
    ask_for_main_thread();
    doomed it = doomed_new(DROPPED, require_main_thread, NULL);
    main_block();
    doomed_end(&it);
    task *drainer = task_start(drain_if_any, NULL);
    reaches(&it.life->releases, 1, GLANCE);
    main_unblock();
    task_join(drainer, "the drain returns");
    expect_released(it.life, "after the main thread went on");
}

/* Takes every free slot of the blocked main thread's queue, and gives their number. */
static int fill_queue(void) {
    NEED(host_post);
    int slots = 0;
    while (adapter->host_post())
        if (++slots > 10000)
            case_unsupported("the host's queue has no bound");
    return slots;
}

static void step_host(void *unused) {
    (void)unused;
    adapter->host_step();
}

static void serve_queue(void) {
    NEED(host_step);
    main_unblock();
    for (int i = 0; i < 3; i++)
        main_call(step_host, NULL);
}

CASE("CLEAN-3.1", FORCED, "A hundred pending cleanups take one slot of the host's queue") {
    enum {
        COUNT = 100
    };
    ask_for_main_thread();
    conform_object *graphs[COUNT];
    probe *last = NULL;
    for (int i = 0; i < COUNT; i++) {
        owner *subject = owner_new(OWNED_CALLBACK);
        graphs[i] = i ? graph_given(subject) : graph_owning(subject, NULL);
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
    int taken = capacity - fill_queue();
    EXPECT(taken <= 1, "at most one slot taken", "%d of %d", taken, capacity);
}

/* Makes the finalizer due while the queue is full, and then serves the queue. */
static void drop_with_queue_full(doomed *it) {
    serve_queue();
    main_block();
    fill_queue();
    doomed_end(it);
    reaches(&it->life->releases, 1, GLANCE);
    serve_queue();
}

static void full_queue_loses_nothing(ending end) {
    ask_for_main_thread();
    doomed stranded = doomed_new(end, require_main_thread, NULL);
    doomed further = doomed_new(DROPPED, require_main_thread, NULL);
    drop_with_queue_full(&stranded);
    doomed_end(&further);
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
    doomed it = doomed_new(IN_FLIGHT, NULL, NULL);
    doomed_end(&it);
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
    doomed it = doomed_new(DROPPED, NULL, NULL);
    main_block();
    doomed_end(&it);
    if (declared_thread() == CONFORM_MAIN_THREAD_BY_REQUEST) {
        case_note("bound to the main thread by request, so cleanup has only to follow it");
        main_unblock();
    }
    AWAIT(&it.life->releases, 1, "cleanup runs without the main thread");
}

CASE("CLEAN-5.5", FORCED, "Cleanup that met a full host queue runs with no further call") {
    if (adapter->finalize_on_main_thread)
        ask_for_main_thread();
    doomed it = doomed_new(DROPPED, NULL, NULL);
    drop_with_queue_full(&it);
    AWAIT(&it.life->releases, 1, UNAIDED);
}

static bool drain(void *unused) {
    (void)unused;
    return TRY(drain);
}

/* Finalizers that are due, the first of them held open. */
enum {
    DUE = 20
};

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

static void drain_waits(int count) {
    backlog due = {.count = count};
    NEED(drain);
    doomed held = doomed_new(DROPPED, hold_finalizer, &due);
    due.lives[0] = held.life;
    /* Unlike a graph's owners, which wait for the driver, an unused buffer's is due at its drop. */
    conform_object *buffers[DUE];
    for (int i = 1; i < count; i++)
        buffers[i] = owned_buffer(due.lives[i] = probe_new(NULL, NULL));
    task_start(drop_holder, &held);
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
    doomed it = doomed_new(DROPPED, attempt_in_release, &inside);
    doomed_end(&it);
    task_start(drain_if_any, NULL);
    AWAIT(&inside.done, 1, "the drain returns an error");
    EXPECT(!inside.succeeded, "the drain returns an error", "it succeeded");
}

static void drop_and_drain(void *unused) {
    (void)unused;
    probe *life = probe_new(NULL, NULL);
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
    task_join(task_start(drain_on_main, NULL), "the drain returns");
}
