/* All requests are in one list. A request is waiting while an earlier one is for the same family or
 * capture, then holds the lock, and leaves the list when it unlocks. So turns go in the order of
 * asking, and a busy thread starves nobody.
 *
 * A holder may be waiting for the GPU, so the cleanup thread never waits for one (CLEAN-7). If a
 * dropped graph's family is locked, it delegates the graph to the latest request. That thread
 * destroys the handle before it unlocks, and sends the graph back to be disposed of again. */
#include "claim.h"

#include <assert.h>
#include <pthread.h>

#include "cleanup.h"
#include "door.h"

/* It guards the list and the families' trees. The cleanup thread and all families take it, so a
 * driver call under it would make them all wait for a host function that may be waiting for them.
 */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t unlocked = PTHREAD_COND_INITIALIZER;
static claim *latest;

static driver_graph *root_of(driver_graph *member) {
    while (member && member->base.parent)
        member = (driver_graph *)member->base.parent;
    return member;
}

/* The smaller joins the larger, which keeps the trees flat. */
static void join(driver_graph *first, driver_graph *second) {
    if (first == second)
        return;
    driver_graph *larger = first->roots_joined >= second->roots_joined ? first : second;
    driver_graph *smaller = larger == first ? second : first;
    smaller->base.parent = object_pin(larger);
    larger->roots_joined += smaller->roots_joined + 1;
}

/* The latest of the earlier requests for the same lock. */
static claim *rival_of(const claim *request) {
    for (claim *other = request->earlier; other; other = other->earlier)
        if (other->capture_id == request->capture_id &&
            root_of(other->member) == root_of(request->member))
            return other;
    return NULL;
}

void claim_begin(claim *request, driver_graph *joining) {
    assert(this_thread.role != ROLE_HOST_FUNCTION);
    if (request->member)
        object_pin(request->member); /* Its holder may replace it with a clone. */
    pthread_mutex_lock(&mutex);
    if (joining)
        join(root_of(request->member), root_of(joining));
    request->earlier = latest;
    latest = request;
    while (rival_of(request))
        pthread_cond_wait(&unlocked, &mutex);
    pthread_mutex_unlock(&mutex);
}

static CUresult destroy_handle(driver_graph *member) {
    return member->executable ? driver.cuGraphExecDestroy(member->executable)
                              : driver.cuGraphDestroy(member->graph);
}

void claim_end(claim *request) {
    pthread_mutex_lock(&mutex);
    for (job *disposal; (disposal = job_pop(&request->delegated));) {
        pthread_mutex_unlock(&mutex);
        driver_graph *dropped = CONTAINER_OF(disposal, driver_graph, base.job);
        /* After a failure, the cleanup thread tries again, where it can report. */
        if (destroy_handle(dropped) == CUDA_SUCCESS) {
            dropped->graph = NULL;
            dropped->executable = NULL;
        }
        cleanup_defer(disposal);
        pthread_mutex_lock(&mutex);
    }
    claim **link = &latest;
    while (*link != request)
        link = &(*link)->earlier;
    *link = request->earlier;
    pthread_cond_broadcast(&unlocked);
    pthread_mutex_unlock(&mutex);
    object_unpin((object *)request->member);
}

/* Either way it pins the member: for the lock, or for its second disposal. */
static bool lock_or_delegate(claim *request) {
    object *member = object_pin(request->member);
    pthread_mutex_lock(&mutex);
    request->earlier = latest;
    claim *rival = rival_of(request);
    if (rival) {
        member->job.next = rival->delegated;
        rival->delegated = &member->job;
    } else {
        latest = request;
    }
    pthread_mutex_unlock(&mutex);
    return !rival;
}

static cupact_status dispose(void *self) {
    driver_graph *dropped = self;
    if (!dropped->graph && !dropped->executable)
        return CUPACT_OK;
    OPEN_ON(entry, dropped->gpu);
    claim request = {.member = dropped};
    if (!lock_or_delegate(&request))
        return CUPACT_OK;
    CUresult result = destroy_handle(dropped);
    claim_end(&request);
    return driver_check(dropped->executable ? "cuGraphExecDestroy" : "cuGraphDestroy", result);
}

cupact_status driver_graph_create(device *gpu, driver_graph *relative, driver_graph **created) {
    static const object_kind kind = {.name = "graph", .dispose = dispose};
    TRY(object_create(&kind, sizeof **created, created));
    (*created)->gpu = gpu;
    pthread_mutex_lock(&mutex);
    (*created)->base.parent = relative ? object_pin(root_of(relative)) : NULL;
    pthread_mutex_unlock(&mutex);
    return CUPACT_OK;
}
