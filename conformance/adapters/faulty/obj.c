#include "fault.h"

static conform_status add_under_one_flag(conform_object *graph, const conform_work *work,
                                         conform_object *after, conform_object **node) {
    static atomic_bool busy;
    if (atomic_exchange(&busy, true))
        return refuse("the graph is in use by another thread");
    conform_status status = reference.graph_add(graph, work, after, node);
    busy = false;
    return status;
}

FAULT("OBJ-1", "The flag that refuses overlapping edits is one for all graphs") {
    faulty.graph_add = add_under_one_flag;
}

static conform_status wait_exclusively(conform_object *stream) {
    __atomic_add_fetch(&stream->number, 1, __ATOMIC_SEQ_CST);
    conform_status status = reference.stream_wait(stream);
    __atomic_sub_fetch(&stream->number, 1, __ATOMIC_SEQ_CST);
    return status;
}

static conform_status enqueue_unless_awaited(conform_object *stream, const conform_work *work) {
    if (__atomic_load_n(&stream->number, __ATOMIC_SEQ_CST))
        return refuse("the stream is in use by another thread");
    return reference.enqueue(stream, work);
}

FAULT("OBJ-2", "A wait claims its stream, so another thread's launch is refused") {
    faulty.stream_wait = wait_exclusively;
    faulty.enqueue = enqueue_unless_awaited;
}

/* `number` is the thread that made the graph. */
static conform_status create_for_thread(conform_object **graph) {
    conform_status status = reference.graph_create(graph);
    if (status == CONFORM_OK)
        (*graph)->number = pthread_self();
    return status;
}

static conform_status add_on_own_thread(conform_object *graph, const conform_work *work,
                                        conform_object *after, conform_object **node) {
    if (graph->number && graph->number != pthread_self())
        return refuse("the graph belongs to another thread");
    return reference.graph_add(graph, work, after, node);
}

FAULT("OBJ-3", "To keep edits apart, a graph takes nodes only from the thread that made it") {
    faulty.graph_create = create_for_thread;
    faulty.graph_add = add_on_own_thread;
}

static conform_status add_in_turn(conform_object *graph, const conform_work *work,
                                  conform_object *after, conform_object **node) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    HOLDING(&lock);
    return reference.graph_add(graph, work, after, node);
}

FAULT("OBJ-4", "Overlapping edits of a graph take turns at a mutex") {
    faulty.graph_add = add_in_turn;
}

/* `number` counts the references beyond the first. */
static conform_status share_plainly(conform_object *object, conform_object **another) {
    if (!object->object)
        return reference.share(object, another);
    object->number++;
    *another = object;
    return CONFORM_OK;
}

static void drop_plainly(conform_object *object) {
    if (!object->object || object->number-- == 0)
        reference.drop(object);
}

FAULT("OBJ-5", "The reference count is a plain integer") {
    faulty.share = share_plainly;
    faulty.drop = drop_plainly;
}

static conform_status close_if_open(conform_object *object) {
    if (cupact_is_closed(object->object))
        return refuse("the object is closed");
    return reference.close(object);
}

FAULT("OBJ-6", "A close checks that its object is open, so a second one fails") {
    faulty.close = close_if_open;
}
