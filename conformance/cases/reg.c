/* REG: log listeners and device notifications. */
#include "scene.h"

#define REGISTER_CALLS "cuLogsRegisterCallback cuDeviceRegisterAsyncNotification"
#define UNREGISTER_CALLS "cuLogsUnregisterCallback cuDeviceUnregisterAsyncNotification"

typedef struct subscription {
    probe *events;
    conform_object *listener;
    conform_source source;
    int runs_at_removal;
} subscription;

static void subscribe(void *data) {
    subscription *it = data;
    it->listener = listener_new(it->source, it->events);
}

static void unsubscribe(void *data) {
    subscription *it = data;
    DO(unlisten, it->listener);
    it->runs_at_removal = it->events->runs;
}

static subscription subscribed(conform_source source, probe *events) {
    subscription it = {.events = events ? events : probe_new(NULL, NULL), .source = source};
    subscribe(&it);
    return it;
}

static void expect_hears(const subscription *it, const char *expected) {
    int before = it->events->runs;
    source_fire(it->source);
    AWAIT(&it->events->runs, before + 1, expected);
}

/* Once a witness has heard a second event, the first has been to every listener. */
static void flush_events(const subscription *witness) {
    for (int i = 0; i < 2; i++)
        expect_hears(witness, "a listener that stays registered hears each event");
}

static void expect_silent(const subscription *it) {
    int late = it->events->started - it->runs_at_removal;
    EXPECT(late == 0, "no run after removal has returned", "%d runs", late);
}

static void fire(void *it) {
    source_fire(((subscription *)it)->source);
}

/* Starts `body`, and gives it time to finish unless the parked thread is in its way. */
static task *start_beside(void (*body)(void *data), void *data) {
    task *other = task_start(body, data);
    reaches(&other->finished, 1, 2 * GLANCE);
    return other;
}

/* False if the task ends without coming to the spot: not every library makes each call. */
static bool parks(task *running, park *spot) {
    double deadline = seconds_now() + PATIENCE;
    while (!park_await(spot, GLANCE / 10))
        if (running->finished || seconds_now() > deadline)
            return false;
    return true;
}

/* Runs `second` while `first` stands in one of the driver's calls. */
static void interleave(void (*first)(void *), void *first_data, const char *calls, park_point point,
                       void (*second)(void *), void *second_data) {
    park *spot = park_next(calls, point);
    task *parked = task_start(first, first_data);
    if (!parks(parked, spot)) {
        case_note("the library made no driver call to stop in");
        park_release(spot);
        spot = NULL;
    }
    task *other = start_beside(second, second_data);
    if (spot)
        park_release(spot);
    task_join(parked, "the interrupted call returns");
    task_join(other, "the call beside it returns");
}

enum {
    THREADS = 8,
    ROUNDS = 150,
    KEPT = 2
};

typedef struct crowd {
    conform_source sources[2]; /* Of even and odd threads. */
    subscription all[THREADS][ROUNDS];
} crowd;

static void churn(int index, void *data) {
    crowd *everyone = data;
    subscription *mine = everyone->all[index];
    for (int i = 0; i < ROUNDS; i++) {
        if (i % 10 == 0)
            race_align();
        mine[i] = subscribed(everyone->sources[index % 2], NULL);
        if (i >= KEPT)
            unsubscribe(&mine[i - KEPT]);
    }
}

static void expect_events_reach_their_own(crowd *everyone, conform_source source) {
    static int before[THREADS][KEPT];
    for (int t = 0; t < THREADS; t++)
        for (int k = 0; k < KEPT; k++)
            before[t][k] = everyone->all[t][ROUNDS - 1 - k].events->runs;
    source_fire(source);
    for (int t = 0; t < THREADS; t++)
        for (int k = 0; k < KEPT; k++)
            if (everyone->sources[t % 2] == source)
                AWAIT(&everyone->all[t][ROUNDS - 1 - k].events->runs, before[t][k] + 1,
                      "each listener that stays registered hears the event");
    for (int t = 0; t < THREADS; t++)
        for (int k = 0; k < KEPT; k++)
            EXPECT(everyone->sources[t % 2] == source ||
                       everyone->all[t][ROUNDS - 1 - k].events->runs == before[t][k],
                   "an event reaches only listeners of its kind", "another kind heard it");
}

