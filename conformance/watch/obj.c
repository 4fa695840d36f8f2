/* OBJ-3: two threads are in one graph or executable.
 * OBJ-1: a copy is destroyed during a call on its source.
 * OBJ-6: a destroyed handle is used. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "checks.h"
#include "graph.h"
#include "spans.h"

constexpr int TOMBSTONES = 4096;

/* A live graph or executable, or any handle that was lately destroyed. The driver reuses handles at
 * once, so a serial number tells one object from the next. */
typedef struct object {
    span handle;
    char role;
    uint64_t serial, source;
    bool destroyed;
    const stack *destroyed_at;
} object;

/* What a call in progress uses. */
typedef struct claim {
    LIST_ENTRY(claim) link;
    pid_t thread;
    const char *name;
    const stack *stack;
    uint64_t used[2];
    uint64_t source; /* Of the copy that it destroys. */
} claim;

static span_set objects;
static LIST_HEAD(, claim) claims;
static uint64_t last_serial;
static struct {
    uintptr_t handle;
    uint64_t serial;
} tombstones[TOMBSTONES];

static const char *kind_of(char role) {
    return role == 'g' ? "graph" : role == 'x' ? "executable" : role == 's' ? "stream" : "event";
}

static object *find(uintptr_t handle, char role) {
    object *found = spans_find(&objects, handle);
    return found && found->role == role ? found : nullptr;
}

static object *replace(uintptr_t handle, char role) {
    free(spans_take(&objects, point(handle)));
    object *new = allocate(sizeof *new);
    *new = (object){.handle = point(handle), .role = role, .serial = ++last_serial};
    spans_add(&objects, new);
    return new;
}

/* ---- Destroyed handles ---- */

static bool is_destroying(const watched *call) {
    const char *verb = strstr(call->name, "Destroy");
    return verb && !verb[strlen("Destroy")];
}

/* Before the call, since another thread may be given the same handle as soon as it is free. */
static void bury(watched *call) {
    static size_t next;
    char role = call->call->form->roles[0];
    uintptr_t handle = call->arguments[0];
    if (handle <= (uintptr_t)CU_STREAM_PER_THREAD)
        return;
    object *oldest = spans_find(&objects, tombstones[next].handle);
    if (oldest && oldest->destroyed && oldest->serial == tombstones[next].serial)
        free(spans_take(&objects, oldest->handle));
    object *dead = find(handle, role);
    dead = dead ? dead : replace(handle, role);
    if (dead->destroyed)
        return;
    dead->destroyed = true;
    dead->destroyed_at = role == 'e' ? brief_stack_of(call) : stack_of(call);
    tombstones[next].handle = handle;
    tombstones[next].serial = dead->serial;
    next = (next + 1) % TOMBSTONES;
}

static void check_alive(watched *call, const object *used) {
    if (!used->destroyed)
        return;
    finding *found = report(
        &(breach){"objects",
                  "OBJ-6",
                  TEXT("%s was given a destroyed %s", call->name, kind_of(used->role)),
                  {{"used", stack_of(call), nullptr}, {"destroyed", used->destroyed_at, nullptr}}});
    if (used->role == 's' || used->role == 'e')
        call->doubted = found;
}

/* Streams and events can be made in ways that the interposer does not see. Unless the driver
 * refuses the handle or crashes on it, it may be such a new one. */
static void settle_doubt(watched *call) {
    CUresult result = call->call->result;
    if (result == CUDA_ERROR_INVALID_HANDLE || result == CUDA_ERROR_INVALID_VALUE ||
        result == CUDA_ERROR_INVALID_CONTEXT || result == CUDA_ERROR_CONTEXT_IS_DESTROYED)
        return;
    retract(call->doubted);
    for (const char *role = "se"; *role && !is_destroying(call); role++)
        if (find(argument_in_role(call, *role), *role))
            free(spans_take(&objects, point(argument_in_role(call, *role))));
}

/* ---- Overlapping calls ---- */

static bool uses(const claim *user, uint64_t serial) {
    return serial && (user->used[0] == serial || user->used[1] == serial);
}

static void report_overlap(const char *rule, const char *summary, const claim *blamed,
                           const claim *other) {
    report(&(breach){
        "objects",
        rule,
        summary,
        {{"called", blamed->stack, TEXT("%s, thread %d", blamed->name, blamed->thread)},
         {"meanwhile", other->stack, TEXT("%s, thread %d", other->name, other->thread)}}});
}

