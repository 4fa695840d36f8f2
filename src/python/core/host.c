/* CPython as the runtime's host: the GIL, foreign threads, the main thread and shutdown. */
#include "core/host.h"

#include "core/errors.h"
#include "core/turn.h"

#include <pthread.h>
#include <stdatomic.h>

static atomic_bool closed;

static bool is_attached(void) {
    PyThreadState *current = PyThreadState_GetUnchecked();
#if PY_VERSION_HEX < 0x030C0000
    /* Here it is the state of whichever thread holds the GIL. */
    return current && current == PyGILState_GetThisThreadState();
#else
    return current != nullptr;
#endif
}

/* HOST-1 */
static void *unlock(void) {
    return is_attached() ? turn_detach() : nullptr;
}

static void relock(void *state) {
    turn_attach(state);
}

/* The token is not NULL if the thread was attached here. */
static void leave(void *token) {
    if (token)
        unlock();
}

/* EXIT-2 */
static bool enter(void **token) {
    *token = nullptr;
    if (closed || Py_IsFinalizing())
        return false;
    if (is_attached())
        return true;
    PyThreadState *state = PyGILState_GetThisThreadState();
    if (state)
        relock(state);
    else
        PyGILState_Ensure(); /* Never released: making a state costs more than a callback. */
    *token = PyThreadState_GetUnchecked();
    if (!closed)
        return true;
    leave(*token);
    return false;
}

static int run_finalizers(void *Py_UNUSED(data)) {
    cupact_run_finalizers();
    return 0;
}

/* Being attached keeps finalization away, after which Py_AddPendingCall can crash. It also makes
 * a spinning main thread retake the GIL, without which 3.11 and 3.12 overlook the call. */
static bool schedule(void) {
    void *token = nullptr;
    if (!enter(&token))
        return false;
    bool queued = Py_AddPendingCall(run_finalizers, nullptr) == 0;
    leave(token);
    return queued;
}

#if PY_VERSION_HEX < 0x030D0000
/* Here `threading` takes whichever thread first imported it for the main one. */
static bool is_main_thread(void) {
    return is_attached() && _PyOS_IsMainThread();
}

#define find_main_thread() true
#else
static _Atomic pthread_t main_thread;

static bool is_main_thread(void) {
    return pthread_equal(pthread_self(), main_thread);
}

static void become_main_thread(void) {
    main_thread = pthread_self();
}

[[gnu::constructor]] static void watch_forks(void) {
    pthread_atfork(nullptr, nullptr, become_main_thread);
}

static bool find_main_thread(void) {
    PyObject *threading = PyImport_ImportModule("threading");
    PyObject *thread = threading ? PyObject_CallMethod(threading, "main_thread", nullptr) : nullptr;
    PyObject *ident = thread ? PyObject_GetAttrString(thread, "ident") : nullptr;
    if (ident)
        main_thread = (pthread_t)PyLong_AsUnsignedLong(ident);
    Py_XDECREF(ident);
    Py_XDECREF(thread);
    Py_XDECREF(threading);
    return !PyErr_Occurred();
}
#endif

static PyObject *finalize_on_main_thread(PyObject *Py_UNUSED(module), PyObject *args,
                                         PyObject *keywords) {
    int enabled = true;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|p:finalize_on_main_thread",
                                     KEYWORDS("enabled"), &enabled) ||
        !find_main_thread())
        return nullptr;
    return py_none(cupact_finalize_on_main_thread(enabled));
}

/* An atexit handler: by now other threads are daemons, and the interpreter is still whole. */
static PyObject *shut_down(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(args)) {
    cupact_shutdown(); /* It first runs the callbacks that are due, which must be let in. */
    closed = true;
    PyObject *futures = PyDict_GetItemString(PyImport_GetModuleDict(), "cupact._completion");
    return futures ? PyObject_CallMethod(futures, "fail_pending", nullptr) : Py_NewRef(Py_None);
}

/* If cupact is imported by an atexit handler, its own is dropped without a call. With Python
 * code running, the drop is instead multiprocessing's, in a child that has only just begun. */
static void handler_dropped(PyObject *Py_UNUSED(capsule)) {
    if (closed || PyEval_GetFrame() || PyErr_Occurred())
        return;
    PyObject *result = shut_down(nullptr, nullptr);
    if (!result)
        PyErr_WriteUnraisable(nullptr);
    Py_XDECREF(result);
}

static bool register_shutdown(void) {
    static PyMethodDef definition = {
        .ml_name = "shut_down_cupact", .ml_meth = shut_down, .ml_flags = METH_NOARGS};
    PyObject *atexit = PyImport_ImportModule("atexit");
    PyObject *capsule = atexit ? PyCapsule_New(&definition, nullptr, handler_dropped) : nullptr;
    PyObject *result = capsule ? PyObject_CallMethod(atexit, "register", "N",
                                                     PyCFunction_New(&definition, capsule))
                               : nullptr;
    Py_XDECREF(result);
    Py_XDECREF(capsule);
    Py_XDECREF(atexit);
    return result != nullptr;
}

/* HOST-7 */
static bool is_interrupted(void) {
    void *token = nullptr;
    if (!enter(&token))
        return false;
    bool raised = !PyErr_Occurred() && PyErr_CheckSignals() < 0;
    leave(token);
    return raised;
}

/* Only the main thread runs signal handlers, and a pending call finds that thread. */
static int watch_for_interrupts(void *Py_UNUSED(data)) {
    cupact_set_interrupt_check(is_interrupted);
    return 0;
}

bool py_host_install(void) {
    if (Py_AddPendingCall(watch_for_interrupts, nullptr) < 0)
        watch_for_interrupts(nullptr);
    static const cupact_host host = {unlock, relock, enter, leave, schedule, is_main_thread};
    return py_ok(cupact_set_host(&host)) && register_shutdown();
}

PyMethodDef py_host_functions[] = {
    METHOD(cupact, finalize_on_main_thread, finalize_on_main_thread, WITH_KEYWORDS),
    {},
};
