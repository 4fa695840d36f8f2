#include "test.h"

extern const char suite_ptx_sm75[];

const cupact_config one_thread = {.grid = {1}, .block = {1}};
struct heard_errors heard;

const char *suite_ptx(void) {
    return suite_ptx_sm75;
}

cupact_library *suite_library(void) {
    static cupact_library *library;
    if (!library)
        OK(cupact_library_load(suite_ptx(), strlen(suite_ptx()), &library));
    return library;
}

cupact_kernel *suite_kernel(const char *name) {
    cupact_kernel *kernel = nullptr;
#define LOOK_UP(known, signature)                                                                  \
    if (strcmp(name, #known) == 0)                                                                 \
        OK(cupact_library_kernel(suite_library(), name, signature, &kernel));
    SUITE_KERNELS(LOOK_UP)
    CHECK(kernel);
    return kernel;
}

cupact_stream *new_stream(void) {
    cupact_stream *stream = nullptr;
    OK(cupact_stream_create(0, 0, &stream));
    return stream;
}

cupact_buffer *new_buffer(size_t bytes) {
    cupact_buffer *buffer = nullptr;
    OK(cupact_buffer_create(0, CUPACT_MEMORY_DEVICE, bytes, &buffer));
    return buffer;
}

void *pinned(size_t bytes) {
    cupact_buffer *buffer = nullptr;
    OK(cupact_buffer_create(0, CUPACT_MEMORY_PINNED, bytes, &buffer));
    return memset(cupact_buffer_array(buffer)->address, 0, bytes);
}

latch *hold(cupact_stream *stream) {
    latch *gate = pinned(sizeof *gate);
    OK(LAUNCH(suite_kernel("hold"), stream, cupact_arg_address(gate)));
    EVENTUALLY(__atomic_load_n(&gate->entered, __ATOMIC_SEQ_CST));
    return gate;
}

void open_latch(latch *gate) {
    CHECK(!__atomic_load_n(&gate->expired, __ATOMIC_SEQ_CST));
    __atomic_store_n(&gate->open, 1, __ATOMIC_SEQ_CST);
}

static void count_release(void *releases) {
    ++*(atomic_int *)releases;
}

cupact_owner counted(atomic_int *releases) {
    return (cupact_owner){releases, count_release};
}

cupact_array owned_array(int *memory, atomic_int *releases) {
    return (cupact_array){.address = memory,
                          .bytes = sizeof *memory,
                          .type = CUPACT_INT32,
                          .memory = CUPACT_MEMORY_PINNED,
                          .owner = counted(releases)};
}

static atomic_bool is_stuck;

static void stay(void *) {
    for (is_stuck = true; is_stuck;)
        nap();
}

void stick_finalizer(void) {
    cupact_buffer *buffer = nullptr;
    OK(cupact_buffer_adopt(&(cupact_array){.owner.release = stay}, &buffer));
    cupact_release(buffer);
    EVENTUALLY(is_stuck);
}

void unstick_finalizer(void) {
    is_stuck = false;
}

bool always_interrupt(void) {
    return true;
}

bool never_interrupt(void) {
    return false;
}

/* The first alone is kept, so that reading it races with nothing. */
static void hear(void *, cupact_status status, const char *message) {
    static atomic_bool has_heard;
    if (!atomic_exchange(&has_heard, true)) {
        heard.status = status;
        snprintf(heard.message, sizeof heard.message, "%s", message);
    }
    heard.count++;
}

void listen_for_errors(void) {
    OK(cupact_set_error_hook(hear, (cupact_owner){}));
}
