/* Finds the case that the runner asked for, and starts it. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "internal.h"

const conform_adapter *adapter;
const model_controls *model;
const interposer_controls *interposer;

static const conform_case **cases;
static size_t case_count;

void case_register(const conform_case *entry) {
    const conform_case **grown = realloc(cases, (case_count + 1) * sizeof *cases);
    if (!grown)
        conform_cannot_run("out of memory");
    cases = grown;
    cases[case_count++] = entry;
}

static void list_cases(void) {
    for (size_t i = 0; i < case_count; i++) {
        char heading[64];
        snprintf(heading, sizeof heading, "%s %u", cases[i]->id, cases[i]->flags);
        record("case", heading, cases[i]->title);
    }
}

static const conform_case *find_case(const char *id) {
    for (size_t i = 0; i < case_count; i++)
        if (strcmp(cases[i]->id, id) == 0)
            return cases[i];
    conform_cannot_run("there is no case %s", id);
}

static void find_model(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    model = driver ? dlsym(driver, "cupact_model") : nullptr;
    interposer = driver ? dlsym(driver, "cupact_interposer") : nullptr;
}

static void start_adapter(const conform_adapter *implementation) {
    if (!implementation)
        conform_cannot_run("no adapter was given");
    if (implementation->version < 1 || implementation->version > CONFORM_ADAPTER_VERSION)
        conform_cannot_run("the adapter has version %u of the table, and this suite reads 1 to %d",
                           implementation->version, CONFORM_ADAPTER_VERSION);
#define REQUIRE(operation)                                                                         \
    if (!implementation->operation)                                                                \
    conform_cannot_run("the adapter lacks `" #operation "`, which is required")
    REQUIRE(start);
    REQUIRE(describe);
    REQUIRE(last_error);
    REQUIRE(drop);
    if (implementation->host_locked)
        REQUIRE(host_set_locked);
#undef REQUIRE
    adapter = implementation; /* Its `start` may fill in the rest of the table. */
    if (adapter->start() != CONFORM_OK)
        conform_cannot_run("the adapter did not start: %s", adapter->last_error());
    adapter = table_from(implementation);
    host_lock_leave();
}

static void record_skip(const char *why) {
    record("skip", "", why);
}

/* The cases about what a library owns, and about the set-up that a raw binding's caller does. */
#define BEYOND_RAW_BINDINGS                                                                        \
    "OBJ-5.* OBJ-6.* INIT-2.* LAUNCH-2.* LAUNCH-5.* LAUNCH-11.* CALL-2.* CALL-4.* CALL-7.2 "       \
    "REG-4.* "                                                                                     \
    "GRAPH-1.* GRAPH-2.* GRAPH-3.* GRAPH-4.* GRAPH-6.* GRAPH-7.* GRAPH-8.* CLEAN-* "               \
    "EXIT-2.1 EXIT-2.3 EXIT-2.5"

/* It ends without the host's shutdown, so that a flaw there shows only under EXIT. */
static void run_case(void *entry) {
    set_up_begin();
    ((const conform_case *)entry)->body();
    expect_no_misuse();
    if (!in_child())
        record("pass", "", "");
    _exit(0);
}

void conform_main(const conform_adapter *implementation) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    records_open();
    stacks_install();
    find_model();

    const char *wanted = getenv("CUPACT_CASE");
    if (!wanted)
        conform_cannot_run("CUPACT_CASE is not set: run the suite with cupact-conform");
    if (strcmp(wanted, "list") == 0) {
        list_cases();
        _exit(0);
    }
    if (strcmp(wanted, "describe") == 0) {
        start_adapter(implementation);
        describe_run();
        _exit(0);
    }

    const conform_case *entry = find_case(wanted);
    if ((entry->flags & MODEL_ONLY) && !model)
        case_skip("only the model can run it");
    start_adapter(implementation);
    observer_configure((observer_setting){
        .interposer = interposer, .host_locked = adapter->host_locked, .skip = record_skip});
    if (adapter->raw_binding && is_listed(entry->id, BEYOND_RAW_BINDINGS))
        case_not_applicable("a raw binding leaves set-up and ownership to its caller");
    task_start(run_case, (void *)entry);
    main_thread_serve();
}