static void survives_churn(conform_source even, conform_source odd) {
    static crowd everyone;
    source_require(everyone.sources[0] = even);
    source_require(everyone.sources[1] = odd);
    NEED(unlisten);
    race(THREADS, churn, &everyone);
    for (int i = 0; i < 2; i++)
        if ((i == 0 || odd != even) && (model || everyone.sources[i] == CONFORM_LOG))
            expect_events_reach_their_own(&everyone, everyone.sources[i]);
    settle();
    for (int t = 0; t < THREADS; t++)
        for (int i = ROUNDS - KEPT; i < ROUNDS; i++) {
            EXPECT(everyone.all[t][i].events->releases == 0, "a registered listener keeps its data",
                   "it was released");
            unsubscribe(&everyone.all[t][i]);
        }
}

CASE("REG-1.1", STRESS, "Log listeners come and go on many threads") {
    survives_churn(CONFORM_LOG, CONFORM_LOG);
}

CASE("REG-1.2", STRESS, "Notification listeners come and go on many threads") {
    survives_churn(CONFORM_NOTIFICATIONS, CONFORM_NOTIFICATIONS);
}

CASE("REG-1.3", STRESS, "Listeners of both kinds come and go on many threads") {
    survives_churn(CONFORM_LOG, CONFORM_NOTIFICATIONS);
}

static void register_inside_registration(void) {
    subscription first = {.events = probe_new(NULL, NULL)};
    subscription second = {.events = probe_new(NULL, NULL)};
    interleave(subscribe, &first, REGISTER_CALLS, PARK_ON_RETURN, subscribe, &second);
    expect_hears(&first, "the interrupted listener hears an event");
    expect_hears(&second, "the other listener hears an event");
}

static void register_inside_removal(void) {
    subscription leaving = subscribed(CONFORM_LOG, NULL);
    subscription coming = {.events = probe_new(NULL, NULL)};
    interleave(unsubscribe, &leaving, UNREGISTER_CALLS, PARK_ON_RETURN, subscribe, &coming);
    expect_kept(coming.events, "its listener is registered");
    expect_hears(&coming, "the new listener hears an event");
}

CASE("REG-1.4", FORCED, "A registration inside another change to the registry loses nothing") {
    source_require(CONFORM_LOG);
    observer_start();
    variant("inside a registration");
    register_inside_registration();
    variant("inside a removal, whose handle it may get");
    register_inside_removal();
}

static void removal_is_final(conform_source source) {
    source_require(source);
    subscription witness = subscribed(source, NULL);
    subscription it = subscribed(source, NULL);
    expect_hears(&it, "a listener hears an event");
    expect_kept(it.events, "its listener is registered");
    unsubscribe(&it);
    flush_events(&witness);
    expect_silent(&it);
    adapter->drop(it.listener);
    expect_released(it.events, "after removal");
}

CASE("REG-2.1", FORCED, "A removed log listener runs no more, and is released once") {
    removal_is_final(CONFORM_LOG);
}

CASE("REG-2.2", MODEL_ONLY, "A removed notification listener runs no more, and is released once") {
    removal_is_final(CONFORM_NOTIFICATIONS);
}

static void removal_waits(conform_source source) {
    static atomic_int open;
    source_require(source);
    NEED(unlisten);
    subscription it = subscribed(source, probe_gated(&open));
    task *firing = task_start(fire, &it);
    AWAIT(&it.events->started, 1, "a listener hears an event");
    task *removal = start_beside(unsubscribe, &it);
    EXPECT(it.events->releases == 0, "the data is kept during a run", "it was released");
    open = 1;
    task_join(removal, "removal returns after the run");
    task_join(firing, "the call that caused the event returns");
    EXPECT(it.runs_at_removal > 0, "removal waits for the current run", "it returned first");
}

