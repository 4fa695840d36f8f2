/* Host functions in C, for scenes in which Python must not be the first thing that a callback
 * needs. */
#include <stdatomic.h>
#include <unistd.h>

int Py_IsInitialized(void);
int PyGILState_Ensure(void);
void PyGILState_Release(int state);

/* Holds its stream until the flag is set. */
void wait_for_flag(atomic_int *flag) {
    while (!*flag)
        usleep(1000);
}

/* The body of a thread. It is later than the watch takes to suspect a deadlock. */
void *open_latch_later(atomic_int *latch) {
    sleep(5);
    latch[1] = 1;
    return nullptr;
}

/* Sets the flag when it has begun to run. */
void enter_python(atomic_int *flag) {
    *flag = 1;
    PyGILState_Release(PyGILState_Ensure());
}

void enter_python_if_open(atomic_int *flag) {
    if (Py_IsInitialized())
        enter_python(flag);
    *flag = 1;
}
