#include "order.h"

#include <stdlib.h>
#include <string.h>

#include "spans.h"

constexpr int SLOTS = 64; /* Slot 0 is the legacy stream of every context. */
constexpr int EVERYTHING = -1;

/* For each slot, the last tick that is known to come before. */
typedef struct history {
    uint64_t ticks[SLOTS];
} history;

typedef struct stream_entry {
    span handle;
    int slot; /* 0 until its first use. */
    bool non_blocking;
} stream_entry;

/* An event, or an executable, whose launches also follow one another. */
typedef struct event_entry {
    span handle;
    bool opaque; /* A graph or a kernel records it, at a time that the watch does not know. */
    history past;
} event_entry;

static history slots[SLOTS], host, latest;
static uint64_t tick, blocking_slots;
static int slots_used = 1;
static bool several, graphs_may_wait;
static span_set streams, events;

static void join(history *into, const history *from) {
    for (int i = 0; i < slots_used; i++)
        if (into->ticks[i] < from->ticks[i])
            into->ticks[i] = from->ticks[i];
}

static int new_slot(bool blocking) {
    static unsigned taken;
    int slot = 1 + (int)(taken++ % (SLOTS - 1));
    slots_used = slot < slots_used ? slots_used : slot + 1;
    blocking_slots |= (uint64_t)blocking << slot;
    several = true;
    return slot;
}

static stream_entry *stream_entry_of(uintptr_t handle) {
    stream_entry *entry = spans_find(&streams, handle);
    if (!entry) {
        entry = allocate(sizeof *entry);
        entry->handle = point(handle);
        spans_add(&streams, entry);
    }
    return entry;
}

int order_slot(CUstream stream) {
    static thread_local int own;
    if (stream == CU_STREAM_LEGACY)
        return 0;
    if (stream == CU_STREAM_PER_THREAD)
        return own ? own : (own = new_slot(true));
    stream_entry *entry = stream_entry_of((uintptr_t)stream);
    return entry->slot ? entry->slot : (entry->slot = new_slot(!entry->non_blocking));
}

/* The legacy stream and the blocking streams wait for each other. */
static history *next_in(int slot) {
    if (blocking_slots >> slot & 1)
        join(&slots[slot], &slots[0]);
    for (uint64_t rest = slot ? 0 : blocking_slots; rest; rest &= rest - 1)
        join(&slots[0], &slots[__builtin_ctzll(rest)]);
    return &slots[slot];
}

bool order_matters(void) {
    return several;
}

moment order_enqueue(int slot) {
    next_in(slot)->ticks[slot] = latest.ticks[slot] = ++tick;
    return (moment){slot, tick};
}

void order_host_waited(int slot) {
    join(&host, slot == EVERYTHING ? &latest : next_in(slot));
}

bool has_finished(moment work) {
    return host.ticks[work.slot] >= work.tick;
}

bool is_before(moment work, int slot) {
    return has_finished(work) || next_in(slot)->ticks[work.slot] >= work.tick;
}

/* ---- Streams ---- */

static int slot_of(const watched *call) {
    return order_slot(stream_named(call, argument_in_role(call, 's')));
}

static void stream_created(watched *call) {
    uintptr_t handle = *(const uintptr_t *)call->arguments[0];
    unsigned flags = call->arguments[strncmp(call->name, "cuGreen", 7) == 0 ? 2 : 1];
    *stream_entry_of(handle) = (stream_entry){point(handle), 0, flags & CU_STREAM_NON_BLOCKING};
    several = true;
}

static void stream_destroyed(watched *call) {
    free(spans_take(&streams, point(call->arguments[0])));
}

static void stream_finished(watched *call) {
    order_host_waited(slot_of(call));
}

static void all_finished(watched *) {
    order_host_waited(EVERYTHING);
}

static void wait_for_unknown(watched *call) {
    join(next_in(slot_of(call)), &latest);
    graphs_may_wait = true;
}

/* ---- Events ---- */

static event_entry *event_entry_of(uintptr_t handle) {
    event_entry *entry = spans_find(&events, handle);
    if (!entry) {
        entry = allocate(sizeof *entry);
        entry->handle = point(handle);
        spans_add(&events, entry);
    }
    return entry;
}

