/* Short cuts past PyTorch's Python methods, which together would cost more than the launch.
 *
 * No layout is assumed. Each field is read at the place where the first tensor was seen to have the
 * value that Python reports. If a place or a function is not found, the answers here are "not
 * known", and torch.c asks the methods instead. */
#include "frameworks/torch_native.h"

#include <dlfcn.h>

enum {
    /* The least sizes, in words, of a tensor's Python object, its TensorImpl and its StorageImpl.
     */
    TENSOR_WORDS = sizeof(PyObject) / sizeof(void *) + 2,
    IMPLEMENTATION_WORDS = 24,
    STORAGE_WORDS = 10,
    LASTING_BITS = 8
};

/* A part of a StorageImpl. For the allocator's memory, the context is the address again. */
typedef struct allocation {
    uintptr_t address, deleter, context, device, bytes;
} allocation;

/* A c10::Stream. */
typedef struct torch_stream {
    uint64_t device, id;
} torch_stream;

/* One thread fills in each part, and then publishes it by setting `found_for`. */
static struct {
    int in_tensor, in_implementation;
    uint64_t lazy_keys;
    atomic_bool searched;
    _Atomic(const py_loaded *) found_for;
} keys;

static struct {
    int in_implementation, in_storage;
    uintptr_t deleter;
    torch_stream (*current_stream)(int8_t device);
    void (*record_stream)(uint64_t **tensor, torch_stream stream);
    atomic_bool searched;
    _Atomic(const py_loaded *) found_for;
} allocator;

/* Keys of streams, by their hash. One that another has displaced only takes the long way again. */
static _Atomic uint64_t lasting[1 << LASTING_BITS];

/* The first place that has the word, or -1. */
static int find_word(const uint64_t *words, int count, uint64_t wanted) {
    for (int place = 0; place < count; place++)
        if (words[place] == wanted)
            return place;
    return -1;
}

static uint64_t *implementation_of(PyObject *tensor) {
    return ((uint64_t **)tensor)[keys.in_tensor];
}

static bool is_readable(const py_loaded *torch, PyObject *tensor) {
    return torch && PyObject_TypeCheck(tensor, (PyTypeObject *)torch->array_type);
}

[[gnu::cold, gnu::noinline]] static void find_keys(const py_loaded *torch, PyObject *tensor) {
    unsigned long long implementation = 0, own_keys = 0, lazy_keys = 0;
    PyObject *facts = PyObject_CallMethod(torch->helper, "dispatch_keys", "O", tensor);
    if (facts && PyArg_Parse(facts, "(KKK)", &implementation, &own_keys, &lazy_keys) &&
        (keys.in_tensor = find_word((uint64_t *)tensor, TENSOR_WORDS, implementation)) >= 0 &&
        (keys.in_implementation =
             find_word(implementation_of(tensor), IMPLEMENTATION_WORDS, own_keys)) >= 0) {
        keys.lazy_keys = lazy_keys;
        keys.found_for = torch;
    }
    Py_XDECREF(facts);
    PyErr_Clear();
}

bool py_torch_may_be_lazy(const py_loaded *torch, PyObject *tensor) {
    if (!is_readable(torch, tensor))
        return true;
    if (!keys.searched && !atomic_exchange(&keys.searched, true))
        find_keys(torch, tensor);
    return keys.found_for != torch ||
           implementation_of(tensor)[keys.in_implementation] & keys.lazy_keys;
}

/* NULL if the tensor has no storage. */
static const allocation *allocation_of(PyObject *tensor) {
    const uint64_t *storage = ((uint64_t **)implementation_of(tensor))[allocator.in_implementation];
    return storage ? (const allocation *)&storage[allocator.in_storage] : nullptr;
}

static bool find_allocation(PyObject *tensor, uint64_t storage, uint64_t address, uint64_t bytes) {
    uint64_t **implementation = (uint64_t **)implementation_of(tensor);
    int place = find_word((uint64_t *)implementation, IMPLEMENTATION_WORDS, storage);
    int places = STORAGE_WORDS - sizeof(allocation) / sizeof(uint64_t);
    if (place < 0 || (allocator.in_storage = find_word(implementation[place], places, address)) < 0)
        return false;
    allocator.in_implementation = place;
    const allocation *found = allocation_of(tensor);
    allocator.deleter = found->deleter;
    return found->context == address && found->bytes == bytes;
}

/* A mangled name spells out the parameters, so a function that has changed is not found. */
static bool find_functions(const char *path) {
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return false;
    allocator.current_stream = dlsym(library, "_ZN3c104cuda20getCurrentCUDAStreamEa");
    allocator.record_stream =
        dlsym(library, "_ZN2at6native18record_stream_cudaERNS_6TensorEN3c106StreamE");
    return allocator.current_stream && allocator.record_stream;
}

void py_torch_learn_allocator(const py_loaded *torch, PyObject *tensor) {
    if (keys.found_for != torch || !is_readable(torch, tensor) || allocator.searched ||
        atomic_exchange(&allocator.searched, true))
        return;
    unsigned long long storage = 0, address = 0, bytes = 0;
    const char *path = nullptr;
    PyObject *facts = PyObject_CallMethod(torch->helper, "allocation", "O", tensor);
    if (facts && PyArg_Parse(facts, "(KKKs)", &storage, &address, &bytes, &path) &&
        find_allocation(tensor, storage, address, bytes) && find_functions(path))
        allocator.found_for = torch;
    Py_XDECREF(facts);
    PyErr_Clear();
}

static bool is_covered(const py_array *slot) {
    const allocation *memory = allocation_of(slot->value);
    if (!memory || memory->deleter != allocator.deleter || !memory->address)
        return false;
    size_t offset = (uintptr_t)slot->array.address - memory->address;
    return offset <= memory->bytes && slot->array.bytes <= memory->bytes - offset;
}

bool py_torch_is_allocators(const py_loaded *torch, const py_array *slot) {
    return allocator.found_for == torch && is_readable(torch, slot->value) && is_covered(slot);
}

void py_torch_note_lasting(py_stream_name name) {
    lasting[py_stream_hash(name, LASTING_BITS)] = py_stream_key(name);
}

/* The allocator's lock can be held around a wait for the GPU, so this needs the GIL released. The
 * number of a stream from elsewhere is its handle, and such a stream may not last. */
bool py_torch_record_current_stream(const py_array *slot) {
    torch_stream stream = allocator.current_stream((int8_t)slot->array.device);
    uint64_t *tensor = implementation_of(slot->value);
    bool lasts =
        stream.id != (uintptr_t)slot->producer.handle ||
        lasting[py_stream_hash(slot->producer, LASTING_BITS)] == py_stream_key(slot->producer);
    if (!lasts || !is_covered(slot))
        return false;
    allocator.record_stream(&tensor, stream);
    return true;
}
