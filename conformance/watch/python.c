/* Most driver calls are made without the GIL, and taking it would change the program. A thread's
 * frames stand still while it is in a call, so they are read directly. interpreter.py measures
 * where their fields are in the running Python. */
#include "python.h"

#include <dlfcn.h>
#include <errno.h>

#include "spans.h"
#include "watch.h"

/* Mostly offsets in bytes. _Layout in interpreter.py has the same fields. */
typedef struct python_layout {
    intptr_t thread_id, thread_cframe, current_frame; /* 3.13 has no cframe: it is then -1. */
    intptr_t frame_previous, frame_code, frame_instruction;
    intptr_t object_type, object_size, code_type;
    intptr_t code_file, code_name, code_first_line, code_line_table, code_instructions;
    intptr_t bytes_data, text_state, ascii_data, text_data;
    intptr_t text_state_shift; /* Then come 3 bits of width, `compact` and `ascii`. */
} python_layout;

static python_layout layout;
static atomic_bool measured, closing;
static pthread_t closer;

static struct {
    const unsigned long *version;
    int (*is_initialized)(void);
    void *(*attached_state)(void);
    void *(*own_state)(void);
    void *(*main_interpreter)(void);
    void *(*first_state)(void *interpreter);
    void *(*next_state)(void *state);
} python;

EXPORTED void cupact_watch_set_layout(const python_layout *given) {
    layout = *given;
    measured = true;
}

void python_start(void) {
    python.version = dlsym(RTLD_DEFAULT, "Py_Version");
    python.is_initialized = dlsym(RTLD_DEFAULT, "Py_IsInitialized");
    if (!python.version) {
        if (python.is_initialized)
            record_fact("old python", program_invocation_name);
        return;
    }
    python.attached_state = dlsym(RTLD_DEFAULT, "PyThreadState_GetUnchecked");
    if (!python.attached_state)
        python.attached_state = dlsym(RTLD_DEFAULT, "_PyThreadState_UncheckedGet");
    python.own_state = dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
    python.main_interpreter = dlsym(RTLD_DEFAULT, "PyInterpreterState_Main");
    python.first_state = dlsym(RTLD_DEFAULT, "PyInterpreterState_ThreadHead");
    python.next_state = dlsym(RTLD_DEFAULT, "PyThreadState_Next");
    record_fact(measured ? "python" : "isolated python", program_invocation_name);
}

bool python_holds_gil(void) {
    void *state = python.attached_state ? python.attached_state() : nullptr;
    /* In 3.11 that is the state of whichever thread holds the GIL. */
    return state && (*python.version >= 0x030C0000 || state == python.own_state());
}

void python_note_closing(void) {
    closer = pthread_self();
    closing = true;
}

bool python_is_closing(void) {
    return closing && !pthread_equal(closer, pthread_self());
}

bool python_has_closed(void) {
    return python_is_closing() && python.is_initialized && !python.is_initialized();
}

/* Shutdown frees the states of other threads, and at last its own. */
const void *python_thread(void) {
    return python.own_state && !python_is_closing() ? python.own_state() : nullptr;
}

static const char *pointer_at(const void *object, intptr_t offset) {
    return *(const char *const *)((const char *)object + offset);
}

const void *python_thread_of(pthread_t thread) {
    void *interpreter =
        measured && python.version && !closing ? python.main_interpreter() : nullptr;
    void *state = interpreter ? python.first_state(interpreter) : nullptr;
    while (state && (pthread_t)pointer_at(state, layout.thread_id) != thread)
        state = python.next_state(state);
    return state;
}

size_t python_frames(const void *thread, python_frame *frames, size_t most) {
    if (!thread || !measured)
        return 0;
    const void *holder =
        layout.thread_cframe < 0 ? thread : pointer_at(thread, layout.thread_cframe);
    size_t count = 0;
    for (const char *frame = pointer_at(holder, layout.current_frame); frame && count < most;
         frame = pointer_at(frame, layout.frame_previous)) {
        /* From 3.14 the lowest bits are a tag. Frames that enter the interpreter have no code. */
        const char *code = (const char *)((uintptr_t)pointer_at(frame, layout.frame_code) & ~7UL);
        if (!code || (intptr_t)pointer_at(code, layout.object_type) != layout.code_type)
            continue;
        const char *instruction = pointer_at(frame, layout.frame_instruction);
        /* The names tell this code from earlier code at the same address. */
        uintptr_t key =
            mix(mix((uintptr_t)instruction, (uintptr_t)pointer_at(code, layout.code_file)),
                (uintptr_t)pointer_at(code, layout.code_name));
        frames[count++] = (python_frame){code, instruction - code - layout.code_instructions, key};
    }
    return count;
}

static void write_text(FILE *out, const char *text) {
    unsigned state = *(const uint32_t *)(text + layout.text_state) >> layout.text_state_shift;
    unsigned width = state & 7;
    const void *data = text + (state & 16 ? layout.ascii_data : layout.text_data);
    fputc('"', out);
    for (intptr_t i = 0; i < (intptr_t)pointer_at(text, layout.object_size); i++)
        json_character(out, width == 1   ? ((const uint8_t *)data)[i]
                            : width == 2 ? ((const uint16_t *)data)[i]
                                         : ((const uint32_t *)data)[i]);
    fputc('"', out);
}

static int signed_varint(const uint8_t *bytes) {
    unsigned value = *bytes & 63;
    for (unsigned shift = 6; *bytes++ & 64; shift += 6)
        value |= (*bytes & 63U) << shift;
    return value & 1 ? -(int)(value >> 1) : (int)(value >> 1);
}

/* Decodes CPython's table of locations. A thread's own copy of the instructions, as a free-threaded
 * Python makes, lies outside the code: the answer is then the function's first line. */
static int line_of(const python_frame *frame) {
    const char *table = pointer_at(frame->code, layout.code_line_table);
    const uint8_t *entry = (const uint8_t *)table + layout.bytes_data;
    const uint8_t *end = entry + (intptr_t)pointer_at(table, layout.object_size);
    int first = *(const int *)(frame->code + layout.code_first_line), line = first;
    for (intptr_t left = frame->instruction; left >= 0 && entry < end; entry++) {
        if (!(*entry & 128))
            continue;
        int form = *entry >> 3 & 15;
        if (form == 13 || form == 14)
            line += signed_varint(entry + 1);
        else if (form == 11 || form == 12)
            line += form - 10;
        left -= 2 * ((*entry & 7) + 1);
        if (left < 0)
            return line;
    }
    return first;
}

void python_write_frame(FILE *out, const void *given) {
    const python_frame *frame = given;
    write_text(out, pointer_at(frame->code, layout.code_file));
    fprintf(out, ",%d,", line_of(frame));
    write_text(out, pointer_at(frame->code, layout.code_name));
}
