/* Sets targets up, and runs a loop on one. */
#include "native.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef void (*step_report)(const char *step, double seconds);

static thread_local struct {
    jmp_buf failed;
    char message[1024];
    step_report report;
    struct timespec began;
} current;

void fail(int result, const char *call) {
    snprintf(current.message, sizeof current.message, "%s gave %d. %s", call, result,
             cupact_error_message());
    longjmp(current.failed, 1);
}

void lap(const char *step) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    if (*step)
        current.report(step, (double)(now.tv_sec - current.began.tv_sec) +
                                 (double)(now.tv_nsec - current.began.tv_nsec) / 1e9);
    clock_gettime(CLOCK_MONOTONIC, &current.began);
}

/* NULL, or what failed. */
const char *run(void (*loop)(target *, int), target *to, int count, step_report report) {
    if (setjmp(current.failed))
        return current.message;
    current.report = report;
    lap("");
    loop(to, count);
    return nullptr;
}

/* The strings must outlast the target. If `first` is not NULL, the two share a kernel. */
target *describe_target(const char *ptx, const char *name, const char *signature, CUstream handle,
                        const target *first) {
    target *to = malloc(sizeof *to);
    if (to) {
        *to = first ? *first : (target){.ptx = ptx, .name = name, .signature = signature};
        to->handle = handle;
    }
    return to;
}

static void set_arguments(target *to) {
    static float real = 2;
    static int integer = 1;
    for (size_t i = 0; i < to->count; i++) {
        if (i % 4 < 2) {
            to->kept[i] = cupact_arg_buffer(to->buffers[i % 4]);
            to->addresses[i] = cupact_arg_address(to->kept[i].as.array->address);
            to->pointers[i] = (void *)&to->addresses[i].as.address;
        } else {
            to->kept[i] = i % 4 == 2 ? cupact_arg_real(real) : cupact_arg_int(integer);
            to->addresses[i] = to->kept[i];
            to->pointers[i] = i % 4 == 2 ? (void *)&real : (void *)&integer;
        }
    }
}

static void load_kernel(target *to) {
    CHECK(cuLibraryLoadData(&to->bare_library, to->ptx, nullptr, nullptr, 0, nullptr, nullptr, 0));
    CHECK(cupact_library_load(to->ptx, strlen(to->ptx), &to->library));
    CUkernel kernel = nullptr;
    CHECK(cuLibraryGetKernel(&kernel, to->bare_library, to->name));
    CHECK(cuKernelGetFunction(&to->function, kernel));
    CHECK(cupact_library_kernel(to->library, to->name, to->signature, &to->kernel));
    cupact_kernel_parameters(to->kernel, &to->count);
}

LOOP(set_up) {
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&to->context, 0));
    CHECK(cuCtxSetCurrent(to->context));
    if (!to->kernel)
        load_kernel(to);
    CHECK(cupact_stream_adopt(to->handle, 0, (cupact_owner){}, &to->stream));
    for (int i = 0; i < 2; i++)
        CHECK(cupact_buffer_create(0, CUPACT_MEMORY_DEVICE, BUFFER_BYTES, &to->buffers[i]));
    set_arguments(to);
}

LOOP(settle) {
    CHECK(cuCtxSynchronize());
    CHECK(cupact_drain());
}
