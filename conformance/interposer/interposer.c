/* The exported calls, and the way from each through the listeners to the driver. What the table
 * lacks is found in the driver itself, on which this library depends under another name. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

typedef uintptr_t word;

/* Pasting keeps cuda.h's macros from renaming a call. */
enum {
#define FORM(name, suffix, ...) INDEX_##name##suffix,
#include "forms.inc"
#undef FORM
    FORM_COUNT
};

static const call_form forms[] = {
#define FORM(name, suffix, version, count, roles) {#name, #suffix, roles, version},
#include "forms.inc"
#undef FORM
};

static struct {
    _Atomic(void *) function;
    const carrier *callback;
} targets[FORM_COUNT];

_Atomic(const call_listener *) listeners[MOST_LISTENERS];

static CUresult interpose(driver_call *call);

#define WORDS_0(type)
#define WORDS_1(type) type a
#define WORDS_2(type) WORDS_1(type), type b
#define WORDS_3(type) WORDS_2(type), type c
#define WORDS_4(type) WORDS_3(type), type d
#define WORDS_5(type) WORDS_4(type), type e
#define WORDS_6(type) WORDS_5(type), type f
#define WORDS_7(type) WORDS_6(type), type g
#define WORDS_8(type) WORDS_7(type), type h
#define WORDS_9(type) WORDS_8(type), type i
#define WORDS_10(type) WORDS_9(type), type j
#define WORDS_11(type) WORDS_10(type), type k
#define WORDS_12(type) WORDS_11(type), type l
#define WORDS_13(type) WORDS_12(type), type m
#define WORDS_14(type) WORDS_13(type), type n
#define WORDS_15(type) WORDS_14(type), type o
#define WORDS_16(type) WORDS_15(type), type p