/* Returns whether another thread is in one of the same objects. */
static bool claim_objects(watched *call, const object *const *used, size_t count) {
    claim *own = call->claim = allocate(sizeof *own);
    own->thread = gettid();
    own->name = call->name;
    own->stack = strcmp(call->name, "cuGraphLaunch") ? usual_stack_of(call) : brief_stack_of(call);
    for (size_t i = 0; i < count; i++)
        own->used[i] = used[i]->serial;
    own->source = is_destroying(call) ? used[0]->source : 0;

    static const char copy[] = "A copy of a graph was destroyed during a call on its source";
    bool shared = false;
    const claim *other;
    LIST_FOREACH(other, &claims, link) {
        if (other->thread == own->thread)
            continue;
        for (size_t i = 0; i < count; i++)
            if (uses(other, own->used[i])) {
                report_overlap("OBJ-3", TEXT("Two threads were in one %s", kind_of(used[i]->role)),
                               own, other);
                shared = true;
            }
        if (uses(other, own->source))
            report_overlap("OBJ-1", copy, own, other);
        else if (uses(own, other->source))
            report_overlap("OBJ-1", copy, other, own);
    }
    LIST_INSERT_HEAD(&claims, own, link);
    return shared;
}

static void before_call(watched *call) {
    const char *roles = call->call->form->roles;
    const object *graphs[2];
    size_t count = 0;
    for (size_t i = 0; roles[i]; i++) {
        const object *used = nullptr;
        if (roles[i] == 'n' && i == 0)
            used = find(graph_of_node(call->arguments[0]), 'g');
        else if (islower(roles[i]) && roles[i] != 'n' && roles[i] != 'p' && call->arguments[i])
            used = find(call->arguments[i], roles[i]);
        if (used && (used->role == 's' || used->role == 'e'))
            check_alive(call, used);
        else if (used && count < 2)
            graphs[count++] = used;
    }
    if (count && !claim_objects(call, graphs, count))
        for (size_t i = 0; i < count; i++)
            check_alive(call, graphs[i]);
    if (is_destroying(call))
        bury(call);
}

/* ---- New handles ---- */

static void note_graph(uintptr_t handle) {
    const object *known = find(handle, 'g');
    if (!known || known->destroyed)
        replace(handle, 'g');
}

/* A stream that is not capturing leaves the caller's variable as it was. */
static bool lends_graph(const watched *call) {
    const CUstreamCaptureStatus *status = (const CUstreamCaptureStatus *)call->arguments[1];
    return strcmp(call->name, "cuStreamGetCaptureInfo") != 0 ||
           (status && *status == CU_STREAM_CAPTURE_STATUS_ACTIVE);
}

static void note_results(watched *call) {
    const char *roles = call->call->form->roles;
    for (size_t i = 0; roles[i]; i++) {
        if (!isupper(roles[i]) || !strchr("GXSE", roles[i]) || !call->arguments[i])
            continue;
        uintptr_t handle = *(const uintptr_t *)call->arguments[i];
        if (roles[i] == 'S' || roles[i] == 'E')
            free(spans_take(&objects, point(handle)));
        else if (i == 0)
            replace(handle, (char)tolower(roles[i]))->source =
                call->claim ? call->claim->used[0] : 0;
        else if (handle && lends_graph(call))
            note_graph(handle);
    }
}

static void note_bodies(watched *call) {
    const CUgraphNodeParams *node =
        (const CUgraphNodeParams *)call->arguments[strlen(call->call->form->roles) - 1];
    for (size_t i = 0; node->type == CU_GRAPH_NODE_TYPE_CONDITIONAL && i < node->conditional.size;
         i++)
        replace((uintptr_t)node->conditional.phGraph_out[i], 'g');
}

static void after_call(watched *call) {
    if (call->call->result == CUDA_SUCCESS) {
        note_results(call);
    } else if (is_destroying(call)) {
        object *spared = find(call->arguments[0], call->call->form->roles[0]);
        if (spared && spared->destroyed_at == brief_stack_of(call))
            spared->destroyed = false;
    }
    if (call->doubted)
        settle_doubt(call);
    if (call->claim) {
        LIST_REMOVE(call->claim, link);
        free(call->claim);
    }
}

void obj_start(void) {
    hook_roles("gxnseGXSE", before_call, after_call);
    hook_success("cuGraphAddNode", note_bodies);
}
