/* Shows the cycle collector what the runtime keeps (CLEAN-10).
 *
 * A runtime object that leads to a Python object gets one mirror. The mirror reports the runtime's
 * references to Python objects as its own. Each use of the runtime object that we know of gets a
 * link to the mirror: a wrapper has one for its buffer or stream, or for each node of its graph,
 * and a mirror has one for each object that its own object uses.
 *
 * A launch in flight, an export or another library's graph is a use with no link. While there is
 * one, the mirror must count as reachable. So a link holds two references to its mirror, and
 * reports the second only if every use has a link. Other threads begin and end uses during a
 * collection, but that is harmless: the collector always finds the first reference.
 *
 * A missing link only keeps a cycle alive, so running out of memory here is no error. A link that
 * outlasts its use would hide another use, so it goes before the call that ended the use returns.
 * Until then the caller keeps it reachable. */
#include "core/cycles.h"

#include "core/owner.h"
#include "core/wrappers.h"

/* A longer chain of slices or child graphs is followed only by the mirrors that it has. */
constexpr int MAX_DEPTH = 4;

typedef struct mirror {
    PyObject_HEAD void *object; /* NULL unless this is its mirror now. */
    size_t link_count;          /* Of those that lead here. */
    PyObject *links;            /* A list of those that lead on, or NULL. */
} mirror;

typedef struct mirror_link {
    PyObject_HEAD mirror *target;
} mirror_link;

#ifdef Py_GIL_DISABLED
/* A leaf, for each object's mirror and its count of links. No Python code runs under it. */
static PyMutex lock;
#else
#define PyMutex_Lock(lock)
#define PyMutex_Unlock(lock)
#endif

typedef struct collector {
    visitproc visit;
    void *arg;
    int result;
} collector;

static void report_owner(void *data, cupact_node Py_UNUSED(node), void *Py_UNUSED(object),
                         cupact_owner owner) {
    collector *gc = data;
    PyObject *kept = py_owned_object(owner);
    if (kept && !gc->result)
        gc->result = gc->visit(kept, gc->arg);
}

static int traverse_mirror(PyObject *object, visitproc visit, void *arg) {
    const mirror *self = (mirror *)object;
    Py_VISIT(self->links);
    collector gc = {visit, arg, 0};
    if (self->object) /* It is no graph, so this cannot fail. */
        (void)cupact_traverse(self->object, nullptr, 0, report_owner, &gc);
    return gc.result;
}

static void deallocate_mirror(PyObject *self) {
    PyObject_GC_UnTrack(self);
    Py_XDECREF(((mirror *)self)->links);
    PyObject_GC_Del(self);
}

static int traverse_link(PyObject *self, visitproc visit, void *arg) {
    mirror *target = ((mirror_link *)self)->target;
    Py_VISIT(target);
    /* The mirror has a use of its own. */
    if (target && cupact_use_count(target->object) == target->link_count + 1)
        Py_VISIT(target);
    return 0;
}

/* The runtime releases what the last link led to, so no finalizer runs here (CLEAN-2). */
static void deallocate_link(PyObject *self) {
    PyObject_GC_UnTrack(self);
    mirror *target = ((mirror_link *)self)->target;
    PyObject_GC_Del(self);
    if (!target)
        return;
    PyMutex_Lock(&lock);
    if (--target->link_count == 0) {
        cupact_set_mirror(target->object, nullptr);
        target->object = nullptr;
    }
    PyMutex_Unlock(&lock);
    Py_DECREF(target);
    Py_DECREF(target);
}

#define COLLECTED_TYPE(name, layout, traverse, deallocate)                                         \
    {TYPE_HEAD,                                                                                    \
     .tp_name = "cupact." name,                                                                    \
     .tp_basicsize = sizeof(layout),                                                               \
     .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,                                          \
     .tp_traverse = (traverse),                                                                    \
     .tp_dealloc = (deallocate)}

static PyTypeObject mirror_type =
    COLLECTED_TYPE("_Mirror", mirror, traverse_mirror, deallocate_mirror);
static PyTypeObject link_type =
    COLLECTED_TYPE("_Link", mirror_link, traverse_link, deallocate_link);

bool py_cycles_prepare(void) {
    return PyType_Ready(&mirror_type) == 0 && PyType_Ready(&link_type) == 0;
}

/* Links to the object's mirror. If it has none, `spare` becomes that, unless it is NULL. */
static PyObject *new_link(void *object, mirror *spare) {
    mirror_link *link = (mirror_link *)PyType_GenericAlloc(&link_type, 0);
    if (!link)
        return nullptr;
    PyMutex_Lock(&lock);
    if (spare && !cupact_mirror(object))
        cupact_set_mirror(spare->object = object, spare);
    if ((link->target = cupact_mirror(object))) {
        link->target->link_count++;
        Py_INCREF(link->target);
        Py_INCREF(link->target);
    }
    PyMutex_Unlock(&lock);
    return (PyObject *)link;
}

