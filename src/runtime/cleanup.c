#include "cleanup.h"

#include "error.h"
#include "host.h"
#include "process.h"

/* After any work the thread looks again a tick later, so that a stream of drops and launches pays
 * for no wake-ups. Polling slows down while it finds nothing, and stops when nothing is pending. */
#define TICK_SECONDS 0.001
#define SLOWEST_POLL_SECONDS 0.016
#define MOST_INCOMING 512

static void run_cleanup(void);
static worker thread = {.name = "cupact-cleanup", .body = run_cleanup};
static wakeup wake;
static atomic_bool ticking;
static atomic_size_t passes_requested, passes_done;

static job_queue incoming;
static atomic_size_t incoming_count;
static _Alignas(64) atomic_size_t steps_done; /* Apart from what droppers write. */
static job_queue consequences;                /* Of this pass, and part of it. */
static job_queue repeating;
static _Thread_local bool on_cleanup_thread;
static bool progressed_in_pass;

static job_queue finalizers;
static atomic_size_t finalizers_queued, finalizers_done;
static atomic_bool on_main, main_is_scheduled;
static atomic_uint deepest;

cupact_status cleanup_start(void) {
    return worker_start(&thread);
}

static void nudge(void) {
    if (!ticking && !on_cleanup_thread)
        wakeup_all(&wake);
}

/* CLEAN-1: no driver call, no user code, no lock and no allocation. */
__attribute__((noinline)) void cleanup_defer(job *item) {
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

void cleanup_again(job *item, bool progressed) {
    progressed_in_pass |= progressed;
    job_push(&repeating, item);
}

void cleanup_note_step(void) {
    steps_done++;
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
    host_visit visit;
    if (!finalizers || !host_enter(&visit, ROLE_FINALIZER))
        return;
    size_t count = run_jobs(job_take_all(&finalizers), on_cleanup_thread ? 0 : 1);
    host_leave(&visit);
    finalizers_done += count;
    wakeup_all(&progress);
}

/* The host, if finalizers belong to its main thread (CLEAN-2). */
static const cupact_host *main_thread_host(void) {
    const cupact_host *host = host_current();
    return on_main && host && host->schedule ? host : NULL;
}

/* CLEAN-3: one request stands for all finalizers. CLEAN-4: a refused one is made again. */
static void serve_finalizers(void) {
    const cupact_host *host = main_thread_host();
    if (!host)
        run_finalizers();
    else if (finalizers && !atomic_exchange(&main_is_scheduled, true) && !host->schedule())
        main_is_scheduled = false;
}

static bool finalizers_need_us(void) {
    return finalizers && !(main_thread_host() && main_is_scheduled);
}

static void run_pass(void) {
    if (atomic_exchange(&incoming_count, 0) > MOST_INCOMING)
        wakeup_all(&progress);
    job *arrived = job_take_all(&incoming);
    progressed_in_pass = arrived != NULL;
    run_jobs(job_take_all(&repeating), 0);
    run_jobs(arrived, 0);
    do {
        while (consequences)
            run_jobs(job_take_all(&consequences), 0);
        if (gate_is_open())
            serve_finalizers();
    } while (consequences);
}

/* CLEAN-5: it needs no call into the library, and no other thread. */
static void run_cleanup(void) {
    on_cleanup_thread = true;
    for (double interval = TICK_SECONDS; gate_enter();) {
        unsigned epoch = wakeup_epoch(&wake);
        size_t pass = passes_requested;
        run_pass();
        gate_leave();
        passes_done = pass;
        wakeup_all(&progress);

        if (progressed_in_pass)
            interval = TICK_SECONDS;
        else if (interval < SLOWEST_POLL_SECONDS)
            interval *= 2;
        ticking = progressed_in_pass;
        bool pending = progressed_in_pass || repeating || finalizers_need_us();
        if (progressed_in_pass || !incoming)
            wakeup_wait(&wake, epoch, pending ? interval : FOREVER);
    }
}

static bool pass_is_done(void *pass) {
    return passes_done >= *(size_t *)pass;
}

__attribute__((noinline)) cupact_status cleanup_await_pass(double seconds) {
    if (on_cleanup_thread || !once_is_done(&thread.started))
        return CUPACT_OK;
    size_t pass = ++passes_requested;
    wakeup_all(&wake);
    return wait_until(pass_is_done, &pass, seconds);
}

static bool is_abreast(void *unused) {
    (void)unused;
    return incoming_count <= MOST_INCOMING;
}

void cleanup_keep_pace(void) {
    /* Once it is found stuck, nobody waits until it has moved again. */
    static atomic_size_t stuck_at = SIZE_MAX;
    if (is_abreast(NULL) || on_cleanup_thread || this_thread.role == ROLE_FINALIZER)
        return;
    wakeup_all(&wake);
    for (size_t done; (done = steps_done) != stuck_at; stuck_at = done)
        if (wait_until(is_abreast, NULL, STUCK_CLEANUP_SECONDS) != CUPACT_ERROR_TIMEOUT)
            return;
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
        TRY(cleanup_await_pass(FOREVER));
        size_t due = finalizers_queued;
        if (due == done_before)
            break;
        const cupact_host *host = main_thread_host();
        while (host && finalizers && host->is_main_thread() && gate_is_open() &&
               !finalizers_are_done(&due))
            run_finalizers();
        TRY(wait_until(finalizers_are_done, &due, FOREVER));
    }
    return CUPACT_OK;
}

cupact_status cupact_finalize_on_main_thread(bool enabled) {
    const cupact_host *host = host_current();
    if (enabled && !(host && host->schedule))
        return FAIL(CUPACT_ERROR_UNSUPPORTED, "the host cannot schedule calls on its main thread");
    on_main = enabled;
    wakeup_all(&wake);
    return CUPACT_OK;
}

void cupact_run_finalizers(void) {
    main_is_scheduled = false;
    const cupact_host *host = main_thread_host();
    if (host && host->is_main_thread() && this_thread.role == ROLE_CALLER)
        run_finalizers();
    if (finalizers)
        wakeup_all(&wake);
}
