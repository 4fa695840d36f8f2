#include <math.h>

#include "fault.h"

typedef struct known_type {
    unsigned subtype;
    conform_type base;
} known_type;

static known_type *known;
static size_t known_count;

static const known_type *find_type(unsigned subtype) {
    for (size_t i = 0; i < known_count; i++)
        if (known[i].subtype == subtype)
            return &known[i];
    return nullptr;
}

/* Asking a type for its base runs host code. */
static conform_type base_of(const conform_arg *arg) {
    IN_HOST;
    return arg->type;
}

static void convert_by_table(conform_arg *arg, const cupact_parameter *parameter, void *room) {
    if (arg->kind != CONFORM_ARG_SCALAR || !arg->subtype)
        return;
    if (!find_type(arg->subtype)) {
        size_t count = known_count;
        known_type *grown = allocate((count + 1) * sizeof *grown);
        for (size_t i = 0; i < count; i++)
            grown[i] = known[i];
        grown[count] = (known_type){arg->subtype, base_of(arg)};
        free(known);
        known = grown;
        known_count = count + 1;
    }
    arg->type = find_type(arg->subtype)->base;
}

FAULT("PACK-1", "The table of converters grows at each type's first use, with no lock") {
    convert_launches(convert_by_table);
}

static void run_conversion(conform_arg *arg, const cupact_parameter *parameter, void *room) {
    if (arg->kind != CONFORM_ARG_CONVERT)
        return;
    IN_HOST;
    arg->payload->run(arg->payload, nullptr);
    arg->payload->release(arg->payload);
    arg->kind = CONFORM_ARG_INTEGER;
}

static conform_status enqueue_from_scratch(conform_object *stream, const conform_work *work) {
    static thread_local converted scratch;
    return reference.enqueue(stream, convert(work, run_conversion, &scratch));
}

FAULT("PACK-2", "All of a thread's launches pack into one buffer, nested ones too") {
    faulty.enqueue = enqueue_from_scratch;
}

static bool is_half(const conform_arg *arg) {
    return arg->kind == CONFORM_ARG_SCALAR && arg->type == CONFORM_FLOAT16;
}

static float half_value(const conform_arg *arg) {
    uint16_t bits = *(const uint16_t *)arg->data;
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    float size = exponent ? ldexpf(1024 + fraction, exponent - 25) : ldexpf(fraction, -24);
    return bits >> 15 ? -size : size;
}

static void half_as_integer(conform_arg *arg, const cupact_parameter *parameter, void *room) {
    if (is_half(arg))
        arg->data = memcpy(room, &(int32_t){(int32_t)half_value(arg)}, sizeof(int32_t));
}

FAULT("PACK-3", "A half is converted to the integer type that stores it") {
    convert_launches(half_as_integer);
}

static void half_as_float(conform_arg *arg, const cupact_parameter *parameter, void *room) {
    if (is_half(arg))
        arg->data = memcpy(room, &(float){half_value(arg)}, sizeof(float));
}

FAULT("PACK-3-float", "A half is sent as a float") {
    convert_launches(half_as_float);
}

static size_t greatest_alignment;

/* Packs the launch into one block, from which the kernel reads at its own offsets. */
static void pack_in_block(conform_arg *arg, const cupact_parameter *parameter, void *room) {
    static thread_local unsigned char block[2 * CUPACT_MAX_ARGUMENT_BYTES];
    static thread_local size_t end;
    size_t bytes = parameter->bytes,
           alignment = bytes % greatest_alignment ? bytes & -bytes : greatest_alignment;
    size_t offset = parameter->offset ? (end + alignment - 1) / alignment * alignment : 0;
    end = offset + bytes;
    if (arg->kind == CONFORM_ARG_STRUCT && arg->bytes == bytes) {
        memcpy(block + offset, arg->data, bytes);
        arg->data = block + parameter->offset;
    }
}

FAULT("PACK-4", "Nothing is aligned to more than 8 bytes, so an int4 after a pointer is shifted") {
    greatest_alignment = 8;
    convert_launches(pack_in_block);
}