typedef struct survey {
    int depth;
    bool has_container;
    PyObject *links;
} survey;

static PyObject *link_to(void *object, int depth);

static void note_held(void *data, cupact_node Py_UNUSED(node), void *object, cupact_owner owner) {
    survey *found = data;
    PyObject *kept = py_owned_object(owner);
    found->has_container |= kept && PyObject_IS_GC(kept);
    PyObject *link = object ? link_to(object, found->depth + 1) : nullptr;
    if (link && (found->links || (found->links = PyList_New(0))))
        (void)PyList_Append(found->links, link);
    Py_XDECREF(link);
}

/* NULL if the object leads to nothing that could be part of a cycle. */
static PyObject *link_to(void *object, int depth) {
    if (cupact_mirror(object))
        return new_link(object, nullptr);
    survey found = {.depth = depth};
    if (depth < MAX_DEPTH)
        (void)cupact_traverse(object, nullptr, 0, note_held, &found);
    if (!found.has_container && !found.links)
        return nullptr;
    mirror *spare = (mirror *)PyType_GenericAlloc(&mirror_type, 0);
    if (spare)
        spare->links = Py_XNewRef(found.links);
    PyObject *link = spare ? new_link(object, spare) : nullptr;
    Py_XDECREF(found.links);
    Py_XDECREF(spare);
    return link;
}

static void set_link(PyObject *links, cupact_node node, PyObject *link) {
    PyObject *key = PyLong_FromUnsignedLong(node);
    if (key)
        (void)PyDict_SetItem(links, key, link);
    Py_XDECREF(key);
}

static void link_node(void *links, cupact_node node, void *work, cupact_owner Py_UNUSED(owner)) {
    PyObject *link = link_to(work, 0);
    if (link)
        set_link(links, node, link);
    Py_XDECREF(link);
}

void py_unlink_nodes(PyObject *self, const cupact_node *nodes, size_t count) {
    PyObject *links = ((py_object *)self)->links;
    bool unlinked = nodes != nullptr;
    for (size_t i = 0; unlinked && links && PyDict_GET_SIZE(links) && i < count; i++) {
        PyObject *key = PyLong_FromUnsignedLong(nodes[i]);
        unlinked = key && (!PyDict_Contains(links, key) || PyDict_DelItem(links, key) == 0);
        Py_XDECREF(key);
        PyErr_Clear();
    }
    if (links && !unlinked)
        PyDict_Clear(links);
}

/* If another thread's call is in the way, these nodes stay without links. */
void py_link_nodes(PyObject *self, const cupact_node *nodes, size_t count) {
    PyObject *links = ((py_object *)self)->links;
    py_unlink_nodes(self, nodes, count);
    if (links)
        (void)cupact_traverse(py_handle(self), nodes, count, link_node, links);
    PyErr_Clear();
}

static bool has_nodes(PyObject *self) {
    return Py_IS_TYPE(self, py_classes.graph) || Py_IS_TYPE(self, py_classes.executable);
}

void py_link_wrapper(PyObject *self) {
    PyObject *link = has_nodes(self) ? nullptr : link_to(py_handle(self), 0);
    PyObject *links = link || has_nodes(self) ? PyDict_New() : nullptr;
    ((py_object *)self)->links = Py_XNewRef(links); /* Its second reference, like a link's. */
    if (links && link)
        set_link(links, 0, link);
    else if (links)
        py_link_nodes(self, nullptr, 0);
    Py_XDECREF(link);
    PyErr_Clear();
}

int py_traverse_wrapper(PyObject *self, visitproc visit, void *arg) {
    PyObject *links = ((py_object *)self)->links;
    Py_VISIT(links);
    /* An executable has other uses while a launch is in flight. */
    if (links && !cupact_is_closed(py_handle(self)) &&
        (!has_nodes(self) || cupact_use_count(py_handle(self)) == 1))
        Py_VISIT(links);
    return 0;
}

/* A graph can be its own node's argument. Only closing it ends the runtime's reference then. */
int py_clear_wrapper(PyObject *self) {
    if (has_nodes(self) && cupact_close(py_handle(self)) == CUPACT_OK)
        py_unlink_nodes(self, nullptr, 0);
    return 0;
}

void py_unlink_wrapper(PyObject *self) {
    PyObject *links = ((py_object *)self)->links;
    Py_XDECREF(links);
    Py_XDECREF(links);
}
