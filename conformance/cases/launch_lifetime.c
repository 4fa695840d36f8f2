/* LAUNCH-5 and LAUNCH-11: memory and code are not reused under work in flight. */
#include "adder.h"
#include "case.h"
#include "overlap.h"
#include "raw_objects.h"
#include "reuse.h"

constexpr int SUCCESSORS = 24;
constexpr int CANARY = 0x600d;

/* Runs an action, and then opens the latch. The action may wait for the held work, as freeing
 * memory does: that is CLEAN-7's matter. */
static void while_held(latch *gate, action what) {
    task *running = task_start(what.body, what.data);
    reaches(&running->finished, 1, 5 * GLANCE);
    latch_open(gate);
    task_join(running, "letting go of an object in use returns");
}

typedef struct succession {
    conform_memory memory;
    conform_object *buffer;
    conform_object *successors[SUCCESSORS];
} succession;

static void drop_and_allocate_again(void *data) {
    succession *self = data;
    adapter->drop(self->buffer);
    settle();
    for (int i = 0; i < SUCCESSORS; i++) {
        self->successors[i] = new_buffer(self->memory, TRACKED_BYTES);
        if (self->memory == CONFORM_PINNED)
            *(int *)address_of(self->successors[i]) = CANARY;
        else
            device_write(address_of(self->successors[i]), &(int){CANARY}, sizeof(int));
    }
}

/* Work behind the latch writes to the memory. */
static void expect_successors_intact(const tracked *memory, latch *gate, CUstream stream) {
    succession after = {.memory = memory->memory, .buffer = memory->buffer};
    while_held(gate, ACTION(drop_and_allocate_again, &after));
    CU(cuStreamSynchronize(stream));
    for (int i = 0; i < SUCCESSORS; i++) {
        int word = 0;
        device_read(&word, address_of(after.successors[i]), sizeof word);
        EXPECT(word == CANARY, "memory in use is not allocated again",
               "earlier work overwrote a new buffer");
    }
}

/* `work` writes to the buffer. */
static void expect_not_reused(const tracked *memory, const conform_work *work) {
    conform_object *stream = new_stream();
    DO(enqueue, stream, work);
    stream_finish(stream);
    latch *gate = stream_stall(stream);
    DO(enqueue, stream, work);
    expect_successors_intact(memory, gate, raw_stream(stream));
}

static void expect_argument_not_reused(conform_memory memory) {
    tracked out = tracked_new(memory);
    expect_not_reused(&out, KERNEL_WORK(kernel("store"), ARG_BUFFER(out.buffer), ARG_I32(0)));
}

CASE("LAUNCH-5.1", FORCED, "A dropped device buffer is not reused under a kernel") {
    expect_argument_not_reused(CONFORM_DEVICE);
}

CASE("LAUNCH-5.2", FORCED, "A dropped pinned buffer is not reused under a kernel") {
    expect_argument_not_reused(CONFORM_PINNED);
}

CASE("LAUNCH-5.3", FORCED, "A dropped buffer is not reused under a copy") {
    conform_object *from = new_buffer(CONFORM_DEVICE, TRACKED_BYTES);
    tracked to = tracked_new(CONFORM_DEVICE);
    device_write(address_of(from), &(int){}, sizeof(int));
    expect_not_reused(&to,
                      &(conform_work){.kind = CONFORM_COPY, .object = to.buffer, .from = from});
}

/* Another library's memory, in use by a launch that a latch holds back. Its allocator offers no way
 * to keep it but a reference, so here a release is a reuse. */
typedef struct loan {
    adder *counter;
    latch *gate;
    probe *owner;
    conform_object *buffer;
    atomic_bool released_early;
} loan;

static void note_early_release(probe *owner) {
    loan *self = owner->data;
    self->released_early = !__atomic_load_n(&self->gate->open, __ATOMIC_SEQ_CST);
}

