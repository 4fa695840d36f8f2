/* The watch keeps a list of what each graph and executable uses, and copies it as the driver copies
 * the graph. An edit replaces its node's entry. If the watch cannot tell which entry that is, as in
 * a clone or a child, it drops all that the edit might have replaced. */
#include "graph.h"

#include <stdlib.h>
#include <string.h>

constexpr int MOST_REPORTS = 8; /* For one replay. */

/* It never changes, so copies of a graph share it. */
typedef struct stored_work {
    size_t references;
    const stack *stack;
    bool captured;
    work work;
    operand operands[];
} stored_work;

typedef struct entry {
    uintptr_t node;
    bool named; /* Otherwise `node` is the original's handle, and the copy's is unknown. */
    bool inner; /* It lies inside a child graph, whose node is `node`. */
    stored_work *stored;
} entry;

typedef struct node_link {
    span handle;
    struct graph *graph;
    LIST_ENTRY(node_link) link;
} node_link;

typedef struct graph {
    span handle;
    entry *entries;
    size_t count, room;
    size_t cursor;     /* Edits tend to come in order, so a search begins after the last. */
    bool has_disabled; /* A node that does not run may hold any address. */
    LIST_HEAD(, node_link) nodes;
    LIST_ENTRY(graph) link;
} graph;

static span_set graphs, executables, nodes;
static LIST_HEAD(, graph) all_graphs;

static stored_work *store(const work *done, const stack *where, bool captured) {
    stored_work *new = allocate(sizeof *new + done->count * sizeof(operand));
    *new = (stored_work){
        1, where, captured, {done->what, code_retain(done->code), done->count, new->operands}};
    for (size_t i = 0; i < done->count; i++) {
        new->operands[i] = done->operands[i];
        block_retain(done->operands[i].pooled);
        block_retain(done->operands[i].allocated);
    }
    return new;
}

static void release(stored_work *stored) {
    if (--stored->references)
        return;
    for (size_t i = 0; i < stored->work.count; i++) {
        block_release(stored->operands[i].pooled);
        block_release(stored->operands[i].allocated);
    }
    code_release(stored->work.code);
    free(stored);
}

static void append(graph *into, entry new) {
    if (into->count == into->room) {
        into->room = 2 * into->room + 4;
        into->entries = reallocate(into->entries, into->room * sizeof(entry));
    }
    into->entries[into->count++] = new;
}

static bool drop_entries(graph *from, bool (*is_dropped)(const entry *, uintptr_t),
                         uintptr_t node) {
    size_t kept = 0, before = from->count;
    for (size_t i = 0; i < before; i++)
        if (is_dropped(&from->entries[i], node))
            release(from->entries[i].stored);
        else
            from->entries[kept++] = from->entries[i];
    from->count = kept;
    return kept < before;
}

static bool is_any(const entry *, uintptr_t) {
    return true;
}

static bool is_of_node(const entry *each, uintptr_t node) {
    return each->named && each->node == node;
}

static bool is_vague(const entry *each, uintptr_t) {
    return !each->named || each->inner;
}

/* ---- Graphs and their nodes ---- */

static void unlink_node(node_link *old) {
    if (!old)
        return;
    spans_remove(&nodes, old);
    LIST_REMOVE(old, link);
    free(old);
}

static void link_node(graph *owner, uintptr_t node) {
    unlink_node(spans_find(&nodes, node));
    if (!owner || !node)
        return;
    node_link *new = allocate(sizeof *new);
    new->handle = point(node);
    new->graph = owner;
    LIST_INSERT_HEAD(&owner->nodes, new, link);
    spans_add(&nodes, new);
}

uintptr_t graph_of_node(uintptr_t node) {
    const node_link *found = spans_find(&nodes, node);
    return found ? found->graph->handle.start : 0;
}

static void forget(span_set *set, uintptr_t handle) {
    graph *old = spans_take(set, point(handle));
    if (!old)
        return;
    drop_entries(old, is_any, 0);
    for (node_link *each = LIST_FIRST(&old->nodes), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        unlink_node(each);
    }
    if (set == &graphs)
        LIST_REMOVE(old, link);
    free(old->entries);
    free(old);
}

static graph *create(span_set *set, uintptr_t handle) {
    forget(set, handle);
    graph *new = allocate(sizeof *new);
    new->handle = point(handle);
    spans_add(set, new);
    if (set == &graphs)
        LIST_INSERT_HEAD(&all_graphs, new, link);
    return new;
}

