/* Kernels launched without the implementation: the latch and the fault. */
#include "support.h"

#define KERNEL_NAME(name, signature) #name,
static const char *const names[] = {SUITE_KERNELS(KERNEL_NAME)};
enum {
    KERNEL_COUNT = sizeof names / sizeof *names
};
static CUfunction functions[KERNEL_COUNT];

/* All at once, since a later load could wait for a kernel that a latch holds. */
static void load_kernels(void) {
    CUstreamCaptureMode mode = relaxed_begin();
    CUlibrary library;
    CU(cuLibraryLoadData(&library, suite_ptx(), NULL, NULL, 0, NULL, NULL, 0));
    for (int i = 0; i < KERNEL_COUNT; i++) {
        CUkernel found;
        CU(cuLibraryGetKernel(&found, library, names[i]));
        CU(cuKernelGetFunction(&functions[i], found));
        CU(cuFuncLoad(functions[i]));
    }
    relaxed_end(mode);
}

CUfunction raw_kernel(const char *name) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_kernels);
    for (int i = 0; i < KERNEL_COUNT; i++)
        if (strcmp(names[i], name) == 0)
            return functions[i];
    conform_cannot_run("the suite has no kernel %s", name);
}

static void launch(const char *name, CUstream stream, void **arguments) {
    CUfunction function = raw_kernel(name);
    CU(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL));
}

latch *latch_new(void) {
    /* No fixture is left to be set up while the GPU is held. */
    raw_kernel("hold");
    copies_prepare();
    return mapped(sizeof(latch));
}

void latch_hold(latch *gate, CUstream stream) {
    launch("hold", stream, (void *[]){&gate});
}

static bool is_entered(void *data) {
    latch *gate = data;
    return __atomic_load_n(&gate->entered, __ATOMIC_SEQ_CST) > 0;
}

void latch_await(latch *gate) {
    if (!eventually(is_entered, gate, PATIENCE))
        case_fail_stuck("the kernel on the latch starts");
}

void latch_open(latch *gate) {
    EXPECT(!__atomic_load_n(&gate->expired, __ATOMIC_SEQ_CST),
           "the case goes on while a kernel is held", "it waited for the kernel's %d s limit",
           LATCH_LIMIT_SECONDS);
    __atomic_store_n(&gate->open, 1, __ATOMIC_SEQ_CST);
}

void cause_fault(CUstream stream) {
    launch("fault", stream, NULL);
}
