/* Turns the reference into the faulty implementation that CUPACT_FAULT names. */
#include "fault.h"

#include <stdio.h>

constexpr int MESSAGE_BYTES = 512;

conform_adapter faulty;
static fault *faults;
static char description[MESSAGE_BYTES];

/* A refusal is the thread's latest error until the runtime's message changes. */
static thread_local char refusal[MESSAGE_BYTES], superseded[MESSAGE_BYTES];

conform_status refuse(const char *message) {
    snprintf(refusal, sizeof refusal, "%s", message);
    snprintf(superseded, sizeof superseded, "%s", reference.last_error());
    return CONFORM_ERROR;
}

conform_status from_driver(CUresult result) {
    if (result == CUDA_SUCCESS)
        return CONFORM_OK;
    const char *name = "an unknown error of the driver";
    cuGetErrorName(result, &name);
    return refuse(name);
}

static const char *last_error(void) {
    const char *latest = reference.last_error();
    return *refusal && strncmp(latest, superseded, sizeof superseded - 1) == 0 ? refusal : latest;
}

void fault_register(fault *entry) {
    entry->next = faults;
    faults = entry;
}

static conform_status start(void) {
    const char *name = getenv("CUPACT_FAULT");
    const fault *chosen = name ? faults : nullptr;
    while (chosen && strcasecmp(chosen->name, name) != 0)
        chosen = chosen->next;
    if (!chosen)
        return refuse("there is no such faulty implementation; name a rule, as in faulty/PACK-5");
    snprintf(description, sizeof description, "name=faulty/%s\nversion=%s\nmistake=%s",
             chosen->name, CUPACT_VERSION, chosen->mistake);
    conform_status status = reference.start();
    chosen->install();
    return status;
}

static const char *describe(void) {
    return description;
}

[[gnu::constructor]] static void copy_reference(void) {
    faulty = reference;
    faulty.start = start;
    faulty.describe = describe;
    faulty.last_error = last_error;
}
