#include "owner.h"
#include "support.h"

#define UNLOADS "cuLibraryUnload cuModuleUnload"

static const int32_t one = 1;

conform_object *replay_stream(void) {
    static conform_object *stream;
    if (!stream)
        stream = new_stream();
    return stream;
}

static size_t count_unloads(void) {
    settle();
    if (adapter->trim)
        DO(trim);
    return observer_count(UNLOADS);
}

/* Its first launch comes here, so that none loads code under a latch or in a capture. */
static void use_kernel(owner *subject, conform_object *add, conform_arg target) {
    subject->args[0] = ARG_ADDRESS(tally_new());
    subject->args[1] = (conform_arg){.type = CONFORM_INT32, .data = &one};
    subject->work = *KERNEL_WORK(add, subject->args[0], subject->args[1]);
    subject->work.args = subject->args;
    DO(enqueue, replay_stream(), &subject->work);
    stream_finish(replay_stream());
    subject->args[0] = target;
}

static void use_buffer(owner *subject, conform_object *buffer) {
    subject->references[0] = buffer;
    subject->counter = address_of(buffer);
    device_write(subject->counter, &(int){0}, sizeof(int));
    use_kernel(subject, kernel("add"), ARG_BUFFER(buffer));
}

static void use_tally(owner *subject, conform_object *add) {
    subject->counter = tally_new();
    use_kernel(subject, add, ARG_ADDRESS(subject->counter));
}

static void use_own_code(owner *subject) {
    observer_start();
    DO(library_load, suite_ptx(), &subject->references[0]);
    subject->references[1] = kernel_from(subject->references[0], "add");
    use_tally(subject, subject->references[1]);
    subject->unloads = count_unloads();
}

owner *owner_new(owner_kind kind) {
    owner *subject = allocate(sizeof *subject);
    subject->kind = kind;
    switch (kind) {
    case OWNED_CALLBACK:
        subject->life = probe_new(NULL, NULL);
        subject->work = *HOST_WORK(subject->life);
        break;
    case OWNED_ARRAY:
        subject->life = probe_new(NULL, NULL);
        use_buffer(subject, owned_buffer(subject->life));
        break;
    case OWNED_BUFFER:
        subject->memory = tracked_new(CONFORM_DEVICE);
        use_buffer(subject, subject->memory.buffer);
        break;
    case OWNED_CODE:
        use_own_code(subject);
        break;
    case OWNED_NOTHING:
        use_tally(subject, kernel("add"));
        break;
    }
    return subject;
}

void owner_hand_over(owner *subject) {
    for (int i = 0; i < 2; i++) {
        if (subject->references[i])
            adapter->drop(subject->references[i]);
        subject->references[i] = NULL;
    }
}

int owner_runs(const owner *subject) {
    if (subject->kind == OWNED_CALLBACK)
        return subject->life->runs;
    if (subject->kind == OWNED_CODE)
        return tally_read(subject->counter);
    int runs = 0;
    device_read(&runs, subject->counter, sizeof runs);
    return runs;
}

bool owner_is_alive(owner *subject) {
    if (subject->kind == OWNED_BUFFER)
        return !tracked_is_reused(&subject->memory);
    if (subject->kind == OWNED_CODE)
        return count_unloads() == subject->unloads;
    settle();
    return subject->life->releases == 0;
}

void expect_owner_gone(owner *subject, const char *when) {
    if (subject->life)
        expect_released(subject->life, when);
    else
        EXPECT(tracked_comes_back(&subject->memory), "the buffer is freed",
               "no new buffer gets its memory %s", when);
}

conform_object *graph_added(const conform_work *work, conform_object **node) {
    conform_object *graph = NULL;
    conform_object *added = NULL;
    DO(graph_create, &graph);
    DO(graph_add, graph, work, NULL, &added);
    if (node)
        *node = added;
    else
        adapter->drop(added);
    return graph;
}

conform_object *graph_captured(const conform_work *work) {
    conform_object *capture = NULL;
    conform_object *graph = NULL;
    DO(capture_begin, replay_stream(), &capture);
    DO(enqueue, replay_stream(), work);
    DO(capture_end, capture, &graph);
    adapter->drop(capture);
    return graph;
}

conform_object *graph_given(owner *subject) {
    conform_object *graph =
        adapter->graph_add ? graph_added(&subject->work, NULL) : graph_captured(&subject->work);
    owner_hand_over(subject);
    return graph;
}

conform_object *graph_owning(owner *subject, conform_object **node) {
    conform_object *graph = node ? graph_added(&subject->work, node) : graph_given(subject);
    owner_hand_over(subject);
    PREMISE(owner_is_alive(subject), "a graph that owns its work (GRAPH-1, GRAPH-2)");
    return graph;
}

void require_graphs_release(owner_kind kind) {
    static bool shown;
    if (shown)
        return;
    owner *control = owner_new(kind);
    adapter->drop(graph_given(control));
    shown =
        control->life ? is_released_with_help(control->life) : tracked_comes_back(&control->memory);
    PREMISE(shown, "a graph that releases its owners (GRAPH-8)");
}

conform_object *executable_of(conform_object *graph) {
    conform_object *executable = NULL;
    DO(instantiate, graph, &executable);
    return executable;
}

void replay(conform_object *executable) {
    DO(enqueue, replay_stream(), GRAPH_WORK(executable));
    stream_finish(replay_stream());
}

conform_object *executable_owning(owner *subject, conform_object *graph) {
    conform_object *executable = executable_of(graph);
    adapter->drop(graph);
    PREMISE(owner_is_alive(subject), "an executable that owns its work (GRAPH-3)");
    replay(executable);
    PREMISE(owner_is_alive(subject), "work that outlasts a replay (GRAPH-5)");
    return executable;
}

void expect_works_by(owner *subject, void (*launch)(void *data), void *data, const char *why) {
    if (!owner_is_alive(subject)) {
        EXPECT(subject->kind == OWNED_BUFFER, why, "it was %s",
               subject->life ? "released" : "unloaded");
        const int canary = 0x5afe;
        device_write(subject->counter, &canary, sizeof canary);
        launch(data);
        case_fail(why, "a new buffer got its memory, and after a replay its canary %#x was %#x",
                  canary, owner_runs(subject));
    }
    int before = owner_runs(subject);
    launch(data);
    int runs = owner_runs(subject) - before;
    EXPECT(runs == 1, "a replay does the node's work once", "%d times", runs);
}

static void replay_executable(void *executable) {
    replay(executable);
}

void expect_works(owner *subject, conform_object *executable, const char *why) {
    expect_works_by(subject, replay_executable, executable, why);
}

latch *drop_in_flight(conform_object *executable) {
    latch *gate = stream_stall(replay_stream());
    DO(enqueue, replay_stream(), GRAPH_WORK(executable));
    /* A drop that waits for the launch breaks only CLEAN-7. */
    reaches(&drop_aside(executable)->finished, 1, PATIENCE / 4);
    return gate;
}

latch *drop_keeping_in_flight(conform_object *executable, const probe *life) {
    latch *gate = drop_in_flight(executable);
    PREMISE(!life || !life->releases, "a launch in flight that owns its work (GRAPH-3)");
    return gate;
}
