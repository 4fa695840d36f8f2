/* HOST-1: a call that can wait is entered with the GIL.
 * HOST-6: such a call and a callback wait for each other. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "capture.h"
#include "checks.h"
#include "python.h"
#include "work.h"

constexpr int TICK_MICROSECONDS = 250000;
constexpr int STUCK_TICKS = 12;

/* A driver call that holds the GIL, or a callback that is running. */
typedef struct suspect {
    LIST_ENTRY(suspect) link;
    pthread_t thread;
    pid_t thread_id;
    const watched *call; /* NULL for a callback. */
    const stack *queued;
    int ticks;
    finding *deadlock;
} suspect;

static LIST_HEAD(, suspect) suspects;
static typeof(cuPointerGetAttribute) *get_attribute;

static void report_wait(watched *call) {
    if (!call->holds_gil)
        return;
    /* torch.compile launches every kernel in this way. A deadlock's report needs the stack too. */
    call->stack = usual_stack_of(call);
    report(&(breach){"gil",
                     "HOST-1",
                     TEXT("%s can wait, and was entered with the GIL", call->name),
                     {{"called", call->stack, nullptr}}});
}

/* Freeing NULL is a common way to start the runtime, and waits for nothing. */
static void check_free(watched *call) {
    if (call->arguments[0])
        report_wait(call);
}

/* A captured launch is only written down. */
static void check_launch(watched *call) {
    if (!any_capture_is_open())
        report_wait(call);
}

/* The driver refuses an address of pageable memory. It lets go of the lock to ask. */
static bool is_host_memory(uintptr_t address) {
    if (!address || !get_attribute)
        return false;
    CUmemorytype type = CU_MEMORYTYPE_DEVICE;
    begin_asking_driver();
    CUresult result = get_attribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address);
    end_asking_driver();
    return result == CUDA_ERROR_INVALID_VALUE || type == CU_MEMORYTYPE_HOST;
}

/* A copy between devices does not wait. */
static void check_copy(watched *call) {
    copy_ends copy = work_ends_of_copy(call);
    if (call->holds_gil && copy.bytes &&
        (is_host_memory(copy.destination) || is_host_memory(copy.source)))
        report_wait(call);
}

void host_start(void) {
    get_attribute = interposer->unwatched("cuPointerGetAttribute");
    hook_before("cuLibraryUnload cuModuleUnload cuStreamSynchronize cuEventSynchronize "
                "cuCtxSynchronize cuLogsUnregisterCallback cuMemcpyHto? cuMemcpy?toH",
                report_wait);
    hook_before("cuMemFree cuMemFreeHost", check_free);
    hook_before("cuLaunchKernel cuLaunchKernelEx cuLaunchCooperativeKernel", check_launch);
    hook_before("cuMemcpy cuMemcpy2D cuMemcpy2DUnaligned cuMemcpy3D", check_copy);
}

static suspect *add_suspect(const watched *call, const stack *queued) {
    static thread_local pid_t thread_id;
    suspect *new = allocate(sizeof *new);
    *new = (suspect){.thread = pthread_self(),
                     .thread_id = thread_id ? thread_id : (thread_id = gettid()),
                     .call = call,
                     .queued = queued};
    LIST_INSERT_HEAD(&suspects, new, link);
    return new;
}

void host_suspect_call(watched *call) {
    call->suspect = add_suspect(call, nullptr);
}

suspect *host_suspect_callback(const stack *queued) {
    return add_suspect(nullptr, queued);
}

/* A call that returns was only slow, perhaps behind a long kernel. */
void host_acquit(suspect *cleared) {
    if (!cleared)
        return;
    retract(cleared->deadlock);
    LIST_REMOVE(cleared, link);
    free(cleared);
}

/* A callback that has asked for the GIL has a thread state. */
static void accuse(suspect *holder, const suspect *callback) {
    const void *state = python_thread_of(callback->thread);
    if (!state)
        return;
    const watched *call = holder->call;
    const stack *waiting = call->stack;
    if (!waiting)
        waiting = stack_brief(call->call->caller, python_thread_of(holder->thread));
    holder->deadlock = report(&(breach){
        "deadlock",
        "HOST-6",
        TEXT("Deadlock: %s holds the GIL and waits, and a callback needs the GIL", call->name),
        {{"waits", waiting, TEXT("thread %d", holder->thread_id)},
         {"callback", stack_brief(nullptr, state), TEXT("thread %d", callback->thread_id)},
         {"queued", callback->queued, nullptr}}});
}

static void look_for_deadlock(void) {
    suspect *holder, *other;
    LIST_FOREACH(other, &suspects, link) {
        other->ticks++;
    }
    LIST_FOREACH(holder, &suspects, link) {
        if (!holder->call || holder->ticks < STUCK_TICKS)
            continue;
        LIST_FOREACH(other, &suspects, link) {
            if (!holder->deadlock && !other->call && other->ticks >= STUCK_TICKS &&
                !pthread_equal(other->thread, holder->thread))
                accuse(holder, other);
        }
    }
}

static void *keep_watch(void *unused) {
    for (;;) {
        usleep(TICK_MICROSECONDS);
        watch_lock();
        look_for_deadlock();
        watch_unlock();
    }
    return unused;
}

/* The thread takes none of the program's signals. */
void host_watch_for_deadlock(void) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    if (pthread_create(&thread, nullptr, keep_watch, nullptr) == 0)
        pthread_detach(thread);
    else
        record_fact("no thread", "");
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
}
