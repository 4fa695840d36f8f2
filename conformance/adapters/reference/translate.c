#include "translate.h"

#include <string.h>

static const cupact_type types[] = {
    [CONFORM_BOOL] = CUPACT_BOOL,
    [CONFORM_INT8] = CUPACT_INT8,
    [CONFORM_INT16] = CUPACT_INT16,
    [CONFORM_INT32] = CUPACT_INT32,
    [CONFORM_INT64] = CUPACT_INT64,
    [CONFORM_UINT8] = CUPACT_UINT8,
    [CONFORM_UINT16] = CUPACT_UINT16,
    [CONFORM_UINT32] = CUPACT_UINT32,
    [CONFORM_UINT64] = CUPACT_UINT64,
    [CONFORM_FLOAT16] = CUPACT_FLOAT16,
    [CONFORM_BFLOAT16] = CUPACT_BFLOAT16,
    [CONFORM_FLOAT32] = CUPACT_FLOAT32,
    [CONFORM_FLOAT64] = CUPACT_FLOAT64,
    [CONFORM_COMPLEX64] = CUPACT_COMPLEX64,
    [CONFORM_COMPLEX128] = CUPACT_COMPLEX128,
};

static void release_payload(void *data) {
    conform_payload *payload = data;
    payload->release(payload);
}

static int run_payload(void *data) {
    conform_payload *payload = data;
    return payload->run(payload, nullptr);
}

cupact_owner owner_of(conform_payload *payload) {
    return (cupact_owner){payload, payload ? release_payload : nullptr};
}

cupact_status hand_over(conform_payload *payload, cupact_status status) {
    if (status != CUPACT_OK && payload)
        release_payload(payload);
    return status;
}

cupact_array translate_array(const conform_array *given) {
    static const cupact_memory memories[] = {[CONFORM_DEVICE] = CUPACT_MEMORY_DEVICE,
                                             [CONFORM_PINNED] = CUPACT_MEMORY_PINNED,
                                             [CONFORM_PAGEABLE] = CUPACT_MEMORY_PAGEABLE};
    cupact_array array = {.address = given->address,
                          .type = types[given->type],
                          .memory = memories[given->memory],
                          .device = given->device,
                          .owner = owner_of(given->owner)};
    cupact_array_set_layout(&array, cupact_type_size(array.type), 1,
                            &(int64_t){(int64_t)given->length}, &(int64_t){(int64_t)given->stride});
    return array;
}

static cupact_arg translate_arg(const conform_arg *given, cupact_array *array) {
    switch (given->kind) {
    case CONFORM_ARG_SCALAR:
        return cupact_arg_scalar(types[given->type], given->data);
    case CONFORM_ARG_REAL:
        return cupact_arg_real(given->real);
    case CONFORM_ARG_STRUCT:
        return cupact_arg_bytes(given->data, given->bytes);
    case CONFORM_ARG_ADDRESS:
        return cupact_arg_address(given->data);
    case CONFORM_ARG_BUFFER:
        return cupact_arg_buffer(given->buffer->object);
    case CONFORM_ARG_ARRAY:
        *array = translate_array(given->array);
        return cupact_arg_array(array);
    case CONFORM_ARG_CONVERT: /* C has no conversions, so its caller runs them. */
        run_payload(given->payload);
        release_payload(given->payload);
        return cupact_arg_int(given->integer);
    default:
        return cupact_arg_int(given->integer);
    }
}

static cupact_status with_kernel(const conform_work *given,
                                 cupact_status (*use)(const cupact_work *, void *), void *data) {
    const conform_config *from = &given->config;
    cupact_config config = {.shared_bytes = from->shared_bytes,
                            .priority = from->priority,
                            .cooperative = from->cooperative,
                            .dependent = from->dependent};
    memcpy(config.grid, from->grid, sizeof config.grid);
    memcpy(config.block, from->block, sizeof config.block);
    memcpy(config.cluster, from->cluster, sizeof config.cluster);

    cupact_arg args[given->count + 1];
    cupact_array arrays[given->count + 1];
    for (size_t i = 0; i < given->count; i++)
        args[i] = translate_arg(&given->args[i], &arrays[i]);
    cupact_status status = use(&(cupact_work){.kind = CUPACT_WORK_KERNEL,
                                              .kernel = given->object->object,
                                              .config = &config,
                                              .args = args,
                                              .count = given->count},
                               data);
    for (size_t i = 0; i < given->count; i++)
        if (given->args[i].kind == CONFORM_ARG_ARRAY)
            hand_over(given->args[i].array->owner, status);
    return status;
}

cupact_status with_work(const conform_work *given,
                        cupact_status (*use)(const cupact_work *, void *), void *data) {
    switch (given->kind) {
    case CONFORM_KERNEL:
        return with_kernel(given, use, data);
    case CONFORM_HOST:
        return hand_over(given->payload, use(&(cupact_work){.kind = CUPACT_WORK_HOST,
                                                            .function = run_payload,
                                                            .owner = owner_of(given->payload)},
                                             data));
    case CONFORM_COPY:
        return use(&(cupact_work){.kind = CUPACT_WORK_COPY,
                                  .to = cupact_buffer_array(given->object->object),
                                  .from = cupact_buffer_array(given->from->object)},
                   data);
    case CONFORM_FILL:
        return use(&(cupact_work){.kind = CUPACT_WORK_FILL,
                                  .to = cupact_buffer_array(given->object->object),
                                  .value = given->value,
                                  .value_bytes = 1},
                   data);
    default:
        return use(&(cupact_work){.kind = CUPACT_WORK_CHILD, .child = given->object->object}, data);
    }
}
