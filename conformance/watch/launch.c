#include "launch.h"

#include <stdlib.h>
#include <string.h>

#include "work.h"

typedef struct freed_range {
    span range;
    stream_use uses[MOST_USES];
} freed_range;

static span_set freed_ranges;

/* It takes the place of its stream's earlier use, or else of the oldest. */
static void remember(stream_use *uses, const stream_use *new) {
    stream_use *place = uses;
    for (stream_use *each = uses; each < uses + MOST_USES; each++) {
        if (each->when.tick && each->when.slot == new->when.slot) {
            place = each;
            break;
        }
        if (each->when.tick < place->when.tick)
            place = each;
    }
    if (place->when.tick <= new->when.tick)
        *place = *new;
}

static const char *describe_stream(char *buffer, CUstream stream) {
    if (stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD)
        return stream == CU_STREAM_LEGACY ? "the legacy stream" : "a per-thread stream";
    return format_into(buffer, "stream %p", (void *)stream);
}

static void report_reuse(const stream_use *old, const stream_use *new, watched *call) {
    const char *first = describe_stream((char[TEXT_SIZE]){}, old->stream);
    const char *second = describe_stream((char[TEXT_SIZE]){}, new->stream);
    report(&(breach){
        "streams",
        "LAUNCH-5",
        "Memory was used again while another stream's work on it was not ordered before",
        {{"used", old->stack, TEXT("%s, on %s", OPERAND_TEXT(old->what, old->argument), first)},
         {"freed", old->freed, TEXT("%s never waited for %s", second, first)},
         {"reused", stack_of(call),
          TEXT("%s, on %s", OPERAND_TEXT(new->what, new->argument), second)}}});
}

void launch_note_use(block_uses *uses, stream_use use, watched *call) {
    for (stream_use *old = uses->earlier; old < uses->earlier + MOST_USES; old++) {
        if (!old->when.tick)
            continue;
        if (!is_before(old->when, use.when.slot))
            report_reuse(old, &use, call);
        /* Any race with a later use is between two uses of the new block, and is the program's. */
        old->when.tick = 0;
    }
    remember(uses->own, &use);
}

bool launch_keep_unordered(block_uses *uses, int slot) {
    bool any = false;
    for (stream_use *use = uses->own; use < uses->own + MOST_USES; use++) {
        if (use->when.tick && (slot < 0 ? has_finished(use->when) : is_before(use->when, slot)))
            use->when.tick = 0;
        any |= use->when.tick != 0;
    }
    return any;
}

void launch_note_free(span range, const block_uses *uses, const stack *freed) {
    launch_note_allocation(range, nullptr);
    freed_range *new = allocate(sizeof *new);
    new->range = range;
    memcpy(new->uses, uses->own, sizeof new->uses);
    for (size_t i = 0; i < MOST_USES; i++)
        new->uses[i].freed = freed;
    spans_add(&freed_ranges, new);
}

void launch_note_allocation(span range, block_uses *uses) {
    for (freed_range *old; (old = spans_overlap(&freed_ranges, range));) {
        for (size_t i = 0; uses && i < MOST_USES; i++)
            if (old->uses[i].when.tick && !has_finished(old->uses[i].when))
                remember(uses->earlier, &old->uses[i]);
        /* Pools split a block from its start. */
        if (old->range.end > range.end)
            old->range.start = range.end;
        else
            free(spans_take(&freed_ranges, old->range));
    }
}
