/* Something for a graph to own, with work that uses it and a way to tell whether it is alive. */
#pragma once

#include "reuse.h"
#include "scene.h"

typedef enum owner_kind {
    OWNED_CALLBACK, /* A host function's data. */
    OWNED_ARRAY,    /* Another library's memory, as a kernel's argument. */
    OWNED_BUFFER,   /* The library's own memory, likewise. */
    OWNED_CODE,     /* A kernel, from a library of its own. */
    OWNED_NOTHING,  /* A launch with an address alone: only its work is of use. */
} owner_kind;

typedef struct owner {
    owner_kind kind;
    conform_work work; /* Each run adds 1 to owner_runs(). */
    conform_arg args[2];
    probe *life; /* Of a callback or an array. */
    tracked memory;
    void *counter;
    conform_object *references[2];
    size_t unloads;
} owner;

owner *owner_new(owner_kind kind);
/* Drops the case's own references. */
void owner_hand_over(owner *subject);
int owner_runs(const owner *subject);
/* It lets cleanup catch up first. */
bool owner_is_alive(owner *subject);
void expect_owner_gone(owner *subject, const char *when);

/* A graph of one node. `node` may be NULL. */
conform_object *graph_added(const conform_work *work, conform_object **node);
conform_object *graph_captured(const conform_work *work);
/* A graph, made in whichever way the library has, that alone keeps the owner. */
conform_object *graph_given(owner *subject);
/* The same, once it is seen to do so. With `node`, that is an added one. */
conform_object *graph_owning(owner *subject, conform_object **node);
/* For rules about how and when a graph lets go: a control shows first that it does at all. */
void require_graphs_release(owner_kind kind);
conform_object *executable_of(conform_object *graph);
/* Drops the graph for an executable, which has run once and is seen to keep the owner. */
conform_object *executable_owning(owner *subject, conform_object *graph);
/* One stream for the whole case. */
conform_object *replay_stream(void);
/* Launches there, and waits. */
void replay(conform_object *executable);
/* The owner must be alive, and `launch(data)` must do its work once. `why` says who keeps it. */
void expect_works_by(owner *subject, void (*launch)(void *data), void *data, const char *why);
void expect_works(owner *subject, conform_object *executable, const char *why);

/* Launches behind a latch, and drops the executable while that launch is pending. It must have
 * run before, since a first launch may wait for the whole GPU. */
latch *drop_in_flight(conform_object *executable);
/* The same, for other rules than GRAPH-3: the launch is seen to keep `life`. */
latch *drop_keeping_in_flight(conform_object *executable, const probe *life);
