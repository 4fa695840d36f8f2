/* The way into the driver: initialization, symbol lookup, observation and injected failures. */
#include "call.h"

#include <cstdlib>
#include <cstring>
#include <pthread.h>

#include "allocation.h"
#include "context.h"
#include "engine.h"
#include "listeners.h"

namespace {
const Symbol *symbols;
int driver_version = 13000;
bool initialized, forked;
std::atomic<void (*)(const char *, bool)> observer;

struct Injection {
    std::string name;
    int skip, times, failures;
    CUresult result;
    const void *only_thread;
};
auto &injection = immortal<Injection>();
auto &claimed = immortal<std::multiset<Id>>();

[[gnu::constructor]] void watch_forks() {
    pthread_atfork([] { driver_lock.lock(); }, [] { driver_lock.unlock(); },
                   [] {
                       forked = initialized;
                       driver_lock.unlock();
                   });
}

/* It begins before the observer sees the call, so that a call parked on entry counts. */
class Claim {
    std::vector<Id> held;

  public:
    Claim(const Symbol &symbol, Claims wanted) {
        for (size_t i = 0; i < wanted.count; i++) {
            std::lock_guard guard(driver_lock);
            auto found = all_objects().find(reinterpret_cast<Id>(wanted.handles[i]));
            if (found == all_objects().end())
                continue;
            const auto *node = dynamic_cast<Node *>(found->second);
            std::set<Id> used = {node && node->graph && node->graph->id ? node->graph->id
                                                                        : found->first};
            if (std::string_view(symbol.name).find("Destroy") != std::string_view::npos)
                found->second->add_sources(used);
            for (Id id : used) {
                if (claimed.contains(id))
                    note_misuse(
                        std::string(symbol.name) +
                        " overlapped another call on one graph, or on a copy and its source");
                claimed.insert(held.emplace_back(id));
            }
        }
    }
    void end() {
        for (; !held.empty(); held.pop_back()) {
            std::lock_guard guard(driver_lock);
            claimed.erase(claimed.find(held.back()));
        }
    }
};

bool injected(const Symbol &symbol) {
    if (!injection.times || !(injection.name.empty() || injection.name == symbol.name))
        return false;
    if (injection.only_thread && injection.only_thread != &this_thread)
        return false;
    if (injection.skip > 0) {
        injection.skip--;
        return false;
    }
    injection.times -= injection.times > 0;
    injection.failures++;
    return true;
}

CUresult refusal(const Symbol &symbol) {
    if (injected(symbol))
        return injection.result;
    if (symbol.needs == Needs::NOTHING)
        return CUDA_SUCCESS;
    if (!initialized || forked)
        return CUDA_ERROR_NOT_INITIALIZED;
    return this_thread.in_callback ? CUDA_ERROR_NOT_PERMITTED : CUDA_SUCCESS;
}

CUresult execute(const Symbol &symbol, const std::function<void()> &body) {
    std::lock_guard guard(driver_lock);
    CUresult result = refusal(symbol);
    if (result != CUDA_SUCCESS)
        return result;
    this_thread.call = symbol.name;
    this_thread.answer = CUDA_SUCCESS;
    std::string reason;
    try {
        body();
        result = this_thread.answer;
    } catch (const Failure &failure) {
        result = failure.result;
        reason = std::string(symbol.name) + ": " + failure.reason;
    } catch (const std::bad_alloc &) {
        result = CUDA_ERROR_OUT_OF_MEMORY;
    }
    for (const auto &destructor : take_due_destructors())
        call_back(destructor);
    if (!reason.empty())
        log_error(reason);
    return result;
}

void observe(const Symbol &symbol, bool returning) {
    if (auto hook = observer.load())
        hook(symbol.name, returning);
}

template <auto function>
constexpr auto locked = [](auto... arguments) {
    std::lock_guard guard(driver_lock);
    return function(arguments...);
};

void order_failures(const char *name, int skip, int times, CUresult result) {
    injection = {name ? name : "", skip, times, 0, result};
}

void order_failures_here(int skip, int times, CUresult result) {
    injection = {"", skip, times, 0, result, &this_thread};
}

int count_failures() {
    return injection.failures;
}

void set_version(int version) {
    driver_version = version;
}

size_t count_live(model_resource kind) {
    size_t count = kind == MODEL_ALLOCATIONS ? live_allocations() : 0;
    for (const auto &[id, object] : all_objects())
        count += object->kind == kind;
    return count;
}
} // namespace

const model_controls cupact_model = {
    .fail = locked<order_failures>,
    .fail_here = locked<order_failures_here>,
    .failures = locked<count_failures>,
    .set_version = locked<set_version>,
    .set_memory = locked<set_device_memory>,
    .notify = notify_over_budget,
    .observe = [](void (*hook)(const char *, bool)) { observer = hook; },
    .live = locked<count_live>,
    .misuse = locked<first_misuse>,
    .set_attribute = locked<set_device_attribute>,
};

Symbol::Symbol(const char *exported, int version, Needs needs, void *address)
    : version(version), needs(needs), address(address), next(symbols) {
    std::string_view(exported).copy(name, strcspn(exported, "_"));
    symbols = this;
}

CUresult run_call(const Symbol &symbol, Claims claims, const std::function<void()> &body) {
    Claim claim(symbol, claims);
    observe(symbol, false);
    CUresult result = execute(symbol, body);
    claim.end();
    observe(symbol, true);
    return result;
}

Id thread_serial() {
    if (!this_thread.serial)
        this_thread.serial = next_id();
    return this_thread.serial;
}

void call_back(const std::function<void()> &callback) {
    Unlocked unlocked;
    bool was = std::exchange(this_thread.in_callback, true);
    callback();
    this_thread.in_callback = was;
}

EARLY_API(cuInit, 2000, unsigned flags) {
    require(!flags, "the flags must be 0");
    if (forked)
        fail(CUDA_ERROR_NOT_INITIALIZED, "the process was forked after initialization");
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (!initialized && visible && (!*visible || *visible == '-'))
        fail(CUDA_ERROR_NO_DEVICE, "CUDA_VISIBLE_DEVICES hides every device");
    initialized = true;
}

int posed_version() {
    return driver_version;
}

EARLY_API(cuDriverGetVersion, 2020, int *version) {
    needed(version) = driver_version;
}

EARLY_API(cuGetProcAddress, 12000, const char *name, void **address, int version, cuuint64_t,
          CUdriverProcAddressQueryResult *status) {
    require(name && address, "a pointer is NULL");
    require(version <= driver_version, "the version is newer than the driver");
    const Symbol *best = nullptr;
    bool known = false;
    for (const Symbol *symbol = symbols; symbol; symbol = symbol->next) {
        if (symbol->version > driver_version || strcmp(symbol->name, name) != 0)
            continue;
        known = true;
        if (symbol->version <= version && (!best || symbol->version > best->version))
            best = symbol;
    }
    *address = best ? best->address : nullptr;
    if (status)
        *status = best    ? CU_GET_PROC_ADDRESS_SUCCESS
                  : known ? CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT
                          : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
}

#pragma push_macro("cuGetProcAddress")
#undef cuGetProcAddress
EARLY_API(cuGetProcAddress, 11030, const char *name, void **address, int version,
          cuuint64_t flags) {
    do_cuGetProcAddress_v2(name, address, version, flags, nullptr);
}
#pragma pop_macro("cuGetProcAddress")