static loan *loan_new(void) {
    static loan self;
    self.counter = adder_warm();
    self.gate = latch_new();
    self.owner = probe_new(nullptr, &self);
    self.owner->on_release = note_early_release;
    return &self;
}

static void lend(const loan *self, conform_arg memory) {
    latch_hold(self->gate, raw_stream(self->counter->stream));
    DO(enqueue, self->counter->stream, KERNEL_WORK(self->counter->kernel, memory, ARG_I32(1)));
}

static loan *lend_buffer(void) {
    loan *self = loan_new();
    self->buffer = owned_buffer(self->owner);
    lend(self, ARG_BUFFER(self->buffer));
    return self;
}

static void let_go(void *buffer) {
    if (buffer)
        adapter->drop(buffer);
    settle();
}

static void close_and_let_go(void *buffer) {
    DO(close, buffer);
    let_go(buffer);
}

static void expect_loan_honoured(loan *self, void (*give_up)(void *buffer)) {
    while_held(self->gate, ACTION(give_up, self->buffer));
    stream_finish(self->counter->stream);
    expect_released(self->owner, "after its launch has finished");
    EXPECT(!self->released_early, "memory is kept until its launch has finished",
           "its owner was released before the kernel ran");
}

CASE("LAUNCH-5.4", FORCED, "An array is kept until its launch has finished") {
    loan *self = loan_new();
    conform_array array = {.address = address_of(new_buffer(CONFORM_DEVICE, sizeof(int))),
                           .length = 1,
                           .stride = 1,
                           .type = CONFORM_INT32,
                           .memory = CONFORM_DEVICE,
                           .owner = &self->owner->payload};
    lend(self, ARG_ARRAY(array));
    expect_loan_honoured(self, let_go);
}

CASE("LAUNCH-5.5", FORCED, "A closed buffer is kept until its launch has finished") {
    NEED(close);
    expect_loan_honoured(lend_buffer(), close_and_let_go);
}

CASE("LAUNCH-5.6", FORCED, "A buffer is kept for a stalled stream after use on an idle one") {
    adder *idle = adder_warm();
    loan *self = lend_buffer();
    DO(enqueue, idle->stream, KERNEL_WORK(idle->kernel, ARG_BUFFER(self->buffer), ARG_I32(1)));
    stream_finish(idle->stream);
    expect_loan_honoured(self, let_go);
}

static void drop_code(void *objects) {
    adapter->drop(((conform_object **)objects)[0]);
    let_go(((conform_object **)objects)[1]);
}

static void forbid_early_unload(const observed_call *call, void *gate) {
    EXPECT(!call->returning || __atomic_load_n(&((latch *)gate)->open, __ATOMIC_SEQ_CST),
           "code is kept until its launch has finished", "%s returned before the kernel ran",
           call->name);
}

CASE("LAUNCH-5.7", FORCED, "A dropped kernel and its library still run") {
    conform_object *library = own_library();
    adder counter = *adder_from(library);
    adder_launch(&counter);
    adder_expect(&counter, 1);
    latch *gate = latch_new();
    observer_start();
    observer_watch("cuLibraryUnload cuModuleUnload", forbid_early_unload, gate);
    latch_hold(gate, raw_stream(counter.stream));
    adder_launch(&counter);
    while_held(gate, ACTION(drop_code, ((conform_object *[]){counter.kernel, library})));
    adder_expect(&counter, 2);
}

/* ---- LAUNCH-11 ---- */

CASE("LAUNCH-11.1", FORCED, "An exported buffer is not reused under its importer's kernel") {
    NEED(host_import);
    CUstream importer = plain_stream();
    tracked memory = tracked_new(CONFORM_DEVICE);
    conform_object *import;
    DO(host_import, memory.buffer, importer, &import);
    latch *gate = raw_stall(importer);
    tally_raise(memory.address, importer);
    /* As in `y = from_dlpack(buffer) * 2`, the import is the last to go. */
    adapter->drop(memory.buffer);
    memory.buffer = import;
    expect_successors_intact(&memory, gate, importer);
}
