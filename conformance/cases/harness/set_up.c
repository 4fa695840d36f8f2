/* Tells a case's set-up and controls from its trial, so that only the trial can break its rule. */
#include <stdio.h>

#include "internal.h"

static thread_local bool is_case_thread;
static thread_local conform_work_kind work_kind;
/* Relaxed, so that it hides no race from ThreadSanitizer. */
static atomic_int controls;
/* A list for is_listed(). Only the case's own thread uses it. */
static char have_worked[2048];

void set_up_begin(void) {
    is_case_thread = true;
}

void set_up_end(void) {
    strcpy(have_worked, "* ");
}

void control_begin(void) {
    if (is_case_thread)
        atomic_fetch_add_explicit(&controls, 1, memory_order_relaxed);
}

void control_end(void) {
    if (is_case_thread)
        atomic_fetch_sub_explicit(&controls, 1, memory_order_relaxed);
}

bool in_control(void) {
    return atomic_load_explicit(&controls, memory_order_relaxed) > 0;
}

void note_work_kind(conform_work_kind kind) {
    work_kind = kind;
}

/* That kernels launch says nothing about host functions, so each kind of work has a name. */
static const char *form_of(const char *operation) {
    static const char *const kinds[] = {[CONFORM_KERNEL] = "kernel",
                                        [CONFORM_HOST] = "host_function",
                                        [CONFORM_COPY] = "copy",
                                        [CONFORM_FILL] = "fill",
                                        [CONFORM_GRAPH] = "executable"};
    return strcmp(operation, "enqueue") == 0 ? kinds[work_kind] : operation;
}

static bool is_set_up(const char *operation) {
    return is_case_thread && !is_listed(form_of(operation), have_worked);
}

void note_success(const char *operation) {
    if (!is_set_up(operation))
        return;
    size_t used = strlen(have_worked);
    snprintf(have_worked + used, sizeof have_worked - used, "%s ", form_of(operation));
}

void operation_failed(const char *operation) {
    char expected[64];
    snprintf(expected, sizeof expected, "%s succeeds", operation);
    if (is_set_up(operation))
        control_begin();
    case_fail(expected, "%s", adapter->last_error());
}