void graph_created(CUgraph handle) {
    if (handle)
        create(&graphs, (uintptr_t)handle);
}

void graph_forget(CUgraph handle) {
    forget(&graphs, (uintptr_t)handle);
}

static uintptr_t result_of(const watched *call) {
    return *(const uintptr_t *)call->arguments[0];
}

/* With a `child_node`, the entries become that node's. */
static void copy_entries(graph *into, uintptr_t source_handle, bool named, uintptr_t child_node) {
    const graph *source = spans_find(&graphs, source_handle);
    for (size_t i = 0; source && source != into && i < source->count; i++) {
        entry copy = source->entries[i];
        copy.stored->references++;
        copy.node = copy.named ? copy.node : 0;
        copy.named &= named;
        append(into, child_node ? (entry){child_node, true, true, copy.stored} : copy);
    }
}

static void created(watched *call) {
    create(&graphs, result_of(call));
}

static void cloned(watched *call) {
    copy_entries(create(&graphs, result_of(call)), call->arguments[1], false, 0);
}

static void instantiated(watched *call) {
    copy_entries(create(&executables, result_of(call)), call->arguments[1], true, 0);
}

static void updated(watched *call) {
    graph *executable = spans_find(&executables, call->arguments[0]);
    if (executable) {
        drop_entries(executable, is_any, 0);
        copy_entries(executable, call->arguments[1], false, 0);
    }
}

static void before_destroy(watched *call) {
    forget(call->call->form->roles[0] == 'g' ? &graphs : &executables, call->arguments[0]);
}

static void found_in_clone(watched *call) {
    graph *clone = spans_find(&graphs, call->arguments[2]);
    link_node(clone, result_of(call));
    for (size_t i = 0; clone && i < clone->count; i++)
        if (!clone->entries[i].named && clone->entries[i].node == call->arguments[1]) {
            clone->entries[i].node = result_of(call);
            clone->entries[i].named = true;
        }
}

/* ---- Adding and editing ---- */

void graph_note_captured(capture_point point, const work *done, watched *call) {
    graph *into = spans_find(&graphs, (uintptr_t)point.graph);
    if (!into)
        return;
    link_node(into, (uintptr_t)point.node);
    const stack *where = done->count || done->code ? stack_of(call) : nullptr;
    append(into,
           (entry){(uintptr_t)point.node, point.node != nullptr, false, store(done, where, true)});
}

static uintptr_t child_of(const watched *call, bool *moved) {
    size_t last = strlen(call->call->form->roles) - 1;
    if (strstr(call->name, "ChildGraphNode"))
        return call->arguments[last];
    if (!is_call(call, "cuGraphAddNode cuGraphNodeSetParams cuGraphExecNodeSetParams"))
        return 0;
    const CUgraphNodeParams *given = (const CUgraphNodeParams *)call->arguments[last];
    if (given->type != CU_GRAPH_NODE_TYPE_GRAPH)
        return 0;
    *moved = given->graph.ownership == CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE;
    return (uintptr_t)given->graph.graph;
}

static entry *plain_entry(graph *in, uintptr_t node) {
    for (size_t i = 0; i < in->count; i++) {
        entry *each = &in->entries[in->cursor++ % in->count];
        if (is_of_node(each, node) && !each->inner)
            return each;
    }
    return nullptr;
}

/* With NULL for `in`, the node could be any graph's. */
static void drop_node(graph *in, uintptr_t node) {
    if (!in) {
        LIST_FOREACH(in, &all_graphs, link) {
            drop_entries(in, is_vague, 0);
        }
    } else if (!drop_entries(in, is_of_node, node)) {
        drop_entries(in, is_vague, 0);
    }
}

static void set_node(watched *call) {
    operand operands[MOST_OPERANDS];
    work done = {.operands = operands};
    work_of_node(call, &done);
    char role = call->call->form->roles[0];
    uintptr_t node = role == 'N' ? result_of(call) : argument_in_role(call, 'n');
    graph *in = role == 'x'
                    ? spans_find(&executables, call->arguments[0])
                    : spans_find(&graphs, role == 'N' ? call->arguments[1] : graph_of_node(node));
    entry *old = in && role != 'N' ? plain_entry(in, node) : nullptr;
    if (role == 'N')
        link_node(in, node);
    else if (!old)
        drop_node(in, node);
    bool moved = false;
    uintptr_t child = child_of(call, &moved);
    if (in && child) {
        copy_entries(in, child, true, node);
    } else if (in) {
        /* A library may edit every node of an executable before each replay. */
        const stack *where = role == 'x' ? brief_stack_of(call) : stack_of(call);
        stored_work *stored = store(&done, where, false);
        if (old) {
            release(old->stored);
            old->stored = stored;
        } else {
            append(in, (entry){node, true, false, stored});
        }
    }
    if (moved)
        forget(&graphs, child);
}

