/* REG-2 to REG-4: removing listeners, from outside and from inside one. */
#include "case.h"
#include "subscription.h"

static void removal_is_final(conform_source source) {
    source_require(source);
    subscription witness = subscribed(source, nullptr);
    subscription it = subscribed(source, nullptr);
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
    task *firing = task_start(subscription_fire, &it);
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
    subscription older = subscribed(CONFORM_LOG, nullptr);
    subscription obstacle = subscribed(CONFORM_LOG, probe_gated(&open));
    subscription newer = subscribed(CONFORM_LOG, nullptr);
    task *firing = task_start(subscription_fire, &obstacle);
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

static int change_once(probe *self, const char *) {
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
    task *firing = task_start(subscription_fire, &it->changer);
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
    subscription witness = subscribed(source, nullptr);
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
    added.events = probe_new(nullptr, nullptr);
    expect_change(&addition);
    expect_hears(&added, "the added listener hears the next event");
}

static void removes_another(void) {
    static subscription removed;
    static change removal = {.make = unsubscribe, .target = &removed};
    source_require(CONFORM_LOG);
    removed = subscribed(CONFORM_LOG, nullptr);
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

static void drop_listener(void *it) {
    adapter->drop(((subscription *)it)->listener);
}

static void stale_removal_is_harmless(conform_source source, void (*remove_stale)(void *it)) {
    source_require(source);
    subscription stale = subscribed(source, nullptr);
    unsubscribe(&stale);
    settle();
    /* A driver or an allocator is likely to give one of these the stale handle. */
    subscription fresh[4];
    for (int i = 0; i < 4; i++)
        fresh[i] = subscribed(source, nullptr);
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
    stale_removal_is_harmless(CONFORM_LOG, unsubscribe_again);
    variant("a drop");
    stale_removal_is_harmless(CONFORM_LOG, drop_listener);
}

CASE("REG-4.2", MODEL_ONLY, "Removing a notification listener again spares newer ones") {
    stale_removal_is_harmless(CONFORM_NOTIFICATIONS, unsubscribe_again);
}

static void replace_first_by_second(void *pair) {
    unsubscribe_again(pair);
    subscribe((subscription *)pair + 1);
}

CASE("REG-4.3", FORCED, "A removal that another overtakes spares newer listeners") {
    source_require(CONFORM_LOG);
    observer_start();
    subscription pair[] = {subscribed(CONFORM_LOG, nullptr),
                           {.events = probe_new(nullptr, nullptr)}};
    interleave(unsubscribe_again, pair, UNREGISTER_CALLS, PARK_ON_ENTRY, replace_first_by_second,
               pair);
    expect_hears(&pair[1], "the newer listener still hears an event");
}
