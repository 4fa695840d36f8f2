/* CLEAN-6, CLEAN-7 and CLEAN-9: cleanup harms nobody, and its failures are heard. */
#include <sys/stat.h>
#include <unistd.h>

#include "callbacks.h"
#include "case.h"
#include "graphs.h"

typedef enum litter_kind {
    DEVICE_BUFFERS,
    PINNED_BUFFERS,
    CODE,
    STREAM,
    GRAPH,
} litter_kind;

/* Enough to make a library that frees in batches do so. */
constexpr int BUFFERS = 16;

/* Objects to be dropped, and the stream that they were used on. */
typedef struct litter {
    litter_kind kind;
    conform_object *objects[BUFFERS];
    int count;
    conform_object *stream, *echo;
    void *out;
} litter;

/* No kernel touches the buffers, so a library that frees too early (LAUNCH-5) does no harm here. */
static void litter_use(const litter *it) {
    if (it->kind == GRAPH)
        DO(enqueue, it->stream, GRAPH_WORK(it->objects[1]));
    else if (it->kind == CODE || it->kind == STREAM)
        DO(enqueue, it->stream, KERNEL_WORK(it->echo, ARG_ADDRESS(it->out), ARG_ADDRESS(it->out)));
    else
        for (int i = 0; i < it->count; i++)
            DO(enqueue, it->stream,
               KERNEL_WORK(it->echo, ARG_ADDRESS(it->out), ARG_BUFFER(it->objects[i])));
}

static litter litter_new(litter_kind kind) {
    litter it = {.kind = kind, .stream = new_stream(), .out = mapped(sizeof(void *))};
    if (kind == CODE) {
        it.objects[it.count++] = own_library();
        it.echo = it.objects[it.count++] = kernel_from(it.objects[0], "echo_pointer");
    } else {
        it.echo = kernel("echo_pointer");
    }
    if (kind == STREAM)
        it.objects[it.count++] = it.stream;
    if (kind == GRAPH) {
        it.objects[it.count++] = graph_given(owner_new(OWNED_NOTHING));
        it.objects[it.count++] = executable_of(it.objects[0]);
    }
    while (kind <= PINNED_BUFFERS && it.count < BUFFERS)
        it.objects[it.count++] =
            new_buffer(kind == DEVICE_BUFFERS ? CONFORM_DEVICE : CONFORM_PINNED, TRACKED_BYTES);
    litter_use(&it);
    stream_finish(it.stream);
    return it;
}

static void litter_drop(void *data) {
    litter *it = data;
    for (int i = 0; i < it->count; i++)
        adapter->drop(it->objects[i]);
}

static void settle_task(void *) {
    settle();
}

static void capture_start(CUstream stream, int *tally) {
    CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    tally_raise(tally, stream);
}

static void expect_capture_intact(CUstream stream, const char *dropper) {
    CUgraph graph = nullptr;
    CUresult result = RAW(cuStreamEndCapture(stream, &graph));
    EXPECT(result == CUDA_SUCCESS, "the capture is intact", "error %d, after a drop on %s", result,
           dropper);
    size_t nodes = 0;
    CU(cuGraphGetNodes(graph, nullptr, &nodes));
    EXPECT(nodes == 1, "the capture has its one kernel", "%zu nodes, after a drop on %s", nodes,
           dropper);
}

static void free_raw(void *address) {
    (void)RAW(cuMemFree((CUdeviceptr)address));
}

static void *allocate_raw(void) {
    CUdeviceptr address = 0;
    CU(cuMemAlloc(&address, TRACKED_BYTES));
    return (void *)address;
}

