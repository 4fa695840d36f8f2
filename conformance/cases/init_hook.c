/* INIT-6: replacing the process-wide error hook. */
#include "callbacks.h"
#include "case.h"

static void fire_hook(conform_object *stream) {
    call_back(stream, probe_failing());
}

static void require_hook_fired(const probe *hook) {
    PREMISE(reaches(&hook->started, 1, PATIENCE), "a failure that reaches the hook (CALL-6)");
}

static void install_hook(void *hook) {
    DO(set_error_hook, &((probe *)hook)->payload);
}

static void expect_intact(const probe *hook) {
    EXPECT(!hook->late_runs, "a hook's data lives throughout each call",
           "it was released before a call had ended");
    EXPECT(hook->releases <= 1, "a replaced hook is released once", "%d releases", hook->releases);
}

CASE("INIT-6.1", FORCED, "A hook is replaced while it runs") {
    static atomic_int may_return;
    probe *old = probe_gated(&may_return), *new = probe_new(nullptr, nullptr);
    conform_object *stream = new_stream();
    install_hook(old);
    fire_hook(stream);
    require_hook_fired(old);
    task *replacing = task_start(install_hook, new);
    /* The replacement may wait for the run, and a drain would, so this only looks. */
    reaches(&old->releases, 1, GLANCE);
    may_return = 1;
    task_join(replacing, "replacing a hook returns");
    fire_hook(stream);
    AWAIT(&new->runs, 1, "a later failure reaches the new hook");
    EXPECT(old->runs == 1, "the old hook runs once", "%d runs", old->runs);
    expect_intact(old);
}

constexpr int REPLACEMENTS = 200;

static probe *hooks[2][REPLACEMENTS];

static int count_failure(probe *self, const char *) {
    ++*(atomic_int *)self->data;
    return 0;
}

static void replace_or_fire(int index, void *stream) {
    for (int i = 0; i < REPLACEMENTS; i++) {
        race_align();
        if (index < 2)
            install_hook(hooks[index][i]);
        else
            fire_hook(stream);
    }
}

CASE("INIT-6.2", STRESS, "Two threads replace a hook while it fires") {
    static atomic_int reported;
    for (int i = 0; i < 2 * REPLACEMENTS; i++)
        hooks[i % 2][i / 2] = probe_new(count_failure, &reported);
    probe *control = reports_catch();
    fire_hook(new_stream());
    require_hook_fired(control);
    install_hook(probe_new(count_failure, &reported));
    race(3, replace_or_fire, new_stream());
    AWAIT(&reported, REPLACEMENTS, "each failure reaches the old hook or the new");
    settle();
    EXPECT(reported == REPLACEMENTS, "each failure reaches one hook", "%d reports of %d failures",
           reported, REPLACEMENTS);
    for (int i = 0; i < 2 * REPLACEMENTS; i++)
        expect_intact(hooks[i % 2][i / 2]);
}
