/* It leaves cuda.h out, since these functions ignore the parameters that it declares. */
#include "unmodelled.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

constexpr int NOT_SUPPORTED = 801;

/* The runner looks for this line. */
static int refuse(const char *name, atomic_flag *said) {
    if (!atomic_flag_test_and_set(said))
        (void)fprintf(stderr, "cupact's model of the driver lacks %s\n", name);
    return NOT_SUPPORTED;
}

#define REFUSAL(function, name)                                                                    \
    int function(void) {                                                                           \
        static atomic_flag said = ATOMIC_FLAG_INIT;                                                \
        return refuse(name, &said);                                                                \
    }

/* The linker takes the model's own function wherever there is one. */
#define EXPORT(symbol) [[gnu::weak]] REFUSAL(symbol, #symbol)
#define CALL(name, version) static REFUSAL(name##_of_##version, #name)
#include "driver_calls.inc"
#undef EXPORT
#undef CALL

void *unmodelled_call(const char *name, int version) {
    static const struct {
        const char *name;
        int version;
        int (*function)(void);
    } calls[] = {
#define EXPORT(symbol)
#define CALL(name, version) {#name, version, name##_of_##version},
#include "driver_calls.inc"
    };
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        if (calls[i].version <= version && strcmp(calls[i].name, name) == 0)
            return (void *)calls[i].function;
    return nullptr;
}