/* A blocking stream, so that cleanup on the legacy stream breaks its capture too. */
static CUstream fragile_stream(int *tally) {
    CUstream stream = nullptr;
    CUgraph graph = nullptr;
    CU(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
    void *address = allocate_raw();
    capture_start(stream, tally);
    task_join(task_start(free_raw, address), "a free returns");
    if (RAW(cuStreamEndCapture(stream, &graph)) == CUDA_SUCCESS)
        case_skip("on this driver, a careless free breaks no capture");
    return stream;
}

static void drop_spares_captures(litter_kind kind) {
    int *tally = tally_new();
    CUstream bystander = fragile_stream(tally);
    for (int own = 0; own < 2; own++) {
        litter it = litter_new(kind);
        /* Cleanup that is ordered on the objects' last stream would land in this capture. */
        CUstream last_used = raw_stream(kind == STREAM ? new_stream() : it.stream);
        capture_start(bystander, tally);
        capture_start(last_used, tally);
        if (own)
            litter_drop(&it);
        else
            task_join(task_start(litter_drop, &it), "the drop returns");
        task_join(task_start(settle_task, nullptr), "cleanup ends during a capture");
        expect_capture_intact(last_used, own ? "its own thread" : "another thread");
        expect_capture_intact(bystander, own ? "its own thread" : "another thread");
    }
}

CASE("CLEAN-6.1", FORCED, "Dropping device memory breaks no capture") {
    drop_spares_captures(DEVICE_BUFFERS);
}

CASE("CLEAN-6.2", FORCED, "Dropping pinned memory breaks no capture") {
    drop_spares_captures(PINNED_BUFFERS);
}

CASE("CLEAN-6.3", FORCED, "Dropping a stream or code breaks no capture") {
    variant("a stream");
    drop_spares_captures(STREAM);
    variant("code");
    drop_spares_captures(CODE);
}

CASE("CLEAN-6.4", FORCED, "Dropping an old graph breaks no new capture") {
    drop_spares_captures(GRAPH);
}

static void free_in_release(probe *self) {
    free_raw(self->data);
}

CASE("CLEAN-6.5", FORCED,
     "A graph lets go of another library's memory without breaking a capture") {
    int *tally = tally_new();
    CUstream bystander = fragile_stream(tally);
    require_graphs_release(OWNED_ARRAY);
    owner *foreign = owner_new(OWNED_ARRAY);
    foreign->life->data = foreign->counter;
    foreign->life->on_release = free_in_release;
    conform_object *graph = graph_owning(foreign, nullptr);
    capture_start(bystander, tally);
    task_join(drop_aside(graph), "the drop returns");
    task_join(task_start(settle_task, nullptr), "cleanup ends during a capture");
    AWAIT(&foreign->life->releases, 1, "the graph releases its array");
    expect_capture_intact(bystander, "another thread");
}

static void use_litter(void *it) {
    litter_use(it);
}

/* The GPU is busy throughout: with other work first, then with work that uses the objects. */
static void drop_stalls_nobody(litter_kind kind) {
    litter other = litter_new(STREAM);
    for (int in_use = 0; in_use < 2; in_use++) {
        litter it = litter_new(kind);
        latch *gate = stream_stall(in_use ? it.stream : replay_stream());
        if (in_use)
            litter_use(&it);
        task_join(task_start(litter_drop, &it), "the drop returns while the GPU is busy");
        /* Cleanup that waits in the driver is there by the time that this gives up. */
        task *cleanup = task_start(settle_task, nullptr);
        reaches(&cleanup->finished, 1, PATIENCE / 8);
        task_join(task_start(use_litter, &other), "another thread's launch returns meanwhile");
        latch_open(gate);
        task_join(cleanup, "cleanup ends");
    }
}

CASE("CLEAN-7.1", FORCED, "Dropping memory neither waits nor stalls a launch") {
    variant("device memory");
    drop_stalls_nobody(DEVICE_BUFFERS);
    variant("pinned memory");
    drop_stalls_nobody(PINNED_BUFFERS);
}

CASE("CLEAN-7.2", FORCED, "Dropping a stream or code neither waits nor stalls a launch") {
    variant("a stream");
    drop_stalls_nobody(STREAM);
    variant("code");
    drop_stalls_nobody(CODE);
}

CASE("CLEAN-7.3", FORCED, "Dropping a graph neither waits nor stalls a launch") {
    drop_stalls_nobody(GRAPH);
}

#define FREE_CALLS "cuMemFree*"

/* Whether anything was reported since hearing_begin(): to the hook, or as a printed warning. */
typedef struct hearing {
    const probe *reports;
    int runs;
    off_t printed;
} hearing;

static hearing hearing_begin(const probe *reports) {
    struct stat log = {};
    fstat(STDERR_FILENO, &log);
    return (hearing){reports, reports->runs, log.st_size};
}

static bool is_heard(void *since) {
    const hearing *then = since;
    hearing now = hearing_begin(then->reports);
    return now.runs > then->runs || now.printed > then->printed;
}

/* Drops the objects, and has the library make one of `calls`, which is bound to fail. */
static void expect_failure_heard(litter *it, const char *calls, probe *reports) {
    size_t before = observer_count(calls);
    hearing since = hearing_begin(reports);
    litter_drop(it);
    settle();
    /* A pool frees only when asked, and the failure may then be that call's own. */
    if (observer_count(calls) == before && !is_heard(&since) && adapter->trim && !TRY(trim))
        return;
    bool heard = eventually(is_heard, &since, PATIENCE);
    PREMISE(heard || observer_count(calls) > before, "cleanup that reaches the driver");
    EXPECT(heard, "the failure is reported", "no report within %g s", PATIENCE);
}

static void failure_has_own_channel(litter_kind kind, const char *calls) {
    observer_start();
    probe *reports = reports_catch();
    litter control = litter_new(kind);
    litter it = litter_new(kind);
    litter other = litter_new(STREAM);
    litter_drop(&control);
    settle();
    EXPECT(reports->started == 0, "no report while cleanup succeeds", "one came");
    fail_next(calls);
    expect_failure_heard(&it, calls, reports);
    litter_use(&other);
    DO(stream_wait, other.stream);
    new_buffer(CONFORM_DEVICE, TRACKED_BYTES);
}

CASE("CLEAN-9.1", FORCED, "A failed free is reported, and not by a later call") {
    failure_has_own_channel(DEVICE_BUFFERS, FREE_CALLS);
}

CASE("CLEAN-9.2", FORCED, "A failure to destroy a graph is reported, and not by a later call") {
    failure_has_own_channel(GRAPH, "cuGraphDestroy cuGraphExecDestroy");
}

CASE("CLEAN-9.3", FAULTS_GPU, "A free that fails after a GPU fault is reported, and not fatal") {
    observer_start();
    probe *reports = reports_catch();
    litter it = litter_new(DEVICE_BUFFERS);
    settle();
    CUstream stream = raw_stream(it.stream);
    cause_fault(stream);
    if (RAW(cuStreamSynchronize(stream)) == CUDA_SUCCESS)
        case_skip("the faulting kernel caused no error");
    expect_failure_heard(&it, FREE_CALLS, reports);
}

CASE("CLEAN-9.4", FORCED, "A drop on a thread with no context does not fail unseen") {
    probe *reports = adapter->set_error_hook ? reports_catch() : probe_new(nullptr, nullptr);
    tracked subject = tracked_new(CONFORM_DEVICE);
    hearing since = hearing_begin(reports);
    task_join(drop_aside(subject.buffer), "the drop returns");
    EXPECT(tracked_comes_back(&subject) || is_heard(&since),
           "the buffer is freed, or the failure reported", "neither");
}
