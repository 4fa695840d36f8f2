/* The interpreter as the suite's host: its lock, its threads, its queue and its end. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "bridge.h"

static bool has_owned_counts;
static _Atomic(void (*)(void)) late_call;

/* It reads no thread's state and takes no lock, so it is safe anywhere, even after shutdown. */
static bool host_locked(void) {
    PyThreadState *current =
        PyThreadState_GetUnchecked ? PyThreadState_GetUnchecked() : _PyThreadState_UncheckedGet();
    /* In 3.11 that is the state of whichever thread holds the GIL. */
    return current && (Py_Version >= 0x030C0000 || current == PyGILState_GetThisThreadState());
}

/* Once finalization has begun, Python would end or crash such a thread. From 3.14 it does this. */
static void stay_out_of_finalization(void) {
    while (!Py_IsInitialized() && (gettid() != getpid() || !PyGILState_GetThisThreadState()))
        pause();
}

static void host_set_locked(bool locked) {
    if (locked == host_locked())
        return;
    if (!locked) {
        PyEval_SaveThread();
        return;
    }
    stay_out_of_finalization();
    PyThreadState *state = PyGILState_GetThisThreadState();
    if (state)
        PyEval_RestoreThread(state);
    else
        PyGILState_Ensure(); /* The state lasts, with its thread-local values. */
}

bool host_take(void) {
    bool was_locked = host_locked();
    host_set_locked(true);
    return was_locked;
}

void host_restore(const bool *was_locked) {
    if (!*was_locked)
        host_set_locked(false);
}

/* A thread gets its state at its first call, so one that makes none never waits for the lock. */
static void host_thread(void (*body)(void *), void *data) {
    body(data);
    if (PyGILState_GetThisThreadState()) {
        host_set_locked(true);
        PyGILState_Release(PyGILState_UNLOCKED);
    }
}

static void *add_reference(void *object) {
    host_set_locked(true);
    Py_IncRef(object);
    PyGILState_Release(PyGILState_UNLOCKED);
    return nullptr;
}

/* Without a GIL, an object belongs to the thread that made it. If another lets go last, its end
 * waits until the maker runs bytecode, which a case's thread may never do. So the maker swaps its
 * reference for one that another thread counted, and the object then belongs to none. */
PyObject *unbound(PyObject *object) {
    if (!has_owned_counts || !Py_IsInitialized())
        return object;
    pthread_t other;
    host_set_locked(false);
    if (pthread_create(&other, nullptr, add_reference, object) != 0)
        conform_cannot_run("the bridge cannot start a thread");
    pthread_join(other, nullptr);
    host_set_locked(true);
    Py_DecRef(object);
    return object;
}

static long call_glue(const char *name) {
    IN_PYTHON;
    PyObject *result = required(PyObject_CallMethod(glue, name, nullptr));
    long number = result == Py_None ? 0 : PyLong_AsLong(result);
    Py_DecRef(result);
    return number;
}

static void host_step(void) {
    call_glue("step");
}

static void host_collect(void) {
    call_glue("collect");
}

static void host_hold(conform_object **container, conform_object *object) {
    IN_PYTHON;
    if (!*container)
        *container = (conform_object *)unbound(required(PyList_New(0)));
    else if (PyList_Append((PyObject *)*container, (PyObject *)object) != 0)
        required(nullptr);
}

static void host_interrupt(void) {
    kill(getpid(), SIGINT);
}

static int host_fork(void) {
    return (int)call_glue("fork");
}

static conform_threading host_threading(void) {
    return (conform_threading)call_glue("threading_mode");
}

static int do_nothing(void *) {
    return 0;
}

static bool host_post(void) {
    return Py_AddPendingCall(do_nothing, nullptr) == 0;
}

static int run_deferred(void *call) {
    ((void (*)(void))call)();
    return 0;
}

static void host_defer(void (*call)(void)) {
    if (Py_AddPendingCall(run_deferred, (void *)call) != 0)
        conform_cannot_run("the interpreter's queue of pending calls is full");
}

static void host_at_shutdown(void (*late)(void)) {
    late_call = late;
}

static void run_late_call(PyObject *) {
    void (*late)(void) = late_call;
    if (late) {
        host_set_locked(false);
        late();
        host_set_locked(true);
    }
}

/* Modules are cleared after atexit's handlers have run and Py_IsFinalizing() has turned true, so by
 * then a library has been told, whichever of the two it heeds. */
static void watch_module_teardown(void) {
    PyObject *module = required(PyImport_AddModule("_cupact_bridge_teardown"));
    PyObject *capsule = required(PyCapsule_New((void *)&late_call, nullptr, run_late_call));
    if (PyModule_AddObjectRef(module, "watch", capsule) != 0)
        required(nullptr);
    Py_DecRef(capsule);
}

static void host_shutdown(void) {
    host_set_locked(true);
    Py_FinalizeEx();
}

void host_install(conform_adapter *table, bool free_threaded) {
    has_owned_counts = free_threaded;
    watch_module_teardown();
    table->host_locked = host_locked;
    table->host_set_locked = host_set_locked;
    table->host_thread = host_thread;
    table->host_step = host_step;
    table->host_post = host_post;
    table->host_collect = host_collect;
    table->host_hold = host_hold;
    table->host_interrupt = host_interrupt;
    table->host_defer = host_defer;
    table->host_fork = host_fork;
    table->host_at_shutdown = host_at_shutdown;
    table->host_shutdown = host_shutdown;
    table->host_threading = host_threading;
}
