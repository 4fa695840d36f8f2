#include "code.h"

#include <stdlib.h>
#include <string.h>

/* A handle that goes when its code is unloaded: the code's own, or a module's, kernel's or
 * function's that was looked up in it. */
typedef struct member {
    span handle;
    code *owner;
    LIST_ENTRY(member) link;
} member;

typedef struct stored_name {
    span key;
    char text[];
} stored_name;

typedef CUresult name_query(const char **name, void *handle);
typedef CUresult parameter_query(void *handle, size_t index, size_t *offset, size_t *size);

static span_set members, kernels, names;
static struct {
    name_query *name;
    parameter_query *parameter;
} queries[2]; /* For a function, and for a kernel. */

code *code_retain(code *kept) {
    if (kept)
        kept->references++;
    return kept;
}

void code_release(code *kept) {
    if (kept && --kept->references == 0)
        free(kept);
}

code *code_of(uintptr_t handle) {
    const member *found = spans_find(&members, handle);
    return found ? found->owner : nullptr;
}

static void remove_member(member *old) {
    spans_remove(&members, old);
    LIST_REMOVE(old, link);
    code_release(old->owner);
    free(old);
}

static void add_member(uintptr_t handle, code *owner) {
    member *old = spans_find(&members, handle);
    if (old && old->owner == owner)
        return;
    if (old)
        remove_member(old);
    free(spans_take(&kernels, point(handle)));
    if (!owner)
        return;
    member *new = allocate(sizeof *new);
    new->handle = point(handle);
    new->owner = code_retain(owner);
    LIST_INSERT_HEAD(&owner->members, new, link);
    spans_add(&members, new);
}

static void loaded(watched *call) {
    add_member(*(const uintptr_t *)call->arguments[0], allocate(sizeof(code)));
}

static void looked_up(watched *call) {
    add_member(*(const uintptr_t *)call->arguments[0], code_of(call->arguments[1]));
}

/* Any handle may be given out again, for a kernel with other parameters. */
static void forget_kernels(watched *) {
    for (kernel *old; (old = spans_take(&kernels, (span){0, UINTPTR_MAX}));)
        free(old);
}

static void before_unload(watched *call) {
    call->code = code_retain(code_of(call->arguments[0]));
}

static void after_unload(watched *call) {
    code *gone = call->code;
    if (gone && call->call->result == CUDA_SUCCESS) {
        gone->unloaded = true;
        gone->unloaded_at = stack_of(call);
        for (member *each = LIST_FIRST(&gone->members), *next; each; each = next) {
            next = LIST_NEXT(each, link);
            remove_member(each);
        }
    }
    code_release(gone);
}

static const char *store_name(const char *text) {
    uintptr_t key = mix_text(0, text);
    stored_name *known = spans_find(&names, key);
    if (!known) {
        size_t size = strlen(text) + 1;
        known = allocate(sizeof *known + size);
        known->key = point(key);
        memcpy(known->text, text, size);
        spans_add(&names, known);
    }
    return known->text;
}

/* A launch takes either kind of handle, and each kind refuses the other's questions. */
static kernel *ask_driver(uintptr_t handle) {
    kernel *new = allocate(sizeof *new);
    for (size_t kind = 0; kind < 2 && !new->name; kind++) {
        if (!queries[kind].parameter || queries[kind].name(&new->name, (void *)handle)) {
            new->name = nullptr;
            continue;
        }
        struct parameter next;
        while (!queries[kind].parameter((void *)handle, new->count, &next.offset, &next.size)) {
            new = reallocate(new, sizeof *new + (new->count + 1) * sizeof next);
            new->parameters[new->count++] = next;
        }
    }
    return new;
}

const kernel *kernel_of(uintptr_t handle) {
    static bool said_unknown;
    kernel *known = spans_find(&kernels, handle);
    if (known)
        return known;
    begin_asking_driver();
    known = ask_driver(handle);
    end_asking_driver();
    if (!known->name && !said_unknown) {
        said_unknown = true;
        record_fact("unknown parameters", "");
    }
    known->handle = point(handle);
    known->name = store_name(known->name ? known->name : "?");
    free(spans_take(&kernels, known->handle));
    spans_add(&kernels, known);
    return known;
}

void code_start(void) {
    static const char endings[] = "cu*Unload cuCtxDestroy cuDevicePrimaryCtxRe[sl]*";
    queries[0].name = interposer->unwatched("cuFuncGetName");
    queries[0].parameter = interposer->unwatched("cuFuncGetParamInfo");
    queries[1].name = interposer->unwatched("cuKernelGetName");
    queries[1].parameter = interposer->unwatched("cuKernelGetParamInfo");
    hook_success("cuModuleLoad* cuLibraryLoad*", loaded);
    hook_success("cuModuleGetFunction cuLibraryGetKernel cuLibraryGetModule cuKernelGetFunction",
                 looked_up);
    hook_before("cu*Unload", before_unload);
    hook_after("cu*Unload", after_unload);
    hook_before(endings, forget_kernels);
    hook_after(endings, forget_kernels);
}
