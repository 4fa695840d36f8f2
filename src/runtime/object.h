/* What every object starts with. Its life goes one way:
 *
 *   open       A use may begin. Being open is itself a use.
 *   closed     By a close, or by the end of the last reference. Uses that have begun go on.
 *   disposed   The last use has ended, and `dispose` has given back what the object held.
 *   finalized  Its owner has been released.
 *   freed      It has no references either, and nobody has pinned it. */
#pragma once

#include "error.h"
#include "sync.h"

/* The arguments of cupact_traverse(). */
typedef struct traversal {
    const cupact_node *nodes;
    size_t count;
    cupact_visit_fn visit;
    void *data;
} traversal;

typedef struct object_kind {
    const char *name;
    bool exclusive;
    /* Optional. Runs on the closing thread, while the object is still in use. */
    void (*on_close)(void *self);
    /* Decides where `dispose` runs. NULL: on the cleanup thread. */
    void (*hand_off)(job *disposal);
    /* Optional. It must cope with an object whose construction failed half way. */
    cupact_status (*dispose)(void *self);
    /* Optional, for an object that keeps more than its `owner`. */
    cupact_status (*traverse)(void *self, const traversal *walk);
} object_kind;

typedef struct object {
    const object_kind *kind;
    atomic_size_t references;
    atomic_size_t uses;
    atomic_int
        halves; /* One for all references, one until it is finalized, and one for each pin. */
    atomic_bool busy;
    job job;            /* Free for other work while there is a use. */
    cupact_owner owner; /* Finalized after the disposal. Set it when nothing can fail any more. */
    void *storage;      /* Freed with the struct. */
    struct object *parent; /* Pinned for as long as this struct lasts. */
    _Atomic(void *) mirror;
} object;

void object_init(object *self, const object_kind *kind);
/* Gives a zeroed object with one reference. */
cupact_status object_create(const object_kind *kind, size_t bytes, void *created);
/* Begins a use, unless the object is closed. */
cupact_status object_use(void *self);
/* Begins another use of an object that has one. */
void *object_use_again(void *self);
/* Safe on any thread and in any callback. NULL is ignored. */
void object_end_use(void *self);
void object_close(void *self);
/* Keeps the struct, though not what it holds, until it is unpinned. */
void *object_pin(void *self);
void object_unpin(object *self);
/* A `hand_off` for objects whose disposal neither enters the driver nor waits. */
void dispose_at_once(job *disposal);

cupact_status object_claim(void *self);
void object_unclaim_at(object **claimed);
void object_end_use_at(object **used);
void object_release_at(void *variable);

/* Each of these lasts until the end of its scope. */
// NOLINTBEGIN(bugprone-macro-parentheses): they declare variables
#define SCOPED(type, name) ON_EXIT(object_release_at) type *name = NULL
/* Gives away the reference of a SCOPED variable. */
#define HAND_OVER(name, to) (*(to) = (name), (name) = NULL)
#define USE(name)                                                                                  \
    REQUIRE(name);                                                                                 \
    TRY(object_use(name));                                                                         \
    ON_EXIT(object_end_use_at) object *name##_use = (object *)(name)
#define USE_EXCLUSIVELY(name)                                                                      \
    USE(name);                                                                                     \
    TRY(object_claim(name));                                                                       \
    ON_EXIT(object_unclaim_at) object *name##_claim = (object *)(name)
// NOLINTEND(bugprone-macro-parentheses)
