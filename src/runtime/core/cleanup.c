/* The cleanup thread works in passes. Work moves through a pass in this order:
 *
 *   polled        The fence queues say which launches have finished.
 *   incoming      Other threads have deferred these jobs, most of them disposals.
 *   consequences  The pass itself has deferred these, as when a graph drops its buffers.
 *   finalizers    These run inside the host, here or on its main thread, and may drop more.
 *
 * Between passes the thread is in one of three states:
 *
 *   ticking  The last pass had work to do. It looks again in a millisecond, and nobody wakes it.
 *   polling  Work is pending on the GPU. It looks ever more seldom, and new work wakes it.
 *   asleep   Nothing is pending. New work wakes it. */
#include "core.h"

/* After any work the thread looks again a tick later, so that a stream of drops and launches pays
 * for no wake-ups. Polling slows down while it finds nothing, and stops when nothing is pending. */
constexpr double TICK_SECONDS = 0.001;
constexpr double SLOWEST_POLL_SECONDS = 0.016;
constexpr int MOST_INCOMING = 512;
/* A finalizer may be waiting for a lock of the thread that waits for cleanup. */
constexpr double STUCK_SECONDS = 0.25;

static void run_cleanup(void);
static worker thread = {.name = "cupact-cleanup", .body = run_cleanup};
static wakeup wake;
/* A producer publishes its work and then reads this. The thread clears this and then looks for
 * work. Both are sequentially consistent, so at least one of them sees the other. */
static atomic_bool ticking;
/* A waiter takes the next number. The thread reads that number before a pass and stores it as done
 * after it, so the pass has seen all that the waiter did before it asked. */
static atomic_size_t passes_requested, passes_done;

static job_queue incoming;
static atomic_size_t incoming_count;
static _Atomic(poll_result (*)(void)) poller;
static atomic_bool poll_is_wanted;
/* When the current step began, or 0 between passes. It lies apart from what droppers write. */
static alignas(64) _Atomic double step_began;
static job_queue consequences; /* Of this pass, and part of it. */
static thread_local bool on_cleanup_thread;

static job_queue finalizers;
/* A finalizer is counted before it is pushed, and counted as done after it has run. */
static atomic_size_t finalizers_queued, finalizers_done;
static atomic_bool on_main, main_is_scheduled;
static atomic_uint deepest; /* The greatest `depth` of any job so far. */

cupact_status cleanup_start(void) {
    return worker_start(&thread);
}

static void nudge(void) {
    if (!ticking && !on_cleanup_thread)
        wakeup_all(&wake);
}

/* CLEAN-1: no driver call, no user code, no lock and no allocation. */
NOT_INLINED void cleanup_defer(job *item) {
    item->depth = this_thread.cleanup_depth;
    for (unsigned seen = deepest; item->depth > seen;)
        atomic_compare_exchange_weak(&deepest, &seen, item->depth);
    if (!on_cleanup_thread)
        incoming_count++;
    job_push(on_cleanup_thread ? &consequences : &incoming, item);
    nudge();
}

void cleanup_finalize(job *item) {
    item->depth = this_thread.cleanup_depth;
    finalizers_queued++;
    job_push(&finalizers, item);
    nudge();
}

void cleanup_poll_with(poll_result (*poll)(void)) {
    poller = poll;
    poll_is_wanted = true;
    nudge();
}

void cleanup_note_step(void) {
    if (on_cleanup_thread)
        step_began = seconds_now();
}

bool cleanup_is_stuck(double seconds) {
    double began = step_began;
    return began != 0 && seconds_now() - began > seconds;
}

bool cleanup_has_finalizers(void) {
    size_t done = finalizers_done;
    return done != finalizers_queued;
}

/* In the order in which work moves on, so that none slips between two of the tests. */
bool cleanup_is_idle(void) {
    return !incoming && step_began == 0 && !cleanup_has_finalizers();
}

static size_t run_jobs(job *list, unsigned added_depth) {
    size_t count = 0;
    for (job *item; gate_is_open() && (item = job_pop(&list)); count++) {
        this_thread.cleanup_depth = item->depth + added_depth;
        item->run(item);
        cleanup_note_step();
    }
    this_thread.cleanup_depth = 0;
    return count;
}

static void run_finalizers(void) {
    host_call call;
    if (!finalizers || !host_enter(&call, ROLE_FINALIZER))
        return;
    size_t count = run_jobs(job_take_all(&finalizers), on_cleanup_thread ? 0 : 1);
    host_leave(&call);
    finalizers_done += count;
    wakeup_all(&progress);
}

/* The host, if finalizers belong to its main thread (CLEAN-2). */
static const cupact_host *main_thread_host(void) {
    const cupact_host *host = current_host;
    return on_main && host && host->schedule ? host : nullptr;
}

/* CLEAN-3: one request stands for all finalizers. CLEAN-4: a refused one is made again. */
static void serve_finalizers(void) {
    const cupact_host *host = main_thread_host();
    if (!host)
        run_finalizers();
    else if (finalizers && !atomic_exchange(&main_is_scheduled, true) && !host->schedule())
        main_is_scheduled = false;
}

