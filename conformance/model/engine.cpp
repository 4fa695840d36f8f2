#include "engine.h"

#include <condition_variable>
#include <deque>
#include <thread>

#include "bodies.h"
#include "call.h"

namespace {
constexpr int QUEUE_LIMIT = 1020;

template <class Condition> void wait_until(std::condition_variable &signal, Condition holds) {
    std::unique_lock guard(driver_lock, std::adopt_lock);
    signal.wait(guard, holds);
    guard.release();
}

/* Jobs run one at a time, except that a job which waits makes way for the next. */
class Crew {
    const char *name;
    std::deque<std::function<void()>> jobs;
    std::condition_variable wake;
    int threads = 0, waiting = 0;
    bool running = false;
    static inline thread_local bool made_way = false;

    void rouse() {
        if (jobs.empty() || running)
            return;
        if (threads == waiting) {
            std::thread([this] { serve(); }).detach();
            threads++;
        }
        wake.notify_one();
    }

    [[noreturn]] void serve() {
        pthread_setname_np(pthread_self(), name);
        driver_lock.lock();
        for (;;) {
            wait_until(wake, [this] { return !jobs.empty() && !running; });
            auto job = std::move(jobs.front());
            jobs.pop_front();
            running = true;
            job();
            if (std::exchange(made_way, false))
                waiting--;
            else
                running = false;
        }
    }

  public:
    explicit Crew(const char *name) : name(name) {}

    void post(std::function<void()> job) {
        jobs.push_back(std::move(job));
        rouse();
    }

    void make_way() {
        if (std::exchange(made_way, true))
            return;
        running = false;
        waiting++;
        rouse();
    }
};

Crew &device_crew = *new Crew("model-device");
Crew &host_crew = *new Crew("model-host");
auto &progress = immortal<std::condition_variable>();
auto &due = immortal<std::vector<std::function<void()>>>();
thread_local Op *op_in_hand;

void unblock(std::vector<Ref<Op>> ops);

bool has_effect(const Op &op) {
    return op.work && (op.work->action || op.work->type == CU_GRAPH_NODE_TYPE_KERNEL);
}

/* Adds the operations that it held back to `unblocked`. */
void finish(Op &op, std::vector<Ref<Op>> &unblocked) {
    op.done = op.triggered = true;
    if (op.on_done)
        op.on_done();
    if (op.awaited)
        progress.notify_all();
    if (Ref<Stream> stream = std::move(op.stream)) {
        if (op.work && stream->queued-- == QUEUE_LIMIT)
            progress.notify_all();
        if (stream->last.get() == &op) {
            op.context->busy.erase(stream.get());
            stream->last = nullptr;
        }
    }
    op.work = nullptr;
    op.primaries.clear();
    for (auto *held : {&op.followers, &op.dependents})
        for (Ref<Op> &next : std::exchange(*held, {}))
            unblocked.push_back(std::move(next));
}

void run_kernel(Op &op) {
    const Launch &launch = op.work->launch;
    CUresult result = CUDA_ERROR_LAUNCH_FAILED;
    if (launch.library->self) {
        Unlocked unlocked;
        op_in_hand = &op;
        result = run_body(launch);
        await_primary();
    } else {
        note_misuse("the kernel " + launch.function->kernel->name + " ran after it was unloaded");
    }
    if (!op.context->fault)
        op.context->fault = result;
}

void run(Op &op) {
    const Work &work = *op.work;
    CUresult fault = op.context->fault;
    if (work.action)
        call_back([&] { work.action(fault); });
    else if (!fault)
        run_kernel(op);
    std::vector<Ref<Op>> unblocked;
    finish(op, unblocked);
    unblock(std::move(unblocked));
    for (auto &destructor : take_due_destructors())
        host_crew.post([destructor] { call_back(destructor); });
}

void unblock(std::vector<Ref<Op>> ops) {
    for (size_t i = 0; i < ops.size(); i++) {
        Ref<Op> op = std::move(ops[i]);
        if (--op->blockers)
            continue;
        if (!has_effect(*op))
            finish(*op, ops);
        else if (op->work->type == CU_GRAPH_NODE_TYPE_HOST)
            host_crew.post([op] { run(*op); });
        else
            device_crew.post([op] { run(*op); });
    }
}

bool is_kernel(const Op &op) {
    return op.work && op.work->type == CU_GRAPH_NODE_TYPE_KERNEL;
}
} // namespace

Ref<Op> make_op(Context &context, Ref<const Work> work) {
    auto op = std::make_shared<Op>();
    op->context = &context;
    op->work = std::move(work);
    return op;
}

void order(const Ref<Op> &first, const Ref<Op> &second, bool programmatic) {
    if (!first || first->done)
        return;
    programmatic = programmatic && is_kernel(*first);
    if (programmatic)
        second->primaries.push_back(first);
    if (programmatic && first->triggered)
        return;
    (programmatic ? first->dependents : first->followers).push_back(second);
    second->blockers++;
}

void release(const Ref<Op> &op) {
    unblock({op});
}

Ref<Op> submit(const Ref<Stream> &stream, const Ref<Op> &op) {
    Context &context = *stream->context;
    bool dependent = op->work && op->work->launch.dependent;
    order(dependent ? stream->primary.lock() : stream->last, op, dependent);
    order(context.barrier, op);
    if (!op->is_event)
        stream->primary = op;
    if (stream == context.legacy) {
        for (Stream *other : context.busy)
            if (other->blocking && other != stream.get())
                order(other->last, op);
    } else if (stream->blocking && context.legacy) {
        order(context.legacy->last, op);
    }
    op->stream = stream;
    stream->last = op;
    stream->queued += op->work != nullptr;
    context.busy.insert(stream.get());
    release(op);
    return op;
}

void wait_for(Ref<Op> op) {
    if (!op)
        return;
    op->awaited = true;
    wait_until(progress, [&] { return op->done; });
}

Ref<Op> idle_mark(Context &context) {
    Ref<Op> idle = make_op(context);
    for (Stream *stream : context.busy)
        order(stream->last, idle);
    release(idle);
    return idle;
}

void stall_until_idle(Context &context) {
    context.stalls++;
    wait_for(idle_mark(context));
    context.stalls--;
    progress.notify_all();
}

void wait_for_room(const Stream &stream) {
    wait_until(progress, [&] { return !stream.context->stalls && stream.queued < QUEUE_LIMIT; });
}

void destructor_is_due(std::function<void()> destructor) {
    due.push_back(std::move(destructor));
}

std::vector<std::function<void()>> take_due_destructors() {
    return std::exchange(due, {});
}

Op &running_op() {
    return *op_in_hand;
}

void kernel_will_wait() {
    std::lock_guard guard(driver_lock);
    device_crew.make_way();
}

void trigger_dependents() {
    std::lock_guard guard(driver_lock);
    op_in_hand->triggered = true;
    unblock(std::exchange(op_in_hand->dependents, {}));
}

void await_primary() {
    for (const Ref<Op> &primary : op_in_hand->primaries) {
        std::lock_guard guard(driver_lock);
        if (!primary->done)
            device_crew.make_way();
        wait_for(primary);
    }
}
