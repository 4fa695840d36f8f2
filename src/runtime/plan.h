/* How a kernel's arguments are checked and laid out. It never changes once made. */
#pragma once

#include <cuda.h>

#include "cupact.h"

typedef enum slot_form {
    SLOT_UNDECLARED,
    SLOT_NUMBER,
    SLOT_VECTOR,
    SLOT_STRUCT,
    SLOT_POINTER
} slot_form;

typedef struct slot {
    uint16_t offset, bytes;
    uint8_t form;
    uint8_t element; /* Of the number, of a lane, or of what is pointed to. */
    uint8_t lanes;
    uint8_t alignment; /* Of what is pointed to. */
    bool writes;
    uint32_t element_types; /* A bit for each that an array may have. */
    int64_t least, most;    /* The integers that go in as they are; none if `least` is greater. */
} slot;

typedef struct plan {
    const char *kernel_name;
    size_t count;
    size_t bytes;
    slot *slots;
    cupact_parameter parameters[];
} plan;

typedef struct plan_source {
    CUkernel kernel; /* Or else a function. */
    CUfunction function;
    const char *signature; /* May be NULL. */
    const char *ptx;       /* The text after the kernel's name in its `.entry`, or NULL. */
} plan_source;

/* Call it behind a bound door. The caller frees the plan, one block, also after a failure. */
cupact_status plan_create(const plan_source *source, plan **created);
/* Over-aligned values lie differently on different kinds of GPU, so each device is checked. */
cupact_status plan_check(const plan *made, CUfunction function);
