/* An object has three counts. References are the callers'. Uses are those of running calls, work in
 * flight, graphs and other objects. Weak references keep only the struct. Its life goes one way:
 *
 *   open       A use may begin. Being open is itself a use.
 *   closed     By a close, or by the end of the last reference. Uses that have begun go on.
 *   disposed   The last use has ended, and `dispose` has given back what the object held.
 *   finalized  Its owner has been released.
 *   freed      The weak count is 0. All references together count as one weak reference, and so
 *              does the time until the object is finalized. */
#include "core.h"

/* OBJ-1: objects share nothing here. OBJ-2, OBJ-5: the counts are atomic. Each decrement pairs with
 * the later ones of the same count, so whoever reaches zero sees all that the others did. The open
 * bit is part of `uses`, so that no use can begin after a close. */
constexpr size_t OPEN_BIT = (size_t)1 << 63;

void object_init(object *self, const object_kind *kind) {
    self->kind = kind;
    atomic_init(&self->references, 1);
    atomic_init(&self->uses, OPEN_BIT | 1);
    atomic_init(&self->weak_count, 2);
}

cupact_status object_create(const object_kind *kind, size_t bytes, void *created) {
    /* A release has no way to fail, so the thread that it needs starts now. */
    if (!kind->schedule)
        TRY(cleanup_start());
    void *self = calloc(1, bytes);
    if (!self)
        return OUT_OF_HOST_MEMORY();
    object_init(self, kind);
    memcpy(created, &self, sizeof self);
    return CUPACT_OK;
}

void object_release_weak(object *self) {
    while (self && atomic_fetch_sub(&self->weak_count, 1) == 1) {
        object *parent = self->parent;
        free(self->storage);
        free(self);
        self = parent;
    }
}

static void finalize(job *finalizer) {
    object *self = CONTAINER_OF(finalizer, object, job);
    self->owner.release(self->owner.data);
    object_release_weak(self);
}

static void dispose(job *disposal) {
    object *self = CONTAINER_OF(disposal, object, job);
    assert(self->uses == 0);
    if (self->kind->dispose)
        error_hook_cleanup(self->kind->dispose(self), self->kind->name);
    if (self->owner.release) {
        self->job.run = finalize;
        cleanup_finalize(&self->job);
    } else {
        object_release_weak(self);
    }
}

void *object_retain_weak(void *self) {
    ((object *)self)->weak_count++;
    return self;
}

void dispose_at_once(job *disposal) {
    disposal->run(disposal);
}

cupact_status object_use(void *self) {
    object *base = self;
    /* Only a first guess, which the exchange checks. */
    size_t uses = atomic_load_explicit(&base->uses, memory_order_relaxed);
    do {
        if (!(uses & OPEN_BIT)) /* OBJ-6 */
            return FAIL(CUPACT_ERROR_CLOSED, "the %s is closed", base->kind->name);
    } while (!atomic_compare_exchange_weak(&base->uses, &uses, uses + 1));
    return CUPACT_OK;
}

void *object_use_again(void *self) {
    assert(cupact_use_count(self) > 0);
    atomic_fetch_add(&((object *)self)->uses, 1);
    return self;
}

/* CALL-4, CLEAN-7: whoever ends the last use only hands the object on. GRAPH-8: once. */
void object_end_use(void *self) {
    object *base = self;
    if (!base || atomic_fetch_sub(&base->uses, 1) != 1)
        return;
    base->job.run = dispose;
    (base->kind->schedule ? base->kind->schedule : cleanup_defer)(&base->job);
}

void object_close(void *self) {
    object *base = self;
    if (!(atomic_fetch_and(&base->uses, ~OPEN_BIT) & OPEN_BIT))
        return;
    if (base->kind->on_close)
        base->kind->on_close(self);
    object_end_use(self);
}

/* OBJ-4. The exchange pairs with the store that cleared the flag, so each thread sees what the one
 * before it did, which OBJ-3 relies on. */
cupact_status object_begin_exclusive(void *self) {
    object *base = self;
    if (atomic_exchange(&base->busy, true))
        return FAIL(CUPACT_ERROR_BUSY,
                    "the %s is in use by another thread or call; concurrent uses of one %s must "
                    "be synchronized",
                    base->kind->name, base->kind->name);
    return CUPACT_OK;
}

void object_end_exclusive_at(object **busy) {
    atomic_store_explicit(&(*busy)->busy, false, memory_order_release);
}

void object_end_use_at(object **used) {
    object_end_use(*used);
}

void object_release_at(void *variable) {
    void *self = nullptr;
    memcpy(&self, variable, sizeof self);
    cupact_release(self);
}

void *cupact_retain(void *self) {
    if (self)
        atomic_fetch_add(&((object *)self)->references, 1);
    return self;
}

void cupact_release(void *self) {
    object *base = self;
    if (base && atomic_fetch_sub(&base->references, 1) == 1) {
        object_close(base);
        object_release_weak(base);
    }
}

cupact_status cupact_close(void *self) {
    object *target = self;
    TRY_NOT_NULL(target);
    bool is_exclusive = target->kind->exclusive && !cupact_is_closed(target);
    if (is_exclusive)
        TRY(object_begin_exclusive(target));
    object_close(target);
    if (is_exclusive)
        object_end_exclusive_at(&target);
    return CUPACT_OK;
}

size_t cupact_use_count(const void *self) {
    return self ? atomic_load(&((object *)self)->uses) & ~OPEN_BIT : 0;
}

bool cupact_is_closed(const void *self) {
    return !self || !(atomic_load(&((object *)self)->uses) & OPEN_BIT);
}

/* CLEAN-10 */
cupact_status cupact_traverse(void *self, const cupact_node *nodes, size_t count,
                              cupact_visit_fn visit, void *data) {
    object *target = self;
    TRY_NOT_NULL(target);
    TRY_NOT_NULL(visit);
    if (target->kind->traverse)
        return target->kind->traverse(self, &(traversal){nodes, count, visit, data});
    if (target->owner.release)
        visit(data, 0, nullptr, target->owner);
    return CUPACT_OK;
}

void cupact_set_mirror(void *self, void *mirror) {
    if (self && mirror)
        object_use_again(self);
    if (self && atomic_exchange(&((object *)self)->mirror, mirror))
        object_end_use(self);
}

void *cupact_mirror(const void *self) {
    return self ? ((const object *)self)->mirror : nullptr;
}
