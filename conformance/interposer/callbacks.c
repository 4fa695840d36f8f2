/* Wraps the callbacks that calls hand to the driver. Each function gets one trampoline for good,
 * and its data stays as it is. So nothing has to live as long as a graph, or be freed after it. */
#include <string.h>

#include "internal.h"

typedef enum passing {
    AS_ARGUMENTS,
    IN_HOST_PARAMS,
    IN_NODE_PARAMS,
    OUT_OF_HOST_PARAMS,
} passing;

struct carrier {
    const char *name;
    callback_kind kind;
    passing passed;
    int function, data; /* Which arguments they are. Parameters are always the last. */
};

static const carrier carriers[] = {
    {"cuLaunchHostFunc", HOST_FUNCTION, AS_ARGUMENTS, 1, 2},
    {"cuStreamAddCallback", STREAM_CALLBACK, AS_ARGUMENTS, 1, 2},
    {"cuUserObjectCreate", DESTRUCTOR, AS_ARGUMENTS, 2, 1},
    {"cuLogsRegisterCallback", LOG_CALLBACK, AS_ARGUMENTS, 0, 1},
    {"cuGraphAddHostNode", .passed = IN_HOST_PARAMS},
    {"cuGraphHostNodeSetParams", .passed = IN_HOST_PARAMS},
    {"cuGraphExecHostNodeSetParams", .passed = IN_HOST_PARAMS},
    {"cuGraphAddNode", .passed = IN_NODE_PARAMS},
    {"cuGraphNodeSetParams", .passed = IN_NODE_PARAMS},
    {"cuGraphExecNodeSetParams", .passed = IN_NODE_PARAMS},
    {"cuGraphHostNodeGetParams", .passed = OUT_OF_HOST_PARAMS},
};

const carrier *carrier_of(const call_form *form) {
    for (size_t i = 0; i < sizeof carriers / sizeof *carriers; i++)
        if (strcmp(carriers[i].name, form->name) == 0)
            return &carriers[i];
    return nullptr;
}

constexpr int TRAMPOLINES = 1024;
constexpr int KIND_SHIFT = 62;

/* Each holds a function's address, with its kind in the top two bits. */
static _Atomic(uint64_t) wrapped[TRAMPOLINES];
static atomic_bool missed;

typedef void any_callback(void *, void *, void *, void *);

typedef struct invocation {
    any_callback *function;
    void *arguments[4];
} invocation;

static void run(void *context) {
    const invocation *given = context;
    given->function(given->arguments[0], given->arguments[1], given->arguments[2],
                    given->arguments[3]);
}

static const call_listener *surrounder(void) {
    const call_listener *each = nullptr;
    for (size_t i = 0; i < MOST_LISTENERS && (each = listeners[i]); i++)
        if (each->around)
            return each;
    return nullptr;
}

static void *function_in(size_t slot) {
    return (void *)(wrapped[slot] << 2 >> 2);
}

[[gnu::noinline]] static void bounce(void *a, void *b, void *c, void *d, size_t slot) {
    callback_kind kind = wrapped[slot] >> KIND_SHIFT;
    const driver_callback callback = {kind, function_in(slot), kind == STREAM_CALLBACK ? c : a};
    surrounder()->around(&callback, run,
                         &(invocation){(any_callback *)function_in(slot), {a, b, c, d}});
}

/* These count in octal, from 00000 to 01777. */
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define ROW(X, n) EIGHT(X, n##0) EIGHT(X, n##1) EIGHT(X, n##2) EIGHT(X, n##3)
#define NEXT_ROW(X, n) EIGHT(X, n##4) EIGHT(X, n##5) EIGHT(X, n##6) EIGHT(X, n##7)
#define SQUARE(X, n) ROW(X, n) NEXT_ROW(X, n)
#define SLAB(X, n) SQUARE(X, n##0) SQUARE(X, n##1) SQUARE(X, n##2) SQUARE(X, n##3)
#define NEXT_SLAB(X, n) SQUARE(X, n##4) SQUARE(X, n##5) SQUARE(X, n##6) SQUARE(X, n##7)
#define EACH_SLOT(X) SLAB(X, 00) NEXT_SLAB(X, 00) SLAB(X, 01) NEXT_SLAB(X, 01)

#define DEFINE(slot)                                                                               \
    static void trampoline_##slot(void *a, void *b, void *c, void *d) {                            \
        bounce(a, b, c, d, slot);                                                                  \
    }
EACH_SLOT(DEFINE)
#define LIST(slot) trampoline_##slot,
static any_callback *const trampolines[TRAMPOLINES] = {EACH_SLOT(LIST)};

static void *wrap(const driver_call *call, driver_callback callback) {
    if (!callback.function)
        return nullptr;
    const call_listener *each = nullptr;
    for (size_t i = 0; i < MOST_LISTENERS && (each = listeners[i]); i++)
        if (each->queued)
            each->queued(call, &callback);
    uint64_t key = (uintptr_t)callback.function | (uint64_t)callback.kind << KIND_SHIFT;
    for (size_t slot = 0; slot < TRAMPOLINES; slot++) {
        uint64_t found = wrapped[slot];
        if (!found && atomic_compare_exchange_strong(&wrapped[slot], &found, key))
            found = key;
        if (found == key)
            return (void *)trampolines[slot];
    }
    missed = true;
    return (void *)callback.function;
}

void wrap_callback(const carrier *way, const driver_call *call, uintptr_t *arguments,
                   node_copy *copy) {
    if (!surrounder())
        return;
    uintptr_t *last = &arguments[strlen(call->form->roles) - 1];
    if (way->passed == AS_ARGUMENTS) {
        arguments[way->function] =
            (uintptr_t)wrap(call, (driver_callback){way->kind, (void *)arguments[way->function],
                                                    (void *)arguments[way->data]});
    } else if (way->passed == IN_HOST_PARAMS && *last) {
        copy->host = *(const CUDA_HOST_NODE_PARAMS *)*last;
        copy->host.fn = (CUhostFn)wrap(
            call, (driver_callback){HOST_FUNCTION, (void *)copy->host.fn, copy->host.userData});
        *last = (uintptr_t)copy;
    } else if (way->passed == IN_NODE_PARAMS && *last &&
               ((const CUgraphNodeParams *)*last)->type == CU_GRAPH_NODE_TYPE_HOST) {
        copy->any = *(const CUgraphNodeParams *)*last;
        CUDA_HOST_NODE_PARAMS_v2 *host = &copy->any.host;
        host->fn = (CUhostFn)wrap(
            call, (driver_callback){HOST_FUNCTION, (void *)host->fn, host->userData});
        *last = (uintptr_t)copy;
    }
}

void unwrap_callback(const carrier *way, const driver_call *call) {
    if (way->passed != OUT_OF_HOST_PARAMS)
        return;
    CUDA_HOST_NODE_PARAMS *host = (CUDA_HOST_NODE_PARAMS *)call->arguments[1];
    for (size_t slot = 0; slot < TRAMPOLINES; slot++)
        if ((void *)host->fn == (void *)trampolines[slot])
            host->fn = (CUhostFn)function_in(slot);
}

bool missed_callbacks(void) {
    return missed;
}
