/* The linker sends the runtime's requests for memory and threads here. */
#include <errno.h>
#include <pthread.h>

#include "test.h"

static thread_local size_t requests;
static thread_local int to_skip, to_fail, failures;
static atomic_long blocks;

size_t heap_requests(void) {
    return requests;
}

long heap_blocks(void) {
    return blocks;
}

void heap_fail(int skip, int times) {
    to_skip = skip;
    to_fail = times;
    failures = 0;
}

int heap_failures(void) {
    return failures;
}

static bool must_fail(void) {
    requests++;
    if (to_fail == 0 || to_skip-- > 0)
        return false;
    to_fail -= to_fail > 0;
    failures++;
    errno = ENOMEM;
    return true;
}

void *__real_realloc(void *memory, size_t bytes);
void __real_free(void *memory);
int __real_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);

void *__wrap_realloc(void *memory, size_t bytes) {
    bool is_new = !memory;
    void *moved = must_fail() ? nullptr : __real_realloc(memory, bytes);
    blocks += moved && is_new;
    return moved;
}

void *__wrap_reallocarray(void *memory, size_t count, size_t size) {
    return __wrap_realloc(memory, count * size);
}

void *__wrap_malloc(size_t bytes) {
    return __wrap_realloc(nullptr, bytes);
}

void *__wrap_calloc(size_t count, size_t size) {
    void *memory = __wrap_realloc(nullptr, count * size);
    return memory ? memset(memory, 0, count * size) : nullptr;
}

void __wrap_free(void *memory) {
    blocks -= memory != nullptr;
    __real_free(memory);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*body)(void *), void *data) {
    return must_fail() ? EAGAIN : __real_pthread_create(thread, attributes, body, data);
}
