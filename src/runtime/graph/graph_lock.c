/* All requests are in one list. A request is waiting while an earlier one is for the same family or
 * capture, then holds the lock, and leaves the list when it unlocks. So turns go in the order of
 * asking, and a busy thread starves nobody.
 *
 * A holder may be waiting for the GPU, so the cleanup thread never waits for one (CLEAN-7). If a
 * dropped graph's family is locked, it delegates the graph to the latest request. That thread
 * destroys the handle before it unlocks, and sends the graph back to be disposed of again. */
#include "graph.h"

/* It guards the list and the families' trees. The cleanup thread and all families take it. A driver
 * call under it would make them all wait for a host function, which may be waiting for one of
 * them. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t unlocked = PTHREAD_COND_INITIALIZER;
static graph_lock *latest;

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
    smaller->base.parent = object_retain_weak(larger);
    larger->roots_joined += smaller->roots_joined + 1;
}

/* The latest of the earlier requests for the same lock. */
static graph_lock *rival_of(const graph_lock *request) {
    for (graph_lock *other = request->earlier; other; other = other->earlier)
        if (other->capture_id == request->capture_id &&
            root_of(other->member) == root_of(request->member))
            return other;
    return nullptr;
}

void graph_lock_acquire(graph_lock *request, driver_graph *joining) {
    assert(this_thread.role != ROLE_HOST_FUNCTION && !(joining && !request->member));
    if (request->member)
        object_retain_weak(request->member); /* Its holder may replace it with a clone. */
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

void graph_lock_release(graph_lock *request) {
    pthread_mutex_lock(&mutex);
    for (job *disposal; (disposal = job_pop(&request->delegated));) {
        pthread_mutex_unlock(&mutex);
        driver_graph *dropped = CONTAINER_OF(disposal, driver_graph, base.job);
        /* After a failure, the cleanup thread tries again, where the error hook can hear of it. */
        if (destroy_handle(dropped) == CUDA_SUCCESS) {
            dropped->graph = nullptr;
            dropped->executable = nullptr;
        }
        cleanup_defer(disposal);
        pthread_mutex_lock(&mutex);
    }
    graph_lock **link = &latest;
    while (*link != request)
        link = &(*link)->earlier;
    *link = request->earlier;
    pthread_cond_broadcast(&unlocked);
    pthread_mutex_unlock(&mutex);
    object_release_weak((object *)request->member);
}

/* Either way it takes a weak reference to the member: for the lock, or for its second disposal. */
static bool lock_or_delegate(graph_lock *request) {
    object *member = object_retain_weak(request->member);
    pthread_mutex_lock(&mutex);
    request->earlier = latest;
    graph_lock *rival = rival_of(request);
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
    TRY_SCOPE(scope_open_on, dropped->gpu);
    graph_lock request = {.member = dropped};
    if (!lock_or_delegate(&request))
        return CUPACT_OK;
    CUresult result = destroy_handle(dropped);
    graph_lock_release(&request);
    return driver_check(dropped->executable ? "cuGraphExecDestroy" : "cuGraphDestroy", result);
}

cupact_status driver_graph_create(device *gpu, driver_graph *relative, driver_graph **created) {
    static const object_kind kind = {.name = "graph", .dispose = dispose};
    TRY(object_create(&kind, sizeof **created, created));
    (*created)->gpu = gpu;
    pthread_mutex_lock(&mutex);
    (*created)->base.parent = relative ? object_retain_weak(root_of(relative)) : nullptr;
    pthread_mutex_unlock(&mutex);
    return CUPACT_OK;
}