/* Every argument of these calls travels as one word, on x86-64 and on AArch64. */
#define FORM(name, suffix, version, count, roles)                                                  \
    [[gnu::visibility("default")]] CUresult wrap_##name##suffix(WORDS_##count(word)) __asm__(      \
        #name #suffix);                                                                            \
    CUresult wrap_##name##suffix(WORDS_##count(word)) {                                            \
        return interpose(&(driver_call){.form = &forms[INDEX_##name##suffix],                      \
                                        .caller = __builtin_return_address(0),                     \
                                        .arguments = {WORDS_##count()}});                          \
    }
#include "forms.inc"
#undef FORM

static void *const wrappers[] = {
#define FORM(name, suffix, ...) (void *)wrap_##name##suffix,
#include "forms.inc"
#undef FORM
};

/* A function ignores the arguments that it does not take. */
static CUresult invoke(void *function, const word *w) {
    if (!function)
        return CUDA_ERROR_NOT_FOUND;
    return ((CUresult (*)(WORDS_16(word)))function)(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7],
                                                    w[8], w[9], w[10], w[11], w[12], w[13], w[14],
                                                    w[15]);
}

/* The newest form that is old enough. A per-thread one wins, if the caller wants those. */
static const call_form *form_for(const char *name, int version, bool per_thread) {
    const call_form *best[2] = {nullptr, nullptr};
    for (const call_form *form = forms; form < forms + FORM_COUNT; form++) {
        if (form->version > version || strcmp(form->name, name) != 0)
            continue;
        const call_form **rival = &best[form_is_per_thread(form)];
        if (!*rival || form->version > (*rival)->version)
            *rival = form;
    }
    return per_thread && best[1] ? best[1] : best[0];
}

/* Puts a wrapper in the place of what cuGetProcAddress has found. */
static void hand_out_wrapper(const driver_call *call, void *get_proc_address) {
    const word *asked = call->arguments;
    void **found = (void **)asked[1];
    int version = (int)asked[2];
    bool per_thread = asked[3] & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    const call_form *form =
        *found ? form_for((const char *)asked[0], version, per_thread) : nullptr;
    /* A driver may look its own symbols up by name, and then finds the wrapper. */
    if (!form || *found == wrappers[form - forms])
        return;
    if (version > TABLE_VERSION) {
        /* A form that is newer than the table has unknown parameters, so it stays unwrapped. */
        void *known = nullptr;
        invoke(get_proc_address,
               (word[MOST_CALL_ARGUMENTS]){asked[0], (word)&known, TABLE_VERSION, asked[3]});
        if (known != *found)
            return;
    }
    targets[form - forms].function = *found;
    *found = wrappers[form - forms];
}

static CUresult call_driver(const driver_call *call) {
    size_t index = call->form - forms;
    void *function = atomic_load_explicit(&targets[index].function, memory_order_relaxed);
    const carrier *callback = targets[index].callback;
    if (callback) {
        word arguments[MOST_CALL_ARGUMENTS];
        node_copy copy;
        memcpy(arguments, call->arguments, sizeof arguments);
        wrap_callback(callback, call, arguments, &copy);
        CUresult result = invoke(function, arguments);
        if (result == CUDA_SUCCESS)
            unwrap_callback(callback, call);
        return result;
    }
    CUresult result = invoke(function, call->arguments);
    if (result == CUDA_SUCCESS &&
        (index == INDEX_cuGetProcAddress || index == INDEX_cuGetProcAddress_v2))
        hand_out_wrapper(call, function);
    return result;
}

static CUresult interpose(driver_call *call) {
    void *notes[MOST_LISTENERS];
    size_t told = 0;
    for (const call_listener *each; told < MOST_LISTENERS && (each = listeners[told]); told++)
        notes[told] = each->before ? each->before(call) : nullptr;
    if (!failure_is_due(call->form, &call->result))
        call->result = call_driver(call);
    for (size_t i = 0; i < told; i++) {
        const call_listener *each = listeners[i];
        if (each->after)
            each->after(call, notes[i]);
    }
    return call->result;
}

static void add_listener(const call_listener *listener) {
    for (size_t i = 0; i < MOST_LISTENERS; i++)
        if (atomic_compare_exchange_strong(&listeners[i], &(const call_listener *){nullptr},
                                           listener))
            return;
    fputs("cupact: the interposer has too many listeners\n", stderr);
    abort();
}

static void *unwatched(const char *symbol) {
    size_t length = strcspn(symbol, "_");
    for (size_t i = 0; i < FORM_COUNT; i++)
        if (strncmp(forms[i].name, symbol, length) == 0 && !forms[i].name[length] &&
            strcmp(forms[i].suffix, symbol + length) == 0)
            return targets[i].function;
    return nullptr;
}

const interposer_controls cupact_interposer = {
    .listen = add_listener,
    .fail = fail_named,
    .fail_here = fail_on_this_thread,
    .failures = count_failures,
    .unwatched = unwatched,
    .missed_callbacks = missed_callbacks,
    .forms = forms,
    .form_count = FORM_COUNT,
};

static void start_client(const char *path) {
    void *client = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void *start = client ? dlsym(client, "cupact_client_start") : nullptr;
    if (start)
        ((void (*)(const interposer_controls *))start)(&cupact_interposer);
    else
        fprintf(stderr, "cupact: %s\n", dlerror());
}

/* All is looked up now, since dlsym() inside a call would wait for any thread in dlopen(). */
[[gnu::constructor]] static void start(void) {
    for (size_t i = 0; i < FORM_COUNT; i++) {
        char symbol[128];
        snprintf(symbol, sizeof symbol, "%s%s", forms[i].name, forms[i].suffix);
        targets[i].function = dlsym(RTLD_NEXT, symbol);
        targets[i].callback = carrier_of(&forms[i]);
    }
    failure_start();
    const char *client = secure_getenv("CUPACT_INTERPOSER_CLIENT");
    if (client && *client)
        start_client(client);
    dlerror();
}