FAULT("PACK-4-struct", "A struct is taken for a string of bytes, and is not aligned at all") {
    greatest_alignment = 1;
    convert_launches(pack_in_block);
}

static bool is_declared(const cupact_parameter *parameter, const char *type) {
    return strncmp(parameter->text, type, strlen(type)) == 0;
}

static void cast_to_int(conform_arg *arg, const cupact_parameter *parameter, void *room) {
    if (arg->kind == CONFORM_ARG_INTEGER && is_declared(parameter, "int "))
        arg->integer = (int32_t)arg->integer;
}

FAULT("PACK-5", "An integer that is too wide wraps") {
    convert_launches(cast_to_int);
}

static void real_as_double(conform_arg *arg, const cupact_parameter *parameter, void *room) {
    if (arg->kind == CONFORM_ARG_REAL && is_declared(parameter, "float "))
        *arg = (conform_arg){.kind = CONFORM_ARG_SCALAR,
                             .type = CONFORM_FLOAT32,
                             .data = memcpy(room, &arg->real, sizeof(double))};
}

FAULT("PACK-5-double", "A plain real number goes as a double into a float") {
    convert_launches(real_as_double);
}

static void trust_size(conform_arg *arg, const cupact_parameter *parameter, void *room) {
    if (arg->kind == CONFORM_ARG_STRUCT)
        arg->bytes = parameter->bytes;
}

FAULT("PACK-6", "A struct is passed by its address, and its size is not checked") {
    convert_launches(trust_size);
}

static conform_status enqueue_up_to_4096(conform_object *stream, const conform_work *work) {
    for (size_t i = 0; work->kind == CONFORM_KERNEL && i < work->count; i++)
        if (work->args[i].kind == CONFORM_ARG_STRUCT && work->args[i].bytes > 4096)
            return refuse("the arguments are too large");
    return reference.enqueue(stream, work);
}

FAULT("PACK-7", "Arguments are held to the old limit of 4,096 bytes") {
    faulty.enqueue = enqueue_up_to_4096;
}

typedef struct late_node {
    conform_object node;
    converted copy;
} late_node;

static void keep_pointer(conform_arg *arg, const cupact_parameter *parameter, void *room) {
    if (arg->kind == CONFORM_ARG_SCALAR)
        arg->data = memcpy(room, arg->data, parameter->bytes);
}

static conform_status add_for_later(conform_object *graph, const conform_work *work,
                                    conform_object *after, conform_object **node) {
    conform_status status = reference.graph_add(graph, work, after, node);
    for (size_t i = 0; status == CONFORM_OK && work->kind == CONFORM_KERNEL && i < work->count; i++)
        if (work->args[i].kind == CONFORM_ARG_STRUCT) {
            late_node *late = graph->handle = allocate(sizeof *late);
            late->node = **node;
            convert(work, keep_pointer, &late->copy);
        }
    return status;
}

static conform_status pack_and_instantiate(conform_object *graph, conform_object **executable) {
    late_node *late = graph->handle;
    if (late && reference.graph_edit(graph, &late->node, &late->copy.work) != CONFORM_OK)
        return CONFORM_ERROR;
    return reference.instantiate(graph, executable);
}

FAULT("PACK-8", "A node points at the caller's struct until its graph is instantiated") {
    faulty.graph_add = add_for_later;
    faulty.instantiate = pack_and_instantiate;
}

static void ignore_stride(conform_arg *arg, const cupact_parameter *parameter, void *room) {
    if (arg->kind != CONFORM_ARG_ARRAY)
        return;
    conform_array *dense = memcpy(room, arg->array, sizeof *dense);
    dense->stride = 1;
    arg->array = dense;
}

FAULT("PACK-9", "An array's stride is ignored") {
    convert_launches(ignore_stride);
}

static conform_status view_as_dense(const conform_array *array, conform_view view,
                                    conform_object **buffer) {
    return view == CONFORM_TRANSPOSED ? reference.buffer_adopt(array, buffer) : CONFORM_UNSUPPORTED;
}

FAULT("PACK-9-axes", "An array with no gaps is taken to be in row-major order") {
    faulty.array_view = view_as_dense;
}
