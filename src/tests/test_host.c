/* Hosts that are incomplete or refuse to be entered, and waits inside callbacks. */
#include "operations.h"

static atomic_bool refusing;
static atomic_int refusals, runs;

static void *unlock(void) {
    return nullptr;
}

static void ignore(void *) {}

static bool enter(void **token) {
    *token = nullptr;
    bool refused = refusing;
    refusals += refused;
    return !refused;
}

static bool never(void) {
    return false;
}

static const cupact_host plain = {unlock, ignore, enter, ignore, nullptr, nullptr};
static const cupact_host scheduling = {unlock, ignore, enter, ignore, never, never};

TEST(a_host_must_be_whole) {
    static const cupact_host partial[] = {
        {.relock = ignore, .enter = enter, .leave = ignore},
        {.unlock = unlock, .enter = enter, .leave = ignore},
        {.unlock = unlock, .relock = ignore, .leave = ignore},
        {.unlock = unlock, .relock = ignore, .enter = enter},
        {unlock, ignore, enter, ignore, never, nullptr},
    };
    for (size_t i = 0; i < COUNT(partial); i++)
        REFUSED(cupact_set_host(&partial[i]), INVALID, "needs");
    REFUSED(cupact_finalize_on_main_thread(true), UNSUPPORTED, "cannot schedule");
    OK(cupact_set_host(&plain));
    REFUSED(cupact_finalize_on_main_thread(true), UNSUPPORTED, "cannot schedule");
}

static void release_an_owner(void) {
    cupact_stream *stream = nullptr;
    OK(cupact_stream_adopt(nullptr, 0, counted(&releases), &stream));
    cupact_release(stream);
}

TEST(a_finalizer_waits_until_the_host_lets_it_in) {
    OK(cupact_set_host(&plain));
    refusing = true;
    release_an_owner();
    EVENTUALLY(refusals > 1);
    CHECK(releases == 0);
    refusing = false;
    EVENTUALLY(releases == 1);
}

static int count_run(void *) {
    runs++;
    return 0;
}

static int count_completion(void *unused, cupact_status status) {
    OK(status);
    return count_run(unused);
}

static int count_notice(void *unused, const cupact_notice *) {
    return count_run(unused);
}

TEST(no_callback_runs_in_a_host_that_refuses) {
    const model_controls *model = need_model();
    OK(cupact_set_host(&plain));
    OK(cupact_listen_to_device(0, count_notice, (cupact_owner){}, &listener));
    refusing = true;
    OK(cupact_host_function(nullptr, count_run, (cupact_owner){}));
    OK(cupact_on_completion(nullptr, count_completion, (cupact_owner){}, nullptr));
    model->notify(0, 1);
    EVENTUALLY(refusals == 3);
    CHECK(runs == 0);
}

TEST(without_its_scheduler_the_cleanup_thread_finalizes_again) {
    const cupact_host *replacements[] = {&plain, nullptr};
    for (int i = 0; i < 2; i++) {
        OK(cupact_set_host(&scheduling));
        OK(cupact_finalize_on_main_thread(true));
        release_an_owner();
        cupact_run_finalizers(); /* This is not the main thread. */
        CHECK(releases == i);
        OK(cupact_set_host(replacements[i]));
        OK(cupact_drain());
        CHECK(releases == i + 1);
    }
}

static int try_to_drain(void *status, cupact_status) {
    *(cupact_status *)status = cupact_drain();
    return 0;
}

static cupact_status drain_in_callback(void) {
    cupact_status status = CUPACT_ERROR_INVALID;
    cupact_completion *done = nullptr;
    OK(cupact_on_completion(nullptr, try_to_drain, (cupact_owner){.data = &status}, &done));
    OK(cupact_completion_wait(done, 1e18));
    return status;
}

TEST(a_callback_may_drain_unless_finalizers_need_the_main_thread) {
    OK(cupact_set_host(&scheduling));
    OK(drain_in_callback());
    OK(cupact_finalize_on_main_thread(true));
    CHECK(drain_in_callback() == CUPACT_ERROR_DEADLOCK);
}

typedef struct visits {
    int count;
    cupact_node node;
    void *object;
    cupact_owner owner;
} visits;

static void note_visit(void *data, cupact_node node, void *object, cupact_owner owner) {
    visits *seen = data;
    *seen = (visits){seen->count + 1, node, object, owner};
}

static visits traverse(void *object, const cupact_node *node) {
    visits seen = {};
    OK(cupact_traverse(object, node, 1, note_visit, &seen));
    return seen;
}

TEST(a_collector_finds_what_a_graph_keeps_and_who_else_uses_it) {
    cupact_graph *graph = nullptr, *clone = nullptr;
    cupact_node first = 0, second = 0;
    cupact_work work = {
        .kind = CUPACT_WORK_HOST, .function = count_run, .owner = counted(&releases)};
    OK(cupact_graph_create(0, &graph));
    OK(cupact_graph_add(graph, &work, nullptr, 0, &first));
    work.owner = (cupact_owner){};
    OK(cupact_graph_add(graph, &work, nullptr, 0, &second));
    CHECK(traverse(graph, nullptr).count == 2 && traverse(graph, nullptr).node == second);
    void *shared = traverse(graph, &first).object;
    CHECK(traverse(shared, nullptr).owner.data == &releases && cupact_use_count(shared) == 1);
    OK(cupact_graph_clone(graph, &clone));
    CHECK(traverse(clone, &first).object == shared && cupact_use_count(shared) == 2);

    cupact_set_mirror(shared, &work);
    OK(cupact_graph_remove(graph, first));
    REFUSED(cupact_traverse(graph, &first, 1, note_visit, nullptr), NOT_FOUND, "was removed");
    OK(cupact_close(clone));
    REFUSED(cupact_traverse(clone, nullptr, 0, note_visit, nullptr), CLOSED, "closed");
    REFUSED(cupact_traverse(nullptr, nullptr, 0, note_visit, nullptr), INVALID, "NULL");
    REFUSED(cupact_traverse(graph, nullptr, 0, nullptr, nullptr), INVALID, "NULL");
    OK(cupact_drain());
    CHECK(cupact_mirror(shared) == &work && cupact_use_count(shared) == 1 && releases == 0);
    cupact_set_mirror(shared, nullptr);
    EVENTUALLY(releases == 1);
}