CASE("REG-2.3", FORCED, "Removal waits for a log listener's current run") {
    removal_waits(CONFORM_LOG);
}

CASE("REG-2.4", MODEL_ONLY, "Removal waits for a notification listener's current run") {
    removal_waits(CONFORM_NOTIFICATIONS);
}

CASE("REG-2.5", FORCED, "An event already on its way does not reach a removed listener") {
    static atomic_int open;
    source_require(CONFORM_LOG);
    /* In either order of delivery, one of the two is still to be called. */
    subscription older = subscribed(CONFORM_LOG, NULL);
    subscription obstacle = subscribed(CONFORM_LOG, probe_gated(&open));
    subscription newer = subscribed(CONFORM_LOG, NULL);
    task *firing = task_start(fire, &obstacle);
    AWAIT(&obstacle.events->started, 1, "a listener hears an event");
    task *removals[] = {start_beside(unsubscribe, &older), start_beside(unsubscribe, &newer)};
    open = 1;
    task_join(removals[0], "removal returns");
    task_join(removals[1], "removal returns");
    task_join(firing, "the call that caused the event returns");
    AWAIT(&obstacle.events->runs, 1, "the run ends");
    flush_events(&obstacle);
    expect_silent(&older);
    expect_silent(&newer);
}

/* A listener that makes one change to the registry, at its first event. */
typedef struct change {
    void (*make)(void *target);
    subscription *target;
    subscription changer;
    atomic_int begun, done;
} change;

static int change_once(probe *self, const char *text) {
    (void)text;
    change *it = self->data;
    if (!atomic_exchange(&it->begun, 1)) {
        it->make(it->target);
        it->done = 1;
    }
    return 0;
}

/* Whether the listener's call into the registry returned. */
static bool change_from_inside(change *it) {
    it->changer.events = probe_new(change_once, it);
    subscribe(&it->changer);
    task *firing = task_start(fire, &it->changer);
    if (!reaches(&it->done, 1, PATIENCE))
        return false;
    task_join(firing, "the call that caused the event returns");
    AWAIT(&it->changer.events->runs, 1, "the listener returns");
    return true;
}

static void expect_change(change *it) {
    EXPECT(change_from_inside(it), "the listener's call into the registry returns",
           "not within %g s", PATIENCE);
}

static void remove_if_allowed(void *it) {
    PREMISE(TRY(unlisten, ((subscription *)it)->listener), "a listener that may remove (REG-3)");
    /* Time for a release on another thread to come too early. */
    reaches(&((subscription *)it)->events->releases, 1, GLANCE);
}

CASE("REG-2.6", FORCED, "A listener that removes itself keeps its data until it has returned") {
    static change removal = {.make = remove_if_allowed, .target = &removal.changer};
    source_require(CONFORM_LOG);
    PREMISE(change_from_inside(&removal), "a listener that may remove (REG-3)");
    adapter->drop(removal.changer.listener);
    expect_released(removal.changer.events, "after it removed itself");
}

static void removes_itself(conform_source source) {
    static change removal = {.make = unsubscribe, .target = &removal.changer};
    source_require(removal.changer.source = source);
    subscription witness = subscribed(source, NULL);
    expect_change(&removal);
    flush_events(&witness);
    int runs = removal.changer.events->started;
    EXPECT(runs == 1, "one run", "%d runs", runs);
}

CASE("REG-3.1", FORCED, "A log listener may remove itself") {
    removes_itself(CONFORM_LOG);
}

CASE("REG-3.2", MODEL_ONLY, "A notification listener may remove itself") {
    removes_itself(CONFORM_NOTIFICATIONS);
}

static void registers_another(void) {
    static subscription added;
    static change addition = {.make = subscribe, .target = &added};
    source_require(CONFORM_LOG);
    added.events = probe_new(NULL, NULL);
    expect_change(&addition);
    expect_hears(&added, "the added listener hears the next event");
}

