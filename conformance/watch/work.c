/* The driver knows the size of each parameter, but not its type. A struct's padding and unused
 * fields hold whatever was on the stack, which is often the address of some other array. So a word
 * counts as an address only if it is
 *  - a whole parameter, or one of a few that are all addresses, as in an array of operands;
 *  - the start of a struct and in CuPy's pool, since that is how CuPy passes an array;
 *  - or, in a graph, the start of a block that an earlier launch of that kernel had in the same
 *    field. What a warm-up and a capture agree on is no leftover. */
#include "work.h"

#include <link.h>
#include <string.h>

#include "capture.h"
#include "checks.h"
#include "graph.h"
#include "python.h"

constexpr int WORD = sizeof(uintptr_t);
constexpr int MOST_IN_ARRAY = 8;
constexpr int BLOCK_ALIGNMENT = 256;

static operand operand_at(uintptr_t address, int argument) {
    if (!may_be_address(address))
        return (operand){};
    return (operand){pool_block_at(address), driver_block_at(address), argument, false};
}

static bool exists(operand found) {
    return found.pooled || found.allocated;
}

static void add(work *into, operand found) {
    if (exists(found) && into->count < MOST_OPERANDS)
        into->operands[into->count++] = found;
}

static uintptr_t word_at(const char *bytes, size_t index) {
    uintptr_t word;
    memcpy(&word, bytes + index * WORD, WORD);
    return word;
}

static bool add_array(work *into, const char *bytes, size_t words, int argument) {
    size_t before = into->count;
    for (size_t i = 0; i < words; i++) {
        operand found = operand_at(word_at(bytes, i), argument);
        if (!exists(found)) {
            into->count = before;
            return false;
        }
        add(into, found);
    }
    return true;
}

static void add_field(work *into, uintptr_t word, uint32_t field, int argument, bool for_graph) {
    if (word % BLOCK_ALIGNMENT || !may_be_address(word))
        return;
    block *whole = pool_block_at(word);
    whole = whole ? whole : driver_block_at(word);
    if (!whole || whole->range.start != word || whole->holds_pool)
        return;
    bool seen = false;
    for (size_t i = 0; i < REMEMBERED_FIELDS; i++)
        seen |= whole->fields[i] == field;
    if (for_graph && seen) {
        operand found = operand_at(word, argument);
        found.inferred = true;
        add(into, found);
    } else if (!for_graph && !seen) {
        whole->fields[whole->field_count++ % REMEMBERED_FIELDS] = field;
    }
}

static void add_parameter(work *into, const char *bytes, size_t size, int argument,
                          bool for_graph) {
    size_t words = size / WORD;
    if (!words || size % WORD ||
        (words <= MOST_IN_ARRAY && add_array(into, bytes, words, argument)))
        return;
    operand first = operand_at(word_at(bytes, 0), argument);
    if (first.pooled && first.pooled->source == FROM_CUPY)
        add(into, first);
    uintptr_t parameter = mix((uintptr_t)into->what, argument);
    for (size_t i = 0; i < words; i++)
        add_field(into, word_at(bytes, i), (uint32_t)(parameter + 2 * i) | 1, argument, for_graph);
}

static void read_kernel(work *into, uintptr_t handle, void **parameters, void **extra,
                        bool for_graph) {
    const char *buffer = nullptr;
    size_t buffer_size = 0;
    for (; !parameters && extra && *extra != CU_LAUNCH_PARAM_END; extra += 2) {
        if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else if (*extra == CU_LAUNCH_PARAM_BUFFER_SIZE)
            buffer_size = *(const size_t *)extra[1];
    }
    const kernel *known = kernel_of(handle);
    into->what = known->name;
    into->code = for_graph ? code_of(handle) : nullptr;
    for (size_t i = 0; i < known->count; i++) {
        struct parameter each = known->parameters[i];
        /* With one stream and no graph, only a struct's fields need to be remembered. */
        if (each.size <= WORD && !for_graph && !order_matters())
            continue;
        if (parameters)
            add_parameter(into, parameters[i], each.size, (int)i + 1, for_graph);
        else if (buffer && each.offset + each.size <= buffer_size)
            add_parameter(into, buffer + each.offset, each.size, (int)i + 1, for_graph);
    }
}

