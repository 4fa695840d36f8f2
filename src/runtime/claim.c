#include "claim.h"

#include <pthread.h>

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

static bool must_wait(const claim *turn) {
    for (const claim *earlier = turn->next; earlier; earlier = earlier->next)
        if (earlier->capture_id == turn->capture_id &&
            whole(earlier->family) == whole(turn->family))
            return true;
    return false;
}

void claim_begin(claim *turn, family *joining) {
    pthread_mutex_lock(&lock);
    if (joining)
        join(whole(turn->family), whole(joining));
    turn->next = claims;
    claims = turn;
    while (must_wait(turn))
        pthread_cond_wait(&claim_ended, &lock);
    pthread_mutex_unlock(&lock);
}

void claim_end(claim *turn) {
    pthread_mutex_lock(&lock);
    claim **link = &claims;
    while (*link != turn)
        link = &(*link)->next;
    *link = turn->next;
    pthread_cond_broadcast(&claim_ended);
    pthread_mutex_unlock(&lock);
}
