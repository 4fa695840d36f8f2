/* All processes of a run share two files in the folder CUPACT_WATCH_FOLDER. `log` has one JSON
 * object a line. `counts` is an array of 64-bit numbers, which each process maps. journal.py reads
 * both. */
#include "finding.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spans.h"
#include "watch.h"

constexpr int STRIPES = 64; /* Threads count their calls in different cache lines. */
constexpr int MOST_FINDINGS = 65536;

static struct {
    _Atomic(uint64_t) calls[STRIPES][8];
    _Atomic(uint64_t) slots_taken;
    _Atomic(uint64_t) times[MOST_FINDINGS];
} *counts;

struct finding {
    span key;
    size_t slot;
};

static char log_path[PATH_MAX];
static span_set findings;

const char *format_into(char *buffer, const char *format, ...) {
    va_list values;
    va_start(values, format);
    vsnprintf(buffer, TEXT_SIZE, format, values);
    va_end(values);
    return buffer;
}

static void open_files(void) {
    const char *folder = secure_getenv("CUPACT_WATCH_FOLDER");
    int file = folder ? open(TEXT("%s/counts", folder), O_RDWR | O_CLOEXEC) : -1;
    if (file < 0)
        return;
    void *mapped = mmap(nullptr, sizeof *counts, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    snprintf(log_path, sizeof log_path, "%s/log", folder);
    counts = mapped == MAP_FAILED ? nullptr : mapped;
}

bool findings_open(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_files);
    return counts;
}

void count_call(void) {
    static thread_local unsigned thread;
    if (!thread)
        thread = gettid();
    atomic_fetch_add_explicit(&counts->calls[thread % STRIPES][0], 1, memory_order_relaxed);
}

void json_character(FILE *out, unsigned character) {
    if (character > 0xFFFF)
        fprintf(out, "\\u%04x\\u%04x", 0xD7C0 + (character >> 10), 0xDC00 + (character & 0x3FF));
    else if (character < ' ' || character > '~' || character == '"' || character == '\\')
        fprintf(out, "\\u%04x", character);
    else
        fputc((int)character, out);
}

void json_string(FILE *out, const char *text) {
    fputc('"', out);
    for (const unsigned char *byte = (const unsigned char *)text; text && *byte; byte++)
        if (*byte < 0x80)
            json_character(out, *byte);
        else
            fputc(*byte, out);
    fputc('"', out);
}

typedef struct line {
    FILE *out;
    char *text;
    size_t size;
} line;

static void add_field(FILE *out, const char *name, const char *value) {
    fprintf(out, ",\"%s\":", name);
    json_string(out, value);
}

static bool begin_line(line *new) {
    new->out = open_memstream(&new->text, &new->size);
    return new->out && fprintf(new->out, "{\"process\":%d", getpid());
}

/* One write keeps the line whole. The file is not kept open, since the program may close it. */
static void end_line(line *whole) {
    fputs("}\n", whole->out);
    fclose(whole->out);
    int file = open(log_path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (file >= 0) {
        if (write(file, whole->text, whole->size) < 0)
            perror("cupact-watch: a finding is lost");
        close(file);
    }
    free(whole->text);
}

void record_fact(const char *name, const char *value) {
    line new;
    if (!findings_open() || !begin_line(&new))
        return;
    add_field(new.out, "fact", name);
    add_field(new.out, "value", value);
    end_line(&new);
}

static void describe(const breach *seen, size_t slot) {
    line new;
    if (!begin_line(&new))
        return;
    fprintf(new.out, ",\"slot\":%zu", slot);
    add_field(new.out, "check", seen->check);
    add_field(new.out, "rule", seen->rule);
    add_field(new.out, "summary", seen->summary);
    add_field(new.out, "test", getenv("PYTEST_CURRENT_TEST"));
    fputs(",\"stacks\":[", new.out);
    for (size_t i = 0; i < 3 && seen->parties[i].role; i++) {
        fprintf(new.out, "%s{\"frames\":", i ? "," : "");
        stack_write(new.out, seen->parties[i].stack);
        add_field(new.out, "role", seen->parties[i].role);
        add_field(new.out, "note", seen->parties[i].note);
        fputc('}', new.out);
    }
    fputc(']', new.out);
    end_line(&new);
}

finding *report(const breach *seen) {
    uintptr_t key = mix_text(0, seen->summary);
    for (size_t i = 0; i < 3; i++)
        key = mix(key, stack_place(seen->parties[i].stack));
    finding *known = spans_find(&findings, key);
    if (known) {
        counts->times[known->slot]++;
        return known;
    }
    size_t slot = counts->slots_taken++;
    if (slot >= MOST_FINDINGS)
        return nullptr;
    known = allocate(sizeof *known);
    *known = (finding){point(key), slot};
    spans_add(&findings, known);
    counts->times[slot]++;
    describe(seen, slot);
    return known;
}

void retract(finding *reported) {
    if (reported)
        counts->times[reported->slot]--;
}
