/* A busy machine can keep a thread off the CPU for a whole glance. What the thread would have done
 * then goes unseen, and a wrong implementation passes. */
#include <stdlib.h>
#include <unistd.h>

#include "internal.h"

constexpr double MOST_SECONDS = PATIENCE / 4;
/* A thread that has computed for this long is taken to spin, as many of the driver's waits do. */
constexpr double SPIN_SECONDS = GLANCE / 2;
constexpr double POLL_SECONDS = 1e-3;
constexpr int FIELDS_BEFORE_CPU_TIME = 11;

/* Whether it runs, or waits only for a CPU or a page. If so, gives the CPU time that it has had. */
static bool is_awake(pid_t thread, double *cpu_seconds) {
    char stat[512];
    /* The state follows the thread's name, which may hold any character. */
    char *field =
        read_thread_file(thread, "stat", stat, sizeof stat) ? strrchr(stat, ')') : nullptr;
    if (!field || (field[2] != 'R' && field[2] != 'D'))
        return false;
    for (int i = 0; i <= FIELDS_BEFORE_CPU_TIME && field; i++)
        field = strchr(field + 1, ' ');
    if (!field)
        return false;
    long user_ticks = strtol(field, &field, 10), system_ticks = strtol(field, nullptr, 10);
    *cpu_seconds = (double)(user_ticks + system_ticks) / (double)sysconf(_SC_CLK_TCK);
    return true;
}

typedef struct survey {
    double deadline;
    bool one_fell_asleep;
} survey;

static void await_thread(pid_t thread, void *data) {
    survey *round = data;
    double before, used;
    if (thread == gettid() || !is_awake(thread, &before))
        return;
    for (used = before; used - before < SPIN_SECONDS && seconds_now() < round->deadline;) {
        pause_for(POLL_SECONDS);
        if (!is_awake(thread, &used)) {
            round->one_fell_asleep = true;
            return;
        }
    }
}

void let_threads_catch_up(void) {
    survey round = {.deadline = seconds_now() + MOST_SECONDS};
    /* One that fell asleep may have woken another. */
    do {
        round.one_fell_asleep = false;
        each_thread(await_thread, &round);
    } while (round.one_fell_asleep);
}
