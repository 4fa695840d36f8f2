/* Runs work: a graph of operations, served by kernel threads and one host-function thread. */
#pragma once

#include <mutex>

#include "objects.h"

/* Guards every object. It is never held while a kernel or the caller's code runs. Since each step
 * of stream order passes through it, ThreadSanitizer sees that order. */
inline std::mutex driver_lock;

struct Unlocked {
    Unlocked() {
        driver_lock.unlock();
    }
    Unlocked(const Unlocked &) = delete;
    ~Unlocked() {
        driver_lock.lock();
    }
};

struct Op {
    Context *context = nullptr;
    Ref<const Work> work; /* Empty for a mark in the order. */
    Ref<Stream> stream;   /* If it was put on one. */
    int blockers = 1;     /* One is its maker's, until release(). */
    bool is_event = false;
    bool triggered = false, done = false, awaited = false;
    std::vector<Ref<Op>> followers, dependents;
    std::vector<Ref<Op>> primaries; /* It may start once they trigger, but ends after them. */
    std::function<void()> on_done;  /* Runs under the lock. */
};

Ref<Op> make_op(Context &context, Ref<const Work> work = nullptr);
void order(const Ref<Op> &first, const Ref<Op> &second, bool programmatic = false);
/* Lets an operation run once all that it was ordered after has. */
void release(const Ref<Op> &op);
/* Puts an operation at the end of a stream, and releases it. */
Ref<Op> submit(const Ref<Stream> &stream, const Ref<Op> &op);

/* An operation that ends once all work now in the context has. */
Ref<Op> idle_mark(Context &context);

/* These give up the lock while they wait. */
void wait_for(Ref<Op> op);
/* Launches wait too meanwhile. */
void stall_until_idle(Context &context);
void wait_for_room(const Stream &stream);

/* User objects whose last reference has just gone. */
void destructor_is_due(std::function<void()> destructor);
std::vector<std::function<void()>> take_due_destructors();

/* For a running kernel, which does not hold the lock. */
Op &running_op();
void kernel_will_wait();
void trigger_dependents();
void await_primary();
