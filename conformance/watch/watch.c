/* Hands each driver call to the hooks that asked for it. */
#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "blocks.h"
#include "capture.h"
#include "checks.h"
#include "code.h"
#include "graph.h"
#include "order.h"
#include "python.h"
#include "work.h"

constexpr int MOST_HOOKS = 6;
constexpr int MOST_NESTING = 4; /* Calls nest only through callbacks. */

typedef struct form_hooks {
    hook *before[MOST_HOOKS], *success[MOST_HOOKS], *after[MOST_HOOKS];
    bool harmless; /* It only looks up a name, so any thread may make it at any time. */
    bool question; /* It never waits or breaks a capture. Most of PyTorch's calls are these. */
} form_hooks;

const interposer_controls *interposer;
thread_local bool asking_driver;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static form_hooks *hooks;
static thread_local struct {
    watched calls[MOST_NESTING];
    int depth;
} nest;

void watch_lock(void) {
    pthread_mutex_lock(&lock);
}

void watch_unlock(void) {
    pthread_mutex_unlock(&lock);
}

void begin_asking_driver(void) {
    watch_unlock();
    asking_driver = true;
}

void end_asking_driver(void) {
    asking_driver = false;
    watch_lock();
}

void *reallocate(void *memory, size_t size) {
    void *moved = realloc(memory, size);
    if (!moved) {
        fputs("cupact-watch: out of memory\n", stderr);
        abort();
    }
    return moved;
}

void *allocate(size_t size) {
    return memset(reallocate(nullptr, size), 0, size);
}

bool name_matches(const char *name, const char *names) {
    while (*names) {
        char pattern[64] = {};
        size_t length = strcspn(names, " ");
        memcpy(pattern, names, length);
        if (fnmatch(pattern, name, 0) == 0)
            return true;
        names += length + strspn(names + length, " ");
    }
    return false;
}

static void append(hook **list, hook *function) {
    for (size_t i = 0; i < MOST_HOOKS; i++)
        if (!list[i]) {
            list[i] = function;
            return;
        }
    abort();
}

static void add_hook(const char *names, size_t list, hook *function) {
    for (size_t i = 0; i < interposer->form_count; i++)
        if (name_matches(interposer->forms[i].name, names))
            append((hook **)((char *)&hooks[i] + list), function);
}

void hook_before(const char *names, hook *function) {
    add_hook(names, offsetof(form_hooks, before), function);
}

void hook_after(const char *names, hook *function) {
    add_hook(names, offsetof(form_hooks, after), function);
}

void hook_success(const char *names, hook *function) {
    add_hook(names, offsetof(form_hooks, success), function);
}

void hook_roles(const char *roles, hook *before, hook *after) {
    for (size_t i = 0; i < interposer->form_count; i++)
        if (strpbrk(interposer->forms[i].roles, roles)) {
            append(hooks[i].before, before);
            append(hooks[i].after, after);
        }
}

const stack *stack_of(watched *call) {
    return call->stack ? call->stack : (call->stack = stack_here(call->call->caller));
}

const stack *usual_stack_of(const watched *call) {
    return call->stack ? call->stack : stack_usual(call->call->caller);
}

const stack *brief_stack_of(const watched *call) {
    return call->stack ? call->stack : stack_brief(call->call->caller, python_thread());
}

uintptr_t argument_in_role(const watched *call, char role) {
    const char *roles = call->call->form->roles, *found = strchr(roles, role);
    return found ? call->arguments[found - roles] : 0;
}

CUstream stream_named(const watched *call, uintptr_t argument) {
    if (argument)
        return (CUstream)argument;
    return form_is_per_thread(call->call->form) ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
}

static void run_hooks(hook *const *list, watched *call) {
    for (size_t i = 0; i < MOST_HOOKS && list[i]; i++)
        list[i](call);
}

static void *before(const driver_call *given) {
    const form_hooks *own = &hooks[given->form - interposer->forms];
    count_call();
    if (own->harmless || nest.depth == MOST_NESTING)
        return nullptr;
    if (own->question && !any_callback_queued && !forked_after_init && !any_parking)
        return nullptr;
    watched *call = &nest.calls[nest.depth++];
    *call = (watched){.call = given,
                      .name = given->form->name,
                      .arguments = given->arguments,
                      .holds_gil = python_holds_gil()};
    bool may_deadlock = call->holds_gil && any_callback_queued;
    if (forked_after_init) {
        watch_lock();
        exit_report_forked_call(call);
        watch_unlock();
    } else if (own->before[0] || may_deadlock || current_callback) {
        watch_lock();
        if (current_callback)
            call_check_inside_callback(call);
        run_hooks(own->before, call);
        if (may_deadlock)
            host_suspect_call(call);
        watch_unlock();
    }
    park_if_due(call);
    return call;
}

static void after(const driver_call *given, void *note) {
    watched *call = note;
    if (!call)
        return;
    const form_hooks *own = &hooks[given->form - interposer->forms];
    bool failed = given->result != CUDA_SUCCESS;
    bool may_break = failed && given->result != CUDA_ERROR_NOT_READY;
    if (!forked_after_init && (own->success[0] || own->after[0] || call->suspect || may_break)) {
        watch_lock();
        host_acquit(call->suspect);
        if (!failed)
            run_hooks(own->success, call);
        if (may_break)
            capture_check_failure(call);
        run_hooks(own->after, call);
        watch_unlock();
    }
    nest.depth--;
}

static void describe_driver(watched *) {
    static bool described;
    if (described)
        return;
    described = true;
    char device[256] = "";
    int version = 0;
    begin_asking_driver();
    ((typeof(cuDeviceGetName) *)interposer->unwatched("cuDeviceGetName"))(device, sizeof device, 0);
    ((typeof(cuDriverGetVersion) *)interposer->unwatched("cuDriverGetVersion"))(&version);
    end_asking_driver();
    record_fact("device", device);
    record_fact("cuda", TEXT("%d.%d", version / 1000, version % 1000 / 10));
}

/* It can be loaded long before the driver, for Python's sake. */
[[gnu::constructor]] static void load(void) {
    pthread_atfork(watch_lock, watch_unlock, watch_unlock);
}

void cupact_client_start(const interposer_controls *controls) {
    static const call_listener listener = {
        .before = before, .after = after, .queued = call_note_queued, .around = call_run_callback};
    if (interposer || !findings_open())
        return;
    interposer = controls;
    hooks = allocate(controls->form_count * sizeof *hooks);
    for (size_t i = 0; i < controls->form_count; i++) {
        const char *name = controls->forms[i].name;
        hooks[i].harmless = name_matches(name, "cuGetProcAddress cuGetError* cuDriverGetVersion");
        hooks[i].question = name_matches(
            name, "cuCtxGetCurrent cuCtxGetDevice cuDevicePrimaryCtxGetState cuDeviceGetAttribute");
    }
    Dl_info driver;
    if (dladdr(controls->unwatched("cuInit"), &driver))
        record_fact("driver", strstr(driver.dli_fname, "libcupact_model") ? "model" : "gpu");
    hook_success("cuInit", describe_driver);
    python_start();
    stack_start();
    host_start();
    obj_start();
    exit_start();
    capture_start();
    blocks_start();
    code_start();
    order_start();
    graph_start();
    work_start();
    controls->listen(&listener);
}

/* The driver calls this from cuInit, since CUDA_INJECTION64_PATH names this library. */
EXPORTED int InitializeInjection(void) {
    if (!nest.depth && findings_open())
        record_fact("bypassed", program_invocation_name);
    return 1;
}
