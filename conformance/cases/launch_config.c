/* LAUNCH-7: each launch has its own configuration. */
#include "adder.h"
#include "case.h"
#include "overlap.h"

#define PLAIN ((conform_config){.grid = {1, 1, 1}, .block = {1, 1, 1}})

typedef struct configured {
    conform_object *stream, *kernel;
    conform_config config;
} configured;

static void expect_sizes(const char *what, const unsigned *seen, const unsigned *asked) {
    for (int i = 0; i < 3; i++)
        EXPECT(seen[i] == (asked[i] ? asked[i] : 1), "a launch runs with its own sizes",
               "%s.%c is %u, not %u", what, 'x' + i, seen[i], asked[i]);
}

static void expect_configured(void *data) {
    const configured *self = data;
    geometry *seen = mapped(sizeof *seen);
    conform_work work = *KERNEL_WORK(self->kernel, ARG_ADDRESS(seen));
    work.config = self->config;
    DO(enqueue, self->stream, &work);
    stream_finish(self->stream);
    expect_sizes("grid", seen->grid, work.config.grid);
    expect_sizes("block", seen->block, work.config.block);
    expect_sizes("cluster", seen->cluster, work.config.cluster);
    EXPECT(seen->shared_bytes == work.config.shared_bytes, "a launch has its own shared memory",
           "%u bytes, not %u", seen->shared_bytes, work.config.shared_bytes);
    EXPECT(seen->cooperative || !work.config.cooperative,
           "a launch is cooperative if it asks to be", "it is not");
}

/* Neither configuration may leak into the other, in turn or overlapping. */
static void expect_independent(conform_config one, conform_config other) {
    configured first = {new_stream(), kernel("report_geometry"), one};
    configured second = {first.stream, first.kernel, other};
    adder_warm();
    expect_configured(&first);
    expect_configured(&second);
    overlap(KERNEL_LAUNCHES, ACTION(expect_configured, &first), ACTION(expect_configured, &second));
    overlap(KERNEL_LAUNCHES, ACTION(expect_configured, &second), ACTION(expect_configured, &first));
}

static void require_hopper(void) {
    if (device_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) < 9)
        case_skip("it needs compute capability 9.0");
}

CASE("LAUNCH-7.1", FORCED, "Each launch has its own grid, block and shared memory") {
    expect_independent((conform_config){.grid = {2, 3, 4}, .block = {4, 3, 2}, .shared_bytes = 256},
                       PLAIN);
}

CASE("LAUNCH-7.2", FORCED, "A smaller launch does not lower the ceiling on shared memory") {
    conform_config larger = PLAIN, smaller = PLAIN;
    larger.shared_bytes = 60 << 10;
    smaller.shared_bytes = 52 << 10;
    if (device_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) < 64 << 10)
        case_skip("it needs 64 KiB of shared memory");
    /* Two objects for one kernel share its ceiling, and neither has raised it yet. */
    conform_object *library = own_library();
    adder_warm();
    configured first = {new_stream(), kernel_from(library, "report_geometry"), larger};
    configured second = {first.stream, kernel_from(library, "report_geometry"), smaller};
    overlap(KERNEL_LAUNCHES, ACTION(expect_configured, &first), ACTION(expect_configured, &second));
    expect_configured(&first);
}

CASE("LAUNCH-7.3", FORCED, "Each launch has its own cluster") {
    require_hopper();
    expect_independent(
        (conform_config){.grid = {4, 2, 1}, .block = {1, 1, 1}, .cluster = {2, 2, 1}}, PLAIN);
}

/* For what a kernel cannot see of its launch: the node that a capture makes of it has it. */
static CUkernelNodeAttrValue captured(const adder *counter, conform_config config,
                                      CUkernelNodeAttrID attribute) {
    conform_work work = *ADDER_WORK(counter);
    work.config = config;
    CUstream stream = raw_stream(counter->stream);
    CUgraph graph = nullptr;
    CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    DO(enqueue, counter->stream, &work);
    CU(cuStreamEndCapture(stream, &graph));
    CUgraphNode node = nullptr;
    CU(cuGraphGetNodes(graph, &node, &(size_t){1}));
    CUkernelNodeAttrValue value = {};
    CU(cuGraphKernelNodeGetAttribute(node, attribute, &value));
    return value;
}

