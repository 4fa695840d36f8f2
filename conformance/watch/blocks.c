#include "blocks.h"

#include <stdlib.h>
#include <string.h>

#include "capture.h"
#include "python.h"

static span_set driver_blocks, pool_blocks;
static span all_memory = {UINTPTR_MAX, 0};

block *pool_block_at(uintptr_t address) {
    return spans_find(&pool_blocks, address);
}

block *driver_block_at(uintptr_t address) {
    return spans_find(&driver_blocks, address);
}

bool may_be_address(uintptr_t word) {
    return word >= all_memory.start && word < all_memory.end;
}

block *block_retain(block *kept) {
    if (kept)
        kept->references++;
    return kept;
}

void block_release(block *kept) {
    if (kept && --kept->references == 0)
        free(kept);
}

/* These blocks went in a way that the watch did not see, so nothing is said of them. */
static void forget(span_set *set, span range) {
    for (block *old; (old = spans_take(set, range));)
        block_release(old);
}

static block *add_block(span_set *set, span range, block_source source) {
    forget(set, range);
    block *new = allocate(sizeof *new);
    new->range = range;
    new->source = source;
    new->references = 1;
    new->made_in_capture = any_capture_is_open();
    spans_add(set, new);
    all_memory.start = range.start < all_memory.start ? range.start : all_memory.start;
    all_memory.end = range.end > all_memory.end ? range.end : all_memory.end;
    launch_note_allocation(range, &new->uses);
    return new;
}

/* ---- Pools ---- */

void pool_allocated(block_source pool, span range) {
    block *segment = driver_block_at(range.start);
    if (segment)
        segment->holds_pool = true;
    add_block(&pool_blocks, range, pool);
}

void pool_freed(uintptr_t address, const void *caller) {
    block *freed = spans_take(&pool_blocks, point(address));
    if (!freed)
        return;
    freed->freed = true;
    if (freed->references > 1)
        freed->freed_at = stack_here(caller);
    if (order_matters() && launch_keep_unordered(&freed->uses, -1))
        launch_note_free(freed->range, &freed->uses, stack_brief(nullptr, python_thread()));
    block_release(freed);
}

bool block_is_lost(block *freed) {
    /* CuPy does not say whose a pool is. A graph's own gives the memory to nobody else. */
    if (freed->source == FROM_CUPY && freed->made_in_capture) {
        const block *heir = spans_overlap(&pool_blocks, freed->range);
        return heir && !heir->made_in_capture;
    }
    if (freed->source == FROM_PYTORCH && !freed->excused && !freed->accused) {
        watch_unlock();
        bool private = is_in_private_pool(freed->range.start);
        watch_lock();
        freed->excused = private;
        freed->accused = !private;
    }
    return !freed->excused;
}

/* ---- The driver ---- */

static void allocated(watched *call) {
    uintptr_t start = *(const uintptr_t *)call->arguments[0];
    size_t size = call->arguments[1];
    if (strcmp(call->name, "cuMemAllocPitch") == 0)
        size = *(const size_t *)call->arguments[1] * call->arguments[3];
    if (!start || !size ||
        (call->call->form->version < 3020 && strcmp(call->name, "cuMemHostAlloc") != 0))
        return;
    span range = {start, start + size};
    capture_point point;
    bool ordered = strchr(call->call->form->roles, 's');
    /* A captured allocation belongs to its graph. */
    if (ordered && capture_point_of(stream_named(call, argument_in_role(call, 's')), &point)) {
        forget(&driver_blocks, range);
        return;
    }
    forget(&pool_blocks, range);
    add_block(&driver_blocks, range, FROM_DRIVER);
}

/* Another thread may be given the address before this call has returned. */
static void before_free(watched *call) {
    const block *found = driver_block_at(call->arguments[0]);
    if (found && found->range.start == call->arguments[0]) {
        call->block = spans_take(&driver_blocks, found->range);
        launch_note_allocation(found->range, nullptr);
    }
}

static void after_free(watched *call) {
    block *freed = call->block;
    if (!freed)
        return;
    if (call->call->result != CUDA_SUCCESS && !spans_overlap(&driver_blocks, freed->range)) {
        spans_add(&driver_blocks, freed);
        return;
    }
    bool ordered = strchr(call->call->form->roles, 's');
    CUstream stream = stream_named(call, argument_in_role(call, 's'));
    capture_point point;
    if (call->call->result == CUDA_SUCCESS && !(ordered && capture_point_of(stream, &point))) {
        freed->freed = true;
        freed->freed_at = freed->references > 1 ? stack_of(call) : nullptr;
        /* The driver orders any new use after the free. */
        if (ordered && launch_keep_unordered(&freed->uses, order_slot(stream)) &&
            !spans_overlap(&driver_blocks, freed->range))
            launch_note_free(freed->range, &freed->uses, stack_of(call));
    }
    block_release(freed);
}

/* Memory that is mapped by hand can come back at the same address on purpose. */
static void mapped(watched *call) {
    span range = {call->arguments[0], call->arguments[0] + call->arguments[1]};
    forget(&driver_blocks, range);
    launch_note_allocation(range, nullptr);
}

static void context_destroyed(watched *) {
    forget(&driver_blocks, (span){0, UINTPTR_MAX});
    forget(&pool_blocks, (span){0, UINTPTR_MAX});
}

void blocks_start(void) {
    hook_success("cuMemAlloc cuMemAlloc*Async cuMemAllocManaged cuMemAllocPitch cuMemAllocHost "
                 "cuMemHostAlloc",
                 allocated);
    hook_before("cuMemFree cuMemFreeAsync cuMemFreeHost", before_free);
    hook_after("cuMemFree cuMemFreeAsync cuMemFreeHost", after_free);
    hook_success("cuMemMap cuMemUnmap", mapped);
    hook_success("cuCtxDestroy cuDevicePrimaryCtxReset", context_destroyed);
}
