#include "claim.h"

#include <pthread.h>

#include "cleanup.h"
#include "door.h"
#include "report.h"

struct family {
    object base;
    family *joined; /* A reference to the family that it became part of. */
    size_t joiners;
};

/* A leaf, for the claims and for how families are joined. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t claim_ended = PTHREAD_COND_INITIALIZER;
/* Newest first. Turns go in the order of asking, so a busy thread cannot starve cleanup. */
static claim *claims;

static cupact_status dispose(void *self) {
    cupact_release(((family *)self)->joined);
    return CUPACT_OK;
}

cupact_status family_create(family **created) {
    static const object_kind kind = {
        .name = "family", .hand_off = dispose_at_once, .dispose = dispose};
    return object_create(&kind, sizeof **created, created);
}

static family *whole(family *part) {
    while (part && part->joined)
        part = part->joined;
    return part;
}

/* The smaller joins the larger, which keeps the chains short. */
static void join(family *first, family *second) {
    if (first == second)
        return;
    family *larger = first->joiners >= second->joiners ? first : second;
    family *smaller = larger == first ? second : first;
    smaller->joined = cupact_retain(larger);
    larger->joiners += smaller->joiners + 1;
}

static claim *newest_rival(const claim *turn) {
    for (claim *earlier = turn->next; earlier; earlier = earlier->next)
        if (earlier->capture_id == turn->capture_id &&
            whole(earlier->family) == whole(turn->family))
            return earlier;
    return NULL;
}

void claim_begin(claim *turn, family *joining) {
    pthread_mutex_lock(&lock);
    if (joining)
        join(whole(turn->family), whole(joining));
    turn->next = claims;
    claims = turn;
    while (newest_rival(turn))
        pthread_cond_wait(&claim_ended, &lock);
    pthread_mutex_unlock(&lock);
}

void claim_end(claim *turn) {
    pthread_mutex_lock(&lock);
    for (job *destruction; (destruction = job_pop(&turn->left_to_us));) {
        pthread_mutex_unlock(&lock);
        destruction->run(destruction);
        pthread_mutex_lock(&lock);
    }
    claim **link = &claims;
    while (*link != turn)
        link = &(*link)->next;
    *link = turn->next;
    pthread_cond_broadcast(&claim_ended);
    pthread_mutex_unlock(&lock);
}

static void begin_destruction(job *destruction);

/* No report can be made under a claim, so the cleanup thread makes it afterwards. What fails on a
 * caller's thread, which may be bound to another device, it first tries again itself. */
static void destroy(job *destruction) {
    relative *member = CONTAINER_OF(destruction, relative, destruction);
    if (member->executable)
        member->destroyed = driver.cuGraphExecDestroy(member->executable);
    else if (member->graph)
        member->destroyed = driver.cuGraphDestroy(member->graph);
    destruction->run = begin_destruction;
    bool try_again = member->destroyed != CUDA_SUCCESS && !this_thread.is_worker;
    cleanup_defer(try_again ? destruction : &member->base.job);
}

/* CLEAN-7: a claim's holder may be waiting for the GPU, so cleanup leaves the work to that one. */
static cupact_status destroy_without_waiting(relative *member) {
    OPEN_ON(entry, member->gpu);
    member->destruction = (job){.run = destroy};
    pthread_mutex_lock(&lock);
    claim turn = {.family = member->family, .next = claims, .left_to_us = &member->destruction};
    claim *rival = newest_rival(&turn);
    if (rival) {
        member->destruction.next = rival->left_to_us;
        rival->left_to_us = &member->destruction;
    } else {
        claims = &turn;
    }
    pthread_mutex_unlock(&lock);
    if (!rival)
        claim_end(&turn);
    return CUPACT_OK;
}

static void begin_destruction(job *destruction) {
    relative *member = CONTAINER_OF(destruction, relative, destruction);
    cupact_status status = destroy_without_waiting(member);
    report_cleanup(status, "graph");
    if (status != CUPACT_OK)
        cleanup_defer(&member->base.job);
}

static void hand_off_relative(job *disposal) {
    relative *member = CONTAINER_OF(disposal, relative, base.job);
    member->destruction.run = begin_destruction;
    cleanup_defer(&member->destruction);
}

static cupact_status dispose_relative(void *self) {
    relative *member = self;
    cupact_release(member->family);
    return driver_check(member->executable ? "cuGraphExecDestroy" : "cuGraphDestroy",
                        member->destroyed);
}

cupact_status relative_create(device *gpu, family *relatives, relative **created) {
    static const object_kind kind = {
        .name = "graph", .hand_off = hand_off_relative, .dispose = dispose_relative};
    SCOPED(relative, member);
    TRY(object_create(&kind, sizeof *member, &member));
    member->gpu = gpu;
    member->family = cupact_retain(relatives);
    *created = object_use_again(member);
    return CUPACT_OK;
}
