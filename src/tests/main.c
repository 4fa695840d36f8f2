/* Runs the tests whose names contain the argument, or all. */
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "test.h"

constexpr int SKIPPED = 77;

static struct {
    const char *name;
    void (*body)(void);
} tests[64];
static size_t test_count;
const char *test_subject = "";

void test_register(const char *name, void (*body)(void)) {
    CHECK(test_count < COUNT(tests));
    tests[test_count].name = name;
    tests[test_count++].body = body;
}

void test_fail(const char *file, int line, const char *what) {
    fprintf(stderr, "%s:%d: failed: %s\n  subject: %.300s\n  last error: %s\n", file, line, what,
            test_subject, cupact_error_message());
    _exit(1);
}

bool nap(void) {
    usleep(1000);
    return true;
}

static const model_controls *find_model(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    return driver ? dlsym(driver, "cupact_model") : nullptr;
}

const model_controls *need_model(void) {
    const model_controls *model = find_model();
    if (!model)
        _exit(SKIPPED);
    return model;
}

static thread_local unsigned short seed[3];

void random_seed(unsigned short number) {
    seed[2] = number;
}

uint64_t random_below(uint64_t bound) {
    return ((uint64_t)jrand48(seed) << 32 ^ (uint32_t)jrand48(seed)) % bound;
}

/* Most tests free nothing, so leaks are found by counting: see heap_blocks(). */
const char *__asan_default_options(void) {
    return "detect_leaks=0";
}

/* Its pause of a second at each exit would add up over thousands of processes. */
const char *__tsan_default_options(void) {
    return "atexit_sleep_ms=0 halt_on_error=1";
}

static int run_in_child(void (*body)(void)) {
    fflush(stdout);
    if (fork() == 0) {
        alarm(TIME_LIMIT_SECONDS);
        body();
        const model_controls *model = find_model();
        test_subject = model ? model->misuse() : nullptr;
        CHECK(!test_subject);
        exit(0);
    }
    int status = 0;
    wait(&status);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int main(int count, char **arguments) {
    int passed = 0, failed = 0, skipped = 0;
    for (size_t i = 0; i < test_count; i++) {
        if (count > 1 && !strstr(tests[i].name, arguments[1]))
            continue;
        int status = run_in_child(tests[i].body);
        ++*(status == 0 ? &passed : status == SKIPPED ? &skipped : &failed);
        if (status != 0 && status != SKIPPED)
            printf("FAILED %s, with status %d\n", tests[i].name, status);
    }
    printf("%d passed, %d failed, %d skipped\n", passed, failed, skipped);
    return failed || passed + skipped == 0;
}
