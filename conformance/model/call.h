/* How a driver call is defined, and what happens around each one. */
#pragma once

#include <tuple>

#include "objects.h"

/* It has no destructor, so that calls still work while a thread or the process exits. */
struct ThreadState {
    const char *call;
    CUresult answer;  /* Of a call that does not fail: a query may set it to NOT_READY. */
    bool in_callback; /* On the driver's behalf, where no call is permitted. */
    CUstreamCaptureMode mode;
    Id serial;
    Context *contexts[64];
    size_t depth;
};
inline thread_local ThreadState this_thread;

enum class Needs {
    INIT,
    NOTHING
};

struct Symbol {
    Symbol(const char *exported, int version, Needs needs, void *address);
    char name[48] = {}; /* Without its suffix. */
    int version;
    Needs needs;
    void *address;
    const Symbol *next;
};

/* The driver's version, as set_version() left it. */
int posed_version();

CUresult run_call(const Symbol &symbol, const std::function<void()> &body);

template <class... Arguments>
CUresult dispatch(const Symbol &symbol, void (*body)(Arguments...), Arguments... arguments) {
    auto bound = [&] { body(arguments...); };
    return run_call(symbol, std::ref(bound));
}

template <size_t index, class... All>
std::tuple_element_t<index, std::tuple<All...>> parameter_of(void (*)(All...));

#define FORMAL(body, index) decltype(parameter_of<index>(body)) a##index
#define ACTUAL(body, index) a##index
#define EACH_1(F, body) F(body, 0)
#define EACH_2(F, body) EACH_1(F, body), F(body, 1)
#define EACH_3(F, body) EACH_2(F, body), F(body, 2)
#define EACH_4(F, body) EACH_3(F, body), F(body, 3)
#define EACH_5(F, body) EACH_4(F, body), F(body, 4)
#define EACH_6(F, body) EACH_5(F, body), F(body, 5)
#define EACH_7(F, body) EACH_6(F, body), F(body, 6)
#define EACH_8(F, body) EACH_7(F, body), F(body, 7)
#define EACH_9(F, body) EACH_8(F, body), F(body, 8)
#define EACH_10(F, body) EACH_9(F, body), F(body, 9)
#define EACH_11(F, body) EACH_10(F, body), F(body, 10)
#define TWELFTH(a, b, c, d, e, f, g, h, i, j, k, chosen, ...) chosen
#define EACH(...)                                                                                  \
    TWELFTH(__VA_ARGS__, EACH_11, EACH_10, EACH_9, EACH_8, EACH_7, EACH_6, EACH_5, EACH_4, EACH_3, \
            EACH_2, EACH_1, )

#define DEFINE_CALL(needs, name, version, ...)                                                     \
    static void do_##name(__VA_ARGS__);                                                            \
    extern "C" CUresult name(__VA_ARGS__);                                                         \
    static const Symbol symbol_##name(#name, version, needs, reinterpret_cast<void *>(name));      \
    CUresult name(__VA_OPT__(EACH(__VA_ARGS__)(FORMAL, do_##name))) {                              \
        return dispatch(symbol_##name,                                                             \
                        do_##name __VA_OPT__(, EACH(__VA_ARGS__)(ACTUAL, do_##name)));             \
    }                                                                                              \
    static void do_##name(__VA_ARGS__)

/* API(cuMemFree, 3020, CUdeviceptr address) { ... } exports cuMemFree_v2, as cuda.h names it, and
 * lists it as the ABI of version 3020. The body runs under the lock, and fails by throwing. */
#define API(name, version, ...) DEFINE_CALL(Needs::INIT, name, version, __VA_ARGS__)
/* The same, for a call that works before cuInit. */
#define EARLY_API(name, version, ...) DEFINE_CALL(Needs::NOTHING, name, version, __VA_ARGS__)

Id thread_serial();
/* Runs the caller's code as the driver does: without the lock, and with calls refused. */
void call_back(const std::function<void()> &callback);