static void removes_another(void) {
    static subscription removed;
    static change removal = {.make = unsubscribe, .target = &removed};
    source_require(CONFORM_LOG);
    removed = subscribed(CONFORM_LOG, NULL);
    expect_change(&removal);
    flush_events(&removal.changer);
    expect_silent(&removed);
}

CASE("REG-3.3", FORCED, "A listener may register another, or remove one") {
    variant("a registration");
    registers_another();
    variant("a removal");
    removes_another();
}

/* An error is as good an answer as doing nothing. */
static void remove_again(void *it) {
    (void)TRY(unlisten, ((subscription *)it)->listener);
}

static void drop_listener(void *it) {
    adapter->drop(((subscription *)it)->listener);
}

static void stale_removal_is_harmless(conform_source source, void (*remove_stale)(void *it)) {
    source_require(source);
    subscription stale = subscribed(source, NULL);
    unsubscribe(&stale);
    settle();
    /* A driver or an allocator is likely to give one of these the stale handle. */
    subscription fresh[4];
    for (int i = 0; i < 4; i++)
        fresh[i] = subscribed(source, NULL);
    remove_stale(&stale);
    settle();
    source_fire(source);
    for (int i = 0; i < 4; i++) {
        EXPECT(fresh[i].events->releases == 0, "a newer listener keeps its data",
               "it was released");
        AWAIT(&fresh[i].events->runs, 1, "a newer listener still hears an event");
    }
}

CASE("REG-4.1", FORCED, "Removing or dropping a removed log listener spares newer ones") {
    variant("a second removal");
    stale_removal_is_harmless(CONFORM_LOG, remove_again);
    variant("a drop");
    stale_removal_is_harmless(CONFORM_LOG, drop_listener);
}

CASE("REG-4.2", MODEL_ONLY, "Removing a notification listener again spares newer ones") {
    stale_removal_is_harmless(CONFORM_NOTIFICATIONS, remove_again);
}

static void replace_first_by_second(void *pair) {
    remove_again(pair);
    subscribe((subscription *)pair + 1);
}

CASE("REG-4.3", FORCED, "A removal that another overtakes spares newer listeners") {
    source_require(CONFORM_LOG);
    observer_start();
    subscription pair[] = {subscribed(CONFORM_LOG, NULL), {.events = probe_new(NULL, NULL)}};
    interleave(remove_again, pair, UNREGISTER_CALLS, PARK_ON_ENTRY, replace_first_by_second, pair);
    expect_hears(&pair[1], "the newer listener still hears an event");
}

static void early_event_is_safe(conform_source source) {
    source_require(source);
    observer_start();
    subscription it = {.source = source, .events = probe_new(NULL, NULL)};
    interleave(subscribe, &it, REGISTER_CALLS, PARK_ON_RETURN, fire, &it);
    PREMISE(observer_count(REGISTER_CALLS) > 0, "listeners that register with the driver");
    expect_hears(&it, "the listener hears later events");
    expect_kept(it.events, "its listener is registered");
}

CASE("REG-5.1", FORCED, "A log event before registration returns is safe") {
    early_event_is_safe(CONFORM_LOG);
}

CASE("REG-5.2", MODEL_ONLY, "A notification before registration returns is safe") {
    early_event_is_safe(CONFORM_NOTIFICATIONS);
}

static void log_on_return(const observed_call *call, void *fired) {
    if (call->returning && !atomic_exchange((atomic_int *)fired, 1))
        source_fire(CONFORM_LOG);
}

CASE("REG-5.3", FORCED, "A log event on the registering thread, inside its call, is safe") {
    static atomic_int fired;
    source_require(CONFORM_LOG);
    observer_start();
    observer_watch(REGISTER_CALLS, log_on_return, &fired);
    subscription it = {.events = probe_new(NULL, NULL)};
    task_join(task_start(subscribe, &it), "registration returns");
    PREMISE(fired, "listeners that register with the driver");
    expect_hears(&it, "the listener hears later events");
}