static void before_destroy_node(watched *call) {
    drop_node(spans_find(&graphs, graph_of_node(call->arguments[0])), call->arguments[0]);
    unlink_node(spans_find(&nodes, call->arguments[0]));
}

static void set_enabled(watched *call) {
    graph *executable = spans_find(&executables, call->arguments[0]);
    if (executable && !(unsigned)call->arguments[2])
        executable->has_disabled = true;
}

/* ---- Replaying ---- */

static uint64_t replays;

static void report_replay(const stored_work *stale, const char *summary, const char *note,
                          party gone, watched *call) {
    report(&(breach){"replay",
                     stale->captured ? "GRAPH-2" : "GRAPH-1",
                     summary,
                     {{stale->captured ? "captured" : "added", stale->stack, note},
                      gone,
                      {"replayed", stack_of(call), nullptr}}});
}

static block *lost_block(const operand *used) {
    if (used->pooled && used->pooled->freed && block_is_lost(used->pooled))
        return used->pooled;
    return used->allocated && used->allocated->freed ? used->allocated : nullptr;
}

static size_t check_work(const stored_work *stale, uint64_t replay, watched *call) {
    size_t reports = 0;
    code *needed = stale->work.code;
    if (needed && needed->unloaded && needed->last_reported != replay) {
        needed->last_reported = replay;
        report_replay(stale, "A replay used code that had been unloaded", stale->work.what,
                      (party){"unloaded", needed->unloaded_at, nullptr}, call);
        reports++;
    }
    for (size_t i = 0; i < stale->work.count; i++) {
        block *lost = lost_block(&stale->operands[i]);
        if (!lost || lost->last_reported == replay)
            continue;
        lost->last_reported = replay;
        report_replay(stale, "A replay used memory that had been freed",
                      TEXT("%s, %zu bytes",
                           OPERAND_TEXT(stale->work.what, stale->operands[i].argument),
                           lost->range.end - lost->range.start),
                      (party){"freed", lost->freed_at, nullptr}, call);
        reports++;
    }
    return reports;
}

/* Before the call, which may crash. A check may let go of the lock, so nothing is kept across it.
 */
static void before_replay(watched *call) {
    uint64_t replay = ++replays;
    size_t reports = 0;
    for (size_t i = 0; reports < MOST_REPORTS; i++) {
        const graph *executable = spans_find(&executables, call->arguments[0]);
        if (!executable || executable->has_disabled || i >= executable->count)
            return;
        stored_work *stored = executable->entries[i].stored;
        stored->references++;
        reports += check_work(stored, replay, call);
        release(stored);
    }
}

static void replayed(watched *call) {
    CUstream stream = stream_named(call, call->arguments[1]);
    capture_point point;
    if (capture_point_of(stream, &point))
        return;
    stream_use use = {.when = order_enqueue(order_slot(stream)), .stream = stream};
    use.stack = brief_stack_of(call);
    const graph *executable = spans_find(&executables, call->arguments[0]);
    for (size_t i = 0; executable && !executable->has_disabled && i < executable->count; i++)
        work_note_enqueued(&executable->entries[i].stored->work, use, call);
}

void graph_start(void) {
    hook_success("cuGraphCreate", created);
    hook_success("cuGraphClone", cloned);
    hook_success("cuGraphInstantiate*", instantiated);
    hook_success("cuGraphExecUpdate", updated);
    hook_before("cuGraphDestroy cuGraphExecDestroy", before_destroy);
    hook_success("cuGraphNodeFindInClone", found_in_clone);
    hook_success("cuGraphAdd*Node cuGraph*NodeSetParams", set_node);
    hook_before("cuGraphDestroyNode", before_destroy_node);
    hook_success("cuGraphNodeSetEnabled", set_enabled);
    hook_before("cuGraphLaunch", before_replay);
    hook_success("cuGraphLaunch", replayed);
}
