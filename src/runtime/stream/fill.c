/* The driver fills with patterns of up to 4 bytes. A small kernel fills with those of 8 or 16.
 * With nothing to fill, it also stands in for a launch of no blocks in a graph. */
#include "stream.h"

constexpr int BLOCK_THREADS = 256;
constexpr int MOST_BLOCKS = 8192;

/* Word i of the array gets word i % 4 of a pattern of 16 bytes. */
static const char fill_ptx[] =
    ".version 7.0\n.target sm_50\n.address_size 64\n"
    ".visible .entry cupact_fill_words(.param .u64 words, .param .u64 count, .param .u64 low,\n"
    "                                  .param .u64 high) {\n"
    ".reg .pred p; .reg .b32 thread, block, blocks, width, word;\n"
    ".reg .b64 base, n, a, b, i, step, t;\n"
    "ld.param.u64 base, [words]; ld.param.u64 n, [count];\n"
    "ld.param.u64 a, [low]; ld.param.u64 b, [high];\n"
    /* i = the thread's index in the grid; step = the number of threads, a multiple of 4. */
    "mov.u32 thread, %tid.x; mov.u32 block, %ctaid.x; mov.u32 blocks, %nctaid.x;\n"
    "mov.u32 width, %ntid.x; mul.wide.u32 step, blocks, width;\n"
    "mad.lo.u32 thread, block, width, thread; cvt.u64.u32 i, thread;\n"
    /* word = pattern[i % 4] */
    "and.b32 word, thread, 2; setp.eq.u32 p, word, 0; selp.b64 a, a, b, p;\n"
    "and.b32 word, thread, 1; shl.b32 word, word, 5; shr.u64 a, a, word; cvt.u32.u64 word, a;\n"
    /* for (; i < count; i += step) words[i] = word; */
    "next: setp.ge.u64 p, i, n; @p ret;\n"
    "mad.lo.u64 t, i, 4, base; st.u32 [t], word; add.u64 i, i, step; bra next;\n}\n";

static once loaded;
static cupact_kernel *kernel;

static cupact_status load_kernel(void *found) {
    cupact_library *library = nullptr;
    TRY(cupact_library_load(fill_ptx, sizeof fill_ptx - 1, &library));
    cupact_status status = cupact_library_kernel(library, "cupact_fill_words",
                                                 "unsigned*, uint64_t, uint64_t, uint64_t", found);
    cupact_release(library);
    return status;
}

static cupact_status make_pattern(const cupact_arg *value, cupact_type type,
                                  unsigned char pattern[16], size_t *bytes) {
    if (value->kind == CUPACT_ARG_BYTES) {
        *bytes = value->as.items.count;
        if (!value->as.items.data || *bytes == 0 || 16 % *bytes)
            return FAIL(CUPACT_ERROR_INVALID,
                        "a fill's pattern has 1, 2, 4, 8 or 16 bytes, not %zu", *bytes);
        memcpy(pattern, value->as.items.data, *bytes);
        return CUPACT_OK;
    }
    *bytes = cupact_type_size(type);
    bool is_raw = type == CUPACT_UNTYPED || type >= CUPACT_OPAQUE;
    if (value->kind == CUPACT_ARG_REAL && value->as.natural == 0) /* Any type takes 0.0. */
        return CUPACT_OK;
    cupact_status status = number_convert(value, is_raw ? CUPACT_UINT8 : type, pattern);
    if (status != CUPACT_OK)
        return FAIL(status, "the fill's value is %s %s",
                    status == CUPACT_ERROR_RANGE ? "out of the range of" : "no number of type",
                    is_raw ? "uint8" : cupact_type_name(type));
    if (type >= CUPACT_OPAQUE && pattern[0])
        return FAIL(CUPACT_ERROR_INVALID, "an array of this type is filled with 0 or with bytes");
    return CUPACT_OK;
}

cupact_status fill_resolve(cupact_work *work, bool as_kernel, wide_fill *storage) {
    if (work->kind != CUPACT_WORK_FILL || work->value_bytes || !work->args)
        return CUPACT_OK;
    const cupact_array *to = work->to;
    TRY_NOT_NULL(to);
    TRY_DOING(array_check(to, to->device, ARRAY_WRITTEN | ARRAY_ON_DEVICE), "the fill's target");
    uint64_t pattern[2] = {};
    unsigned char *repeated = (unsigned char *)pattern;
    size_t bytes = 0;
    TRY(make_pattern(work->args, to->type, repeated, &bytes));
    if (to->bytes % bytes)
        return FAIL(CUPACT_ERROR_INVALID, "the size of the fill's target must be a multiple of %zu",
                    bytes);
    for (size_t i = bytes; i < sizeof pattern; i++)
        repeated[i] = repeated[i - bytes];
    if (!(as_kernel && bytes > 4) && memcmp(repeated, repeated + 4, sizeof pattern - 4) == 0) {
        work->value_bytes = MIN(bytes, sizeof work->value);
        work->value = 0;
        memcpy(&work->value, repeated, work->value_bytes);
        return CUPACT_OK;
    }
    TRY_SCOPE(scope_open);
    TRY(once_run(&loaded, load_kernel, &kernel));
    size_t count = to->bytes / sizeof(uint32_t);
    *storage =
        (wide_fill){.words = *to,
                    .config = {.grid = {(unsigned)MIN(howmany(count, BLOCK_THREADS), MOST_BLOCKS)},
                               .block = {BLOCK_THREADS}},
                    .args = {cupact_arg_array(&storage->words), cupact_arg_uint(count),
                             cupact_arg_uint(pattern[0]), cupact_arg_uint(pattern[1])}};
    storage->words.type = CUPACT_UNTYPED;
    *work = (cupact_work){CUPACT_WORK_KERNEL, kernel, &storage->config, storage->args, .count = 4};
    return CUPACT_OK;
}

cupact_status fill_stand_in(prepared_work *empty) {
    static uint64_t zero;
    static void *no_words[] = {&zero, &zero, &zero, &zero};
    TRY(once_run(&loaded, load_kernel, &kernel));
    empty->launch.pointers = no_words;
    empty->launch.extra = nullptr;
    cupact_config config = prepared_node_config(empty);
    return kernel_prepare(kernel, &config, empty->gpu, &empty->launch.function);
}