/* CUDA_MEMCPY2D and CUDA_MEMCPY3D name these fields alike. */
#define SIDE(copy, side)                                                                           \
    ((copy)->side##MemoryType == CU_MEMORYTYPE_HOST    ? (uintptr_t)(copy)->side##Host             \
     : (copy)->side##MemoryType == CU_MEMORYTYPE_ARRAY ? 0                                         \
                                                       : (uintptr_t)(copy)->side##Device)

#define ENDS(copy) ((copy_ends){SIDE(copy, dst), SIDE(copy, src), (copy)->WidthInBytes})

static void read_copy(work *into, copy_ends copy) {
    if (!copy.bytes)
        return;
    add(into, operand_at(copy.destination, 1));
    add(into, operand_at(copy.source, 2));
}

/* ---- Nodes ---- */

static void read_any_node(work *into, const CUgraphNodeParams *node) {
    if (node->type == CU_GRAPH_NODE_TYPE_KERNEL) {
        const CUDA_KERNEL_NODE_PARAMS_v3 *given = &node->kernel;
        read_kernel(into, given->func ? (uintptr_t)given->func : (uintptr_t)given->kern,
                    given->kernelParams, given->extra, true);
    } else if (node->type == CU_GRAPH_NODE_TYPE_MEMCPY) {
        into->what = "a copy";
        read_copy(into, ENDS(&node->memcpy.copyParams));
    } else if (node->type == CU_GRAPH_NODE_TYPE_MEMSET) {
        into->what = "a fill";
        add(into, operand_at(node->memset.dst, 1));
    }
}

void work_of_node(const watched *call, work *found) {
    const char *roles = call->call->form->roles;
    /* The parameters follow the dependencies, or the node. */
    size_t index = roles[0] == 'N' ? 4 : roles[0] == 'x' ? 2 : 1;
    const void *given = (const void *)call->arguments[index];
    found->what = call->name;
    if (strstr(call->name, "KernelNode")) {
        const CUDA_KERNEL_NODE_PARAMS *node = given;
        read_kernel(found, node->func ? (uintptr_t)node->func : (uintptr_t)node->kern,
                    node->kernelParams, node->extra, true);
    } else if (strstr(call->name, "Memcpy")) {
        read_copy(found, ENDS((const CUDA_MEMCPY3D *)given));
    } else if (strstr(call->name, "Memset")) {
        add(found, operand_at(((const CUDA_MEMSET_NODE_PARAMS *)given)->dst, 1));
    } else if (is_call(call, "cuGraphAddNode cuGraphNodeSetParams cuGraphExecNodeSetParams")) {
        read_any_node(found, (const CUgraphNodeParams *)call->arguments[strlen(roles) - 1]);
    }
}

/* ---- Streams ---- */

void work_note_enqueued(const work *done, stream_use use, watched *call) {
    use.what = done->what;
    for (const operand *each = done->operands; each < done->operands + done->count; each++) {
        block *used = each->pooled ? each->pooled : each->allocated;
        use.argument = each->argument;
        if (used && !each->inferred && !used->freed && !used->holds_pool)
            launch_note_use(&used->uses, use, call);
    }
}

static int note_framework(struct dl_phdr_info *object, size_t, void *) {
    if (strstr(object->dlpi_name, "/libc10_cuda.so"))
        record_fact("framework", "PyTorch");
    else if (strstr(object->dlpi_name, "/xla_cuda_plugin.so"))
        record_fact("framework", "JAX");
    return 0;
}

typedef void reader(const watched *call, work *into, bool for_graph);

/* Returns the stream's slot, or -1 if the work was captured. */
static int enqueued(watched *call, uintptr_t stream_argument, reader *read) {
    static bool any;
    if (!any)
        dl_iterate_phdr(note_framework, nullptr);
    any = true;
    CUstream stream = stream_named(call, stream_argument);
    capture_point point;
    bool captured = capture_point_of(stream, &point);
    operand operands[MOST_OPERANDS];
    work done = {.what = call->name, .operands = operands};
    read(call, &done, captured);
    if (captured) {
        graph_note_captured(point, &done, call);
        return -1;
    }
    stream_use use = {.when = order_enqueue(order_slot(stream)), .stream = stream};
    if (done.count && order_matters()) {
        use.stack = brief_stack_of(call);
        work_note_enqueued(&done, use, call);
    }
    return use.when.slot;
}

static void read_launch(const watched *call, work *into, bool for_graph) {
    const uintptr_t *given = call->arguments;
    bool has_extra = call->call->form->roles[10];
    read_kernel(into, given[0], (void **)given[9], has_extra ? (void **)given[10] : nullptr,
                for_graph);
}

static void read_launch_ex(const watched *call, work *into, bool for_graph) {
    const uintptr_t *given = call->arguments;
    const CUlaunchConfig *config = (const CUlaunchConfig *)given[0];
    /* A kernel may change such a node's arguments. */
    for (size_t i = 0; i < config->numAttrs; i++)
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE)
            return;
    read_kernel(into, given[1], (void **)given[2], (void **)given[3], for_graph);
}