static poll_result run_pass(void) {
    assert(on_cleanup_thread && !consequences);
    cleanup_note_step();
    if (atomic_exchange(&incoming_count, 0) > MOST_INCOMING)
        wakeup_all(&progress);
    job *arrived = job_take_all(&incoming);
    bool has_news = atomic_exchange(&poll_is_wanted, false) || arrived;
    poll_result polled = poller ? atomic_load(&poller)() : POLL_IDLE;
    run_jobs(arrived, 0);
    do {
        while (consequences)
            run_jobs(job_take_all(&consequences), 0);
        if (gate_is_open())
            serve_finalizers();
    } while (consequences);
    step_began = 0;
    return has_news ? POLL_PROGRESSED : polled;
}

/* CLEAN-5: it needs no call into the library, and no other thread. */
static void run_cleanup(void) {
    on_cleanup_thread = true;
    for (double interval = TICK_SECONDS; gate_enter();) {
        unsigned epoch = wake.epoch;
        size_t pass = passes_requested;
        poll_result result = run_pass();
        gate_leave();
        /* A thread that has asked for a pass is likely to drop more soon. */
        bool progressed = result == POLL_PROGRESSED || pass != passes_done;
        passes_done = pass;
        wakeup_all(&progress);

        if (progressed)
            interval = TICK_SECONDS;
        else if (interval < SLOWEST_POLL_SECONDS)
            interval *= 2;
        ticking = progressed;
        bool needs_finalizing = finalizers && !(main_thread_host() && main_is_scheduled);
        bool pending = progressed || result != POLL_IDLE || needs_finalizing;
        if (progressed || !(incoming || poll_is_wanted))
            wakeup_wait(&wake, epoch, pending ? interval : FOREVER);
    }
}

static cupact_status wait_unless_stuck(bool (*holds)(void *), void *data, double patience) {
    if (on_cleanup_thread || !once_is_done(&thread.started))
        return CUPACT_OK;
    wakeup_all(&wake);
    wait_end end = patience == FOREVER ? AT_INTERRUPT : AT_SHUTDOWN;
    cupact_status status = CUPACT_ERROR_TIMEOUT;
    while (status == CUPACT_ERROR_TIMEOUT && !cleanup_is_stuck(patience))
        status = wait_until(holds, data, patience / 4, end);
    return status == CUPACT_ERROR_TIMEOUT ? CUPACT_OK : status;
}

static bool pass_is_done(void *pass) {
    return passes_done >= *(size_t *)pass;
}

static cupact_status await_pass(double patience) {
    return wait_unless_stuck(pass_is_done, &(size_t){++passes_requested}, patience);
}

static void finalize_if_main_thread(void) {
    const cupact_host *host = main_thread_host();
    if (host && host->is_main_thread() && this_thread.role == ROLE_CALLER)
        run_finalizers();
}

SLOW_PATH cupact_status cleanup_catch_up(double patience) {
    TRY(await_pass(patience));
    finalize_if_main_thread();
    return CUPACT_OK;
}

static bool is_abreast(void *) {
    return incoming_count <= MOST_INCOMING;
}

void cleanup_keep_pace(void) {
    if (!is_abreast(nullptr) && this_thread.role != ROLE_FINALIZER)
        IGNORE_ERROR(wait_unless_stuck(is_abreast, nullptr, STUCK_SECONDS));
}

static bool finalizers_are_done(void *count) {
    return finalizers_done >= *(size_t *)count;
}

/* CLEAN-8 */
cupact_status cupact_drain(void) {
    TRY(process_check());
    TRY(gate_check());
    if (this_thread.role == ROLE_HOST_FUNCTION)
        return FAIL(CUPACT_ERROR_HOST_FUNCTION, "a drain in a host function could wait for itself");
    if (this_thread.role == ROLE_FINALIZER || (this_thread.role == ROLE_CALLBACK && on_main))
        return FAIL(CUPACT_ERROR_DEADLOCK, "a drain in this %s could wait for itself",
                    this_thread.role == ROLE_FINALIZER ? "finalizer" : "callback");
    /* What a finalizer drops on the main thread takes another round. Counting rounds, and not
     * waiting for quiet, lets a drain end while other threads go on dropping. */
    for (unsigned round = 0; round <= deepest; round++) {
        size_t done_before = finalizers_done;
        TRY(await_pass(FOREVER));
        size_t due = finalizers_queued;
        if (due == done_before)
            break;
        const cupact_host *host = main_thread_host();
        while (host && finalizers && host->is_main_thread() && gate_is_open() &&
               !finalizers_are_done(&due))
            run_finalizers();
        TRY(wait_until(finalizers_are_done, &due, FOREVER, AT_INTERRUPT));
    }
    return CUPACT_OK;
}

cupact_status cupact_finalize_on_main_thread(bool enabled) {
    const cupact_host *host = current_host;
    if (enabled && !(host && host->schedule))
        return FAIL(CUPACT_ERROR_UNSUPPORTED, "the host cannot schedule calls on its main thread");
    on_main = enabled;
    wakeup_all(&wake);
    return CUPACT_OK;
}

void cupact_run_finalizers(void) {
    main_is_scheduled = false;
    finalize_if_main_thread();
    if (finalizers)
        wakeup_all(&wake);
}
