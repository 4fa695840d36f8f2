/* Makes chosen calls fail before they reach the driver. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "internal.h"

typedef struct failure_order {
    char name[64]; /* Empty for any call. */
    bool one_thread;
    pthread_t thread;
    int skip, times, failures;
    CUresult result;
} failure_order;

/* It guards the order, and nothing is called under it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static failure_order order;
static atomic_bool ordered;

static void take_lock(void) {
    pthread_mutex_lock(&lock);
}

static void drop_lock(void) {
    pthread_mutex_unlock(&lock);
}

void failure_start(void) {
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

static void replace_order(const failure_order *given) {
    take_lock();
    order = *given;
    ordered = order.times != 0;
    drop_lock();
}

void fail_named(const char *name, int skip, int times, CUresult result) {
    failure_order given = {.skip = skip, .times = times, .result = result};
    snprintf(given.name, sizeof given.name, "%s", name ? name : "");
    replace_order(&given);
}

void fail_on_this_thread(int skip, int times, CUresult result) {
    replace_order(&(failure_order){.one_thread = true,
                                   .thread = pthread_self(),
                                   .skip = skip,
                                   .times = times,
                                   .result = result});
}

int count_failures(void) {
    take_lock();
    int failures = order.failures;
    drop_lock();
    return failures;
}

bool failure_is_due(const call_form *form, CUresult *result) {
    if (!ordered)
        return false;
    take_lock();
    bool matches = order.times && (!*order.name || strcmp(order.name, form->name) == 0) &&
                   (!order.one_thread || pthread_equal(order.thread, pthread_self()));
    bool due = matches && order.skip <= 0;
    if (due) {
        order.times -= order.times > 0;
        order.failures++;
        *result = order.result;
    } else if (matches) {
        order.skip--;
    }
    drop_lock();
    return due;
}