static void read_fill(const watched *call, work *into, bool) {
    add(into, operand_at(call->arguments[0], 1));
}

static bool is_linear_copy(const watched *call) {
    const char *roles = call->call->form->roles;
    return strlen(roles) - (strchr(roles, 's') != nullptr) == 3 && strchr(roles, 'p');
}

copy_ends work_ends_of_copy(const watched *call) {
    const uintptr_t *given = call->arguments;
    if (is_linear_copy(call))
        return (copy_ends){given[0], given[1], given[2]};
    /* Older forms have addresses of 32 bits. */
    if (call->call->form->version < 3020 || !given[0])
        return (copy_ends){};
    if (is_call(call, "cuMemcpyPeer*"))
        return (copy_ends){given[0], given[2], given[4]};
    if (is_call(call, "cuMemcpy2D*"))
        return ENDS((const CUDA_MEMCPY2D *)given[0]);
    if (is_call(call, "cuMemcpy3D cuMemcpy3DAsync"))
        return ENDS((const CUDA_MEMCPY3D *)given[0]);
    return (copy_ends){};
}

static void read_any_copy(const watched *call, work *into, bool) {
    read_copy(into, work_ends_of_copy(call));
}

static void launched(watched *call) {
    enqueued(call, argument_in_role(call, 's'), read_launch);
}

static void launched_ex(watched *call) {
    enqueued(call, (uintptr_t)((const CUlaunchConfig *)call->arguments[0])->hStream,
             read_launch_ex);
}

static void filled(watched *call) {
    enqueued(call, argument_in_role(call, 's'), read_fill);
}

/* Even an asynchronous copy waits for its stream if it writes to pageable memory. */
static void copied(watched *call) {
    int slot = enqueued(call, argument_in_role(call, 's'), read_any_copy);
    bool returns_early = strstr(call->name, "Async") && is_linear_copy(call) &&
                         exists(operand_at(call->arguments[0], 1));
    if (slot >= 0 && !returns_early)
        order_host_waited(slot);
}

void work_start(void) {
    hook_success("cuLaunchKernel cuLaunchCooperativeKernel", launched);
    hook_success("cuLaunchKernelEx", launched_ex);
    hook_success("cuMemset*", filled);
    hook_success("cuMemcpy*", copied);
}