CASE("LAUNCH-7.4", FORCED, "A launch is cooperative only if it asks to be") {
    if (!device_attribute(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH))
        case_skip("the device has no cooperative launch");
    conform_config cooperative = PLAIN;
    cooperative.cooperative = true;
    expect_independent(cooperative, PLAIN);
    /* After one cooperative launch, a real kernel takes all of its launches for cooperative. */
    adder *counter = adder_warm();
    EXPECT(captured(counter, cooperative, CU_KERNEL_NODE_ATTRIBUTE_COOPERATIVE).cooperative,
           "a captured launch is cooperative if it asks to be", "it is not");
    EXPECT(!captured(counter, PLAIN, CU_KERNEL_NODE_ATTRIBUTE_COOPERATIVE).cooperative,
           "the next launch is not cooperative", "it is");
}

static int captured_priority(const adder *counter, int priority) {
    conform_config config = PLAIN;
    config.priority = priority;
    return captured(counter, config, CU_KERNEL_NODE_ATTRIBUTE_PRIORITY).priority;
}

CASE("LAUNCH-7.5", FORCED, "Each launch has its own priority") {
    int least = 0, greatest = 0;
    CU(cuCtxGetStreamPriorityRange(&least, &greatest));
    if (least == greatest)
        case_skip("the device has one priority");
    adder *counter = adder_warm();
    int usual = captured_priority(counter, 0);
    int seen = captured_priority(counter, greatest);
    EXPECT(seen == greatest, "a launch has the priority that it asks for", "%d, not %d", seen,
           greatest);
    seen = captured_priority(counter, 0);
    EXPECT(seen == usual, "the next launch has its stream's priority", "%d, not %d", seen, usual);
}

/* Whether `follow` starts within `seconds` while the kernel before it is held. With no kernel
 * object, the driver launches it. */
static bool starts_early(conform_object *stream, conform_object *follow, bool dependent,
                         double seconds) {
    int *started = mapped(sizeof(int)), *finished = mapped(sizeof(int));
    CUfunction leader = raw_kernel("trigger_then_hold"), follower = raw_kernel("follow");
    CUlaunchAttribute attribute = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                   .value.programmaticStreamSerializationAllowed = dependent};
    CUlaunchConfig raw = {1, 1, 1, 1, 1, 1, 0, raw_stream(stream), &attribute, 0};
    conform_work work = *KERNEL_WORK(follow, ARG_ADDRESS(started), ARG_ADDRESS(finished));
    work.config.dependent = dependent;
    latch *gate = latch_new();
    CU(cuLaunchKernelEx(&raw, leader, (void *[]){&gate}, nullptr));
    raw.numAttrs = 1;
    if (follow)
        DO(enqueue, stream, &work);
    else
        CU(cuLaunchKernelEx(&raw, follower, (void *[]){&started, &finished}, nullptr));
    latch_await(gate);
    bool early = reaches((atomic_int *)started, 1, seconds);
    latch_open(gate);
    stream_finish(stream);
    EXPECT(*finished, "the later kernel runs", "it did not");
    return early;
}

CASE("LAUNCH-7.6", FORCED, "A launch overlaps the kernel before it only if it asks to") {
    require_hopper();
    conform_object *stream = new_stream(), *follow = kernel("follow");
    int *scratch = mapped(sizeof(int));
    /* A library may load other code for a dependent launch, and that would wait for the latch. */
    conform_work first = *KERNEL_WORK(follow, ARG_ADDRESS(scratch), ARG_ADDRESS(scratch));
    DO(enqueue, stream, &first);
    first.config.dependent = true;
    DO(enqueue, stream, &first);
    stream_finish(stream);
    if (!starts_early(stream, nullptr, true, PATIENCE / 2))
        case_skip("the driver does not start a dependent launch early here");
    EXPECT(starts_early(stream, follow, true, PATIENCE), "a dependent launch starts early",
           "it waited for the kernel before it to end");
    EXPECT(!starts_early(stream, follow, false, GLANCE), "an ordinary launch waits its turn",
           "it started early");
}

CASE("LAUNCH-7.7", FORCED, "Each launch has its own grid") {
    expect_independent((conform_config){.grid = {2, 3, 4}, .block = {1, 1, 1}}, PLAIN);
}
