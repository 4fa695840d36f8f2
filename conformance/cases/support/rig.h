/* Copies of graphs and updates of executables. */
#pragma once

#include "owner.h"

/* One of these two, or executable_of(). */
typedef conform_object *copy_fn(conform_object *graph);
conform_object *clone_of(conform_object *graph);
conform_object *parent_of(conform_object *graph);

/* A graph of one added node, and an executable made from it. */
typedef struct rig {
    owner *first;
    conform_object *graph, *node, *executable;
} rig;
rig rig_new(owner_kind kind);

/* The ways to give an executable other work. It is then alone in keeping that. */
typedef void update_fn(const rig *it, owner *given);
void edit_executable(const rig *it, owner *given);
void update_executable(const rig *it, owner *given);

typedef struct pending_update {
    update_fn *update; /* The case sets only this. */
    rig rig;
    owner *replaced, *given;
    latch *gate;
    task *updater;
} pending_update;
/* Replaces an array that only the executable keeps, while a launch that uses it is stalled. */
void update_in_flight(pending_update *it);
void let_launch_end(const pending_update *it);
