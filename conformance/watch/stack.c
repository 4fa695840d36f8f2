#include "stack.h"

#include <execinfo.h>
#include <link.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "python.h"
#include "spans.h"
#include "watch.h"

constexpr int MOST_NATIVE = 40;
constexpr int MOST_PYTHON = 128;
constexpr int MOST_PYTHON_IN_BRIEF = 32;
/* A program that makes new code without end must not make the watch grow without end. */
constexpr int MOST_STACKS = 100000;

typedef struct frame {
    span key;
    char *json;
} frame;

struct stack {
    span key;
    uintptr_t place;
    const stack *usual; /* Of a brief stack: the first whole one that was taken there. */
    size_t count;
    const frame *frames[];
};

static span_set known_frames, known_stacks;
static size_t stack_counts[2]; /* Brief stacks are many, and must not crowd out the whole ones. */
static char executable[TEXT_SIZE];

void stack_start(void) {
    /* The first call loads the unwinder, which must not happen under the lock. */
    backtrace((void *[1]){}, 1);
    if (readlink("/proc/self/exe", executable, sizeof executable - 1) < 0)
        format_into(executable, "%s", (const char *)getauxval(AT_EXECFN));
}

typedef struct address_search {
    uintptr_t address;
    FILE *out;
} address_search;

static int write_if_inside(struct dl_phdr_info *object, size_t, void *data) {
    const address_search *search = data;
    uintptr_t offset = search->address - object->dlpi_addr;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && offset - segment->p_vaddr < segment->p_memsz) {
            json_string(search->out, *object->dlpi_name ? object->dlpi_name : executable);
            fprintf(search->out, ",%zu", offset);
            return 1;
        }
    }
    return 0;
}

/* dladdr() would wait for a thread in dlopen(), whose constructors may wait for this one. */
static void write_native(FILE *out, const void *address) {
    if (!dl_iterate_phdr(write_if_inside, &(address_search){(uintptr_t)address, out}))
        fputs("\"\",0", out);
}

/* A native frame is [file, offset], and one of Python's is [file, line, function]. */
static const frame *stored_frame(uintptr_t key, void (*write)(FILE *, const void *),
                                 const void *source) {
    frame *known = spans_find(&known_frames, key);
    if (known)
        return known;
    known = allocate(sizeof *known);
    known->key = point(key);
    size_t size;
    FILE *out = open_memstream(&known->json, &size);
    if (out) {
        write(out, source);
        fclose(out);
    }
    spans_add(&known_frames, known);
    return known;
}

static stack *stored_stack(void *const *native, size_t native_count, const void *thread,
                           bool whole) {
    python_frame python[MOST_PYTHON];
    size_t python_count = python_frames(thread, python, whole ? MOST_PYTHON : MOST_PYTHON_IN_BRIEF);
    uintptr_t place = 0;
    for (size_t i = 0; i < native_count; i++)
        place = mix(place, (uintptr_t)native[i]);
    uintptr_t key = place = mix(place, python_count ? python[0].key : 0);
    for (size_t i = 1; i < python_count; i++)
        key = mix(key, python[i].key);

    stack *known = spans_find(&known_stacks, key);
    if (known)
        return known;
    if (stack_counts[whole]++ >= MOST_STACKS) {
        if (stack_counts[whole] == MOST_STACKS + 1)
            record_fact("too many stacks", "");
        return nullptr;
    }
    known = allocate(sizeof *known + (native_count + python_count) * sizeof *known->frames);
    known->key = point(key);
    known->place = place;
    for (size_t i = 0; i < native_count; i++)
        known->frames[known->count++] = stored_frame((uintptr_t)native[i], write_native, native[i]);
    for (size_t i = 0; i < python_count; i++)
        known->frames[known->count++] = stored_frame(python[i].key, python_write_frame, &python[i]);
    spans_add(&known_stacks, known);
    return known;
}

const stack *stack_here(const void *caller) {
    void *native[MOST_NATIVE];
    size_t count = backtrace(native, MOST_NATIVE), first = 0;
    while (first < count && native[first] != caller)
        first++;
    if (first == count)
        return stored_stack((void *const *)&caller, caller != nullptr, python_thread(), true);
    return stored_stack(native + first, count - first, python_thread(), true);
}

const stack *stack_usual(const void *caller) {
    stack *brief = stored_stack((void *const *)&caller, 1, python_thread(), false);
    /* Without Python's lines, one caller stands for too many places. */
    if (!brief || brief->count == 1)
        return stack_here(caller);
    return brief->usual ? brief->usual : (brief->usual = stack_here(caller));
}

const stack *stack_brief(const void *caller, const void *thread) {
    return stored_stack((void *const *)&caller, caller != nullptr, thread, false);
}

uintptr_t stack_place(const stack *frames) {
    return frames ? frames->place : 0;
}

void stack_write(FILE *out, const stack *frames) {
    fputc('[', out);
    for (size_t i = 0; frames && i < frames->count; i++) {
        const char *json = frames->frames[i]->json;
        fprintf(out, "%s[%s]", i ? "," : "", json ? json : "\"\",0");
    }
    fputc(']', out);
}