/* One that was not seen to be made or recorded may be another process's. */
static const history *past_of(uintptr_t event) {
    const event_entry *entry = spans_find(&events, event);
    return entry && !entry->opaque ? &entry->past : &latest;
}

static void event_destroyed(watched *call) {
    free(spans_take(&events, point(call->arguments[0])));
}

static void event_recorded(watched *call) {
    event_entry *entry = event_entry_of(call->arguments[0]);
    entry->past = *next_in(slot_of(call));
    if (call->call->form->roles[2] && (unsigned)call->arguments[2] & CU_EVENT_RECORD_EXTERNAL)
        entry->opaque = true;
}

static void context_recorded(watched *call) {
    event_entry_of(call->arguments[1])->past = latest;
}

static void event_awaited(watched *call) {
    join(next_in(slot_of(call)), past_of(call->arguments[1]));
    graphs_may_wait |= (unsigned)call->arguments[2] & CU_EVENT_WAIT_EXTERNAL;
}

static void event_finished(watched *call) {
    for (size_t i = 0; call->call->form->roles[i]; i++)
        if (call->call->form->roles[i] == 'e')
            join(&host, past_of(call->arguments[i]));
}

static void event_given_to_graph(watched *call) {
    if (argument_in_role(call, 'e'))
        event_entry_of(argument_in_role(call, 'e'))->opaque = true;
    graphs_may_wait = true;
}

static void node_given_to_graph(watched *call) {
    const CUgraphNodeParams *node =
        (const CUgraphNodeParams *)call->arguments[strlen(call->call->form->roles) - 1];
    if (node->type == CU_GRAPH_NODE_TYPE_EVENT_RECORD)
        event_entry_of((uintptr_t)node->eventRecord.event)->opaque = true;
    graphs_may_wait |= node->type == CU_GRAPH_NODE_TYPE_WAIT_EVENT ||
                       node->type == CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT ||
                       node->type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP;
}

static void event_given_to_launch(watched *call) {
    const CUlaunchConfig *config = (const CUlaunchConfig *)call->arguments[0];
    for (size_t i = 0; i < config->numAttrs; i++) {
        const CUlaunchAttribute *given = &config->attrs[i];
        if (given->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT)
            event_entry_of((uintptr_t)given->value.programmaticEvent.event)->opaque = true;
        else if (given->id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT)
            event_entry_of((uintptr_t)given->value.launchCompletionEvent.event)->opaque = true;
    }
}

static void before_replay(watched *call) {
    join(next_in(slot_of(call)),
         graphs_may_wait ? &latest : &event_entry_of(call->arguments[0])->past);
}

static void after_replay(watched *call) {
    event_entry_of(call->arguments[0])->past = *next_in(slot_of(call));
}

void order_start(void) {
    hook_success("cuStreamCreate* cuGreenCtxStreamCreate", stream_created);
    hook_before("cuStreamDestroy", stream_destroyed);
    hook_success("cuStreamSynchronize cuStreamQuery", stream_finished);
    hook_success("cuCtxSynchronize cu*CtxWaitEvent cuMemFree cuMemFreeHost cuCtxDestroy "
                 "cuDevicePrimaryCtxReset",
                 all_finished);
    hook_success("cuStreamWaitValue* cuStreamBatchMemOp cuWaitExternal*", wait_for_unknown);
    hook_before("cuEventDestroy cuGraphExecDestroy", event_destroyed);
    hook_success("cuEventRecord*", event_recorded);
    hook_success("cu*CtxRecordEvent", context_recorded);
    hook_success("cuStreamWaitEvent", event_awaited);
    /* Another thread may record the event again as soon as the wait has begun. */
    hook_before("cuEventSynchronize", event_finished);
    hook_success("cuEventQuery cuEventElapsedTime", event_finished);
    hook_success("cuGraphAddEvent* cuGraph*SetEvent cuGraphAddBatchMemOpNode cuGraphAddExternal*",
                 event_given_to_graph);
    hook_success("cuGraphAddNode cuGraphNodeSetParams cuGraphExecNodeSetParams",
                 node_given_to_graph);
    hook_success("cuLaunchKernelEx", event_given_to_launch);
    hook_before("cuGraphLaunch", before_replay);
    hook_after("cuGraphLaunch", after_replay);
}
