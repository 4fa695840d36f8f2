/* The way into the driver: initialization, symbol lookup, and calls that may not overlap. */
#include "call.h"

#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <pthread.h>

#include "allocation.h"
#include "context.h"
#include "engine.h"
#include "interposer.h"
#include "listeners.h"
#include "unmodelled.h"

/* The interposer stands in front of the model, but is linked after it. */
#pragma weak cupact_interposer

namespace {
const Symbol *symbols;
int driver_version = 13000;
bool initialized, forked;
std::atomic<void (*)(const char *, bool)> observer;
auto &claimed = immortal<std::multiset<Id>>();

[[gnu::constructor]] void watch_forks() {
    pthread_atfork([] { driver_lock.lock(); }, [] { driver_lock.unlock(); },
                   [] {
                       forked = initialized;
                       driver_lock.unlock();
                   });
}

/* The graphs and executables that a call uses, which no other call may use meanwhile. It begins in
 * the interposer's first listener, so that a call parked on entry counts. */
using Claim = std::vector<Id>;

void claim_handle(Claim &claim, std::string_view call, Id handle) {
    std::lock_guard guard(driver_lock);
    auto found = all_objects().find(handle);
    if (found == all_objects().end())
        return;
    const auto *node = dynamic_cast<Node *>(found->second);
    std::set<Id> used = {node && node->graph && node->graph->id ? node->graph->id : found->first};
    if (call.contains("Destroy"))
        found->second->add_sources(used);
    for (Id id : used) {
        if (claimed.contains(id))
            note_misuse(std::string(call) +
                        " overlapped another call on one graph, or on a copy and its source");
        claimed.insert(claim.emplace_back(id));
    }
}

void *begin_claim(const driver_call *call) {
    std::string_view roles = call->form->roles;
    if (roles.starts_with('n'))
        roles = "g"; /* The node stands for its graph. */
    Claim *claim = nullptr;
    for (size_t i = 0; i < roles.size(); i++)
        if (roles[i] == 'g' || roles[i] == 'x')
            claim_handle(*(claim = claim ? claim : new Claim), call->form->name,
                         call->arguments[i]);
    return claim;
}

void end_claim(const driver_call *, void *note) {
    if (std::unique_ptr<Claim> claim{static_cast<Claim *>(note)}) {
        std::lock_guard guard(driver_lock);
        for (Id id : *claim)
            claimed.erase(claimed.find(id));
    }
}

void observe(const driver_call *call, bool returning) {
    if (auto hook = observer.load())
        hook(call->form->name, returning);
}

[[gnu::constructor]] void listen_to_calls() {
    static const call_listener listener = {
        .before =
            [](const driver_call *call) {
                void *claim = begin_claim(call);
                observe(call, false);
                return claim;
            },
        .after =
            [](const driver_call *call, void *claim) {
                end_claim(call, claim);
                observe(call, true);
            },
    };
    if (&cupact_interposer)
        cupact_interposer.listen(&listener);
}

CUresult refusal(const Symbol &symbol) {
    if (symbol.needs == Needs::NOTHING)
        return CUDA_SUCCESS;
    if (!initialized || forked)
        return CUDA_ERROR_NOT_INITIALIZED;
    return this_thread.in_callback ? CUDA_ERROR_NOT_PERMITTED : CUDA_SUCCESS;
}

template <auto function>
constexpr auto locked = [](auto... arguments) {
    std::lock_guard guard(driver_lock);
    return function(arguments...);
};

void start_injected_tool() {
    Unlocked unlocked;
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *tool = path ? dlopen(path, RTLD_NOW) : nullptr;
    if (void *start = tool ? dlsym(tool, "InitializeInjection") : nullptr)
        reinterpret_cast<int (*)()>(start)();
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
    .fail = [](auto... order) { cupact_interposer.fail(order...); },
    .fail_here = [](auto... order) { cupact_interposer.fail_here(order...); },
    .failures = [] { return cupact_interposer.failures(); },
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

CUresult run_call(const Symbol &symbol, const std::function<void()> &body) {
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
    if (!std::exchange(initialized, true))
        start_injected_tool();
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
    *address = best ? best->address : unmodelled_call(name, version);
    known = known || unmodelled_call(name, driver_version);
    if (status)
        *status = *address ? CU_GET_PROC_ADDRESS_SUCCESS
                  : known  ? CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT
                           : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
}

#pragma push_macro("cuGetProcAddress")
#undef cuGetProcAddress
EARLY_API(cuGetProcAddress, 11030, const char *name, void **address, int version,
          cuuint64_t flags) {
    do_cuGetProcAddress_v2(name, address, version, flags, nullptr);
}
#pragma pop_macro("cuGetProcAddress")
