/* The parts that faults share. None of them is a mistake by itself. */
#include "fault.h"

void *allocate(size_t bytes) {
    void *memory = calloc(1, bytes);
    if (!memory)
        abort();
    return memory;
}

bool host_give_up(void) {
    bool had_lock = host_locked();
    host_set_locked(false);
    return had_lock;
}

void host_return(const bool *had_lock) {
    host_set_locked(*had_lock);
}

pthread_mutex_t *mutex_take(pthread_mutex_t *mutex) {
    OUTSIDE_HOST;
    pthread_mutex_lock(mutex);
    return mutex;
}

void mutex_give_up(pthread_mutex_t *const *mutex) {
    pthread_mutex_unlock(*mutex);
}

bool context_push(void) {
    static _Atomic(CUcontext) primary;
    CUcontext context = primary;
    if (!context && cuDevicePrimaryCtxRetain(&context, 0) == CUDA_SUCCESS)
        primary = context;
    return context && cuCtxPushCurrent(context) == CUDA_SUCCESS;
}

void context_pop(const bool *pushed) {
    if (*pushed)
        cuCtxPopCurrent(&(CUcontext){nullptr});
}

cupact_status initialize_driver(void) {
    return cupact_device_count(&(int){});
}

cupact_host *own_host(void) {
    static cupact_host host;
    host = mutex_host;
    cupact_set_host(&host);
    return &host;
}

bool is_capturing(const conform_object *stream) {
    bool capturing = false;
    return cupact_stream_is_capturing(stream->object, &capturing) == CUPACT_OK && capturing;
}

conform_status mark(conform_status status, conform_object *const *made) {
    if (status == CONFORM_OK)
        (*made)->number = 1;
    return status;
}

bool is_marked(const conform_object *object) {
    return object->object && object->number;
}

const conform_work *convert(const conform_work *work, converter *each, converted *into) {
    if (work->kind != CONFORM_KERNEL)
        return work;
    size_t count = 0;
    const cupact_parameter *parameters = cupact_kernel_parameters(work->object->object, &count);
    if (count != work->count || count > sizeof into->args / sizeof *into->args)
        return work;
    for (size_t i = 0; i < count; i++) {
        conform_arg arg = work->args[i];
        each(&arg, &parameters[i], &into->rooms[i]);
        into->args[i] = arg;
    }
    into->work = *work;
    into->work.args = into->args;
    return &into->work;
}

static converter *launch_converter;

static conform_status enqueue_converted(conform_object *stream, const conform_work *work) {
    return reference.enqueue(stream, CONVERTED(work, launch_converter));
}

void convert_launches(converter *each) {
    launch_converter = each;
    faulty.enqueue = enqueue_converted;
}

void borrow(conform_arg *arg, const cupact_parameter *parameter, void *room) {
    if (arg->kind == CONFORM_ARG_BUFFER && !cupact_is_closed(arg->buffer->object))
        *arg = (conform_arg){.kind = CONFORM_ARG_ADDRESS, .data = arg->buffer->handle};
}

int relay_run(conform_payload *self, const char *text) {
    conform_payload *inner = ((relay *)self)->inner;
    return inner->run(inner, text);
}

void relay_release(conform_payload *self) {
    IN_HOST;
    relay *between = (relay *)self;
    if (!atomic_exchange(&between->released, true))
        between->inner->release(between->inner);
}

relay *relay_new(conform_payload *inner, relay_fn *run) {
    relay *self = allocate(sizeof *self);
    self->payload = (conform_payload){.run = run, .release = relay_release};
    self->inner = inner;
    return self;
}

static relay_fn *host_function_relay;

static conform_status enqueue_relayed(conform_object *stream, const conform_work *work) {
    if (work->kind != CONFORM_HOST)
        return reference.enqueue(stream, work);
    return reference.enqueue(stream, HOST_WORK(relay_new(work->payload, host_function_relay)));
}

void relay_host_functions(relay_fn *run) {
    host_function_relay = run;
    faulty.enqueue = enqueue_relayed;
}
