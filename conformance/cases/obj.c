/* OBJ-1 and OBJ-2: which uses of objects may overlap. */
#include "adder.h"
#include "case.h"
#include "overlap.h"

constexpr int THREADS = 8;
constexpr int ROUNDS = 100;

/* ---- OBJ-1 ---- */

static void use_own_objects(void *launches) {
    conform_object *library = own_library();
    adder own = *adder_from(library);
    for (int i = 0; i < *(int *)launches; i++) {
        conform_object *passing = new_stream();
        adder_launch(&own);
        adapter->drop(passing);
    }
    adder_expect(&own, *(int *)launches);
    adapter->drop(own.kernel);
    adapter->drop(own.stream);
    adapter->drop(library);
}

CASE("OBJ-1.1", FORCED, "Two threads load and launch their own code at once") {
    action use = ACTION(use_own_objects, &(int){1});
    adder_warm();
    overlap(CODE_LOADS, use, use);
    overlap(KERNEL_LAUNCHES, use, use);
}

CASE("OBJ-1.2", FORCED, "Two threads build and run their own graphs at once") {
    NEED(graph_create);
    CONTROL(adder_build_graph(adder_new()));
    const char *calls[] = {NODE_ADDITIONS, "cuGraphInstantiate*", "cuGraphLaunch"};
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        overlap(calls[i], ACTION(adder_build_graph, adder_new()),
                ACTION(adder_build_graph, adder_new()));
}

static void race_own_objects(int index, void *data) {
    (void)index, (void)data;
    use_own_objects(&(int){ROUNDS});
}

CASE("OBJ-1.3", STRESS, "Many threads make, use and drop their own objects") {
    adder_warm();
    race(THREADS, race_own_objects, nullptr);
}

/* ---- OBJ-2 ---- */

static void look_up_and_launch(void *library) {
    adder own = *adder_from(library);
    adder_launch(&own);
    adder_expect(&own, 1);
}

CASE("OBJ-2.1", FORCED, "First lookups in one library overlap, and so do first launches") {
    adder *shared = adder_warm();
    action use = ACTION(look_up_and_launch, own_library());
    overlap("cuLibraryGetKernel cuModuleGetFunction " KERNEL_LAUNCHES, use, use);
    shared->kernel = kernel_from(own_library(), "add");
    overlap("cuKernel* cuFunc* " KERNEL_LAUNCHES, ACTION(adder_launch, shared),
            ACTION(adder_launch, shared));
    adder_expect(shared, 2);
}

CASE("OBJ-2.2", FORCED, "A launch overlaps a launch, and a wait, on the same stream") {
    adder *shared = adder_warm();
    overlap(KERNEL_LAUNCHES, ACTION(adder_launch, shared), ACTION(adder_launch, shared));
    adder_expect(shared, 2);
    wait_for_stream(shared->stream);
    overlap("cuStreamSynchronize cuEventSynchronize cuStreamQuery",
            ACTION(wait_for_stream, shared->stream), ACTION(adder_launch, shared));
    adder_expect(shared, 3);
}

CASE("OBJ-2.3", STRESS, "Many threads launch with one kernel, stream and buffer") {
    adder *shared = adder_warm();
    shared->buffer = new_buffer(CONFORM_DEVICE, sizeof(int));
    int sum = 0;
    device_write(address_of(shared->buffer), &sum, sizeof sum);
    race(THREADS, adder_launch_repeatedly, shared);
    stream_finish(shared->stream);
    device_read(&sum, address_of(shared->buffer), sizeof sum);
    EXPECT(sum == THREADS * ADDER_ROUNDS, "every launch adds to the buffer", "%d of %d did", sum,
           THREADS * ADDER_ROUNDS);
}
