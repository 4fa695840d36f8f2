/* REG-1 and REG-5: registering log listeners and device notifications. */
#include "case.h"
#include "subscription.h"

constexpr int THREADS = 8;
constexpr int ROUNDS = 150;
constexpr int KEPT = 2;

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
        mine[i] = subscribed(everyone->sources[index % 2], nullptr);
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
    subscription first = {.events = probe_new(nullptr, nullptr)};
    subscription second = {.events = probe_new(nullptr, nullptr)};
    interleave(subscribe, &first, REGISTER_CALLS, PARK_ON_RETURN, subscribe, &second);
    expect_hears(&first, "the interrupted listener hears an event");
    expect_hears(&second, "the other listener hears an event");
}

static void register_inside_removal(void) {
    subscription leaving = subscribed(CONFORM_LOG, nullptr);
    subscription coming = {.events = probe_new(nullptr, nullptr)};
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

static void early_event_is_safe(conform_source source) {
    source_require(source);
    observer_start();
    subscription it = {.source = source, .events = probe_new(nullptr, nullptr)};
    interleave(subscribe, &it, REGISTER_CALLS, PARK_ON_RETURN, subscription_fire, &it);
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
    subscription it = {.events = probe_new(nullptr, nullptr)};
    task_join(task_start(subscribe, &it), "registration returns");
    PREMISE(fired, "listeners that register with the driver");
    expect_hears(&it, "the listener hears later events");
}
