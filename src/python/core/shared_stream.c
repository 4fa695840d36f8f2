/* Streams by their handles. All work on another library's stream goes through one Stream, which
 * reuses its fences. */
#include "core/shared_stream.h"

#include "core/errors.h"
#include "core/object.h"
#include "core/owner.h"

#include <pthread.h>

#define PER_THREAD_STREAM ((void *)2)

constexpr int MAX_SHARED_STREAMS = 4096;
constexpr int PLACE_BITS = 8;

/* By handle and device. They own nothing, so the limit may drop them at any time. */
static PyObject *shared;
/* Guards the list. It is held only while attached and around no Python call, so it cannot deadlock
 * with the GIL, and os.fork() never finds it held. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static py_own_stream *own_streams;

bool py_shared_streams_create(void) {
    shared = PyDict_New();
    return shared != nullptr;
}

static PyObject *share(PyObject *key, py_stream_name name) {
    cupact_stream *adopted = nullptr;
    if (!py_ok(cupact_stream_adopt(name.handle, name.device, py_owner(nullptr), &adopted)))
        return nullptr;
    PyObject *stream = py_wrap(py_classes.stream, adopted);
    if (!stream)
        return nullptr;
    if (PyDict_Size(shared) >= MAX_SHARED_STREAMS)
        PyDict_Clear(shared);
    return PyObject_CallMethod(shared, "setdefault", "ON", key, stream);
}

PyObject *py_shared_stream(py_stream_name name) {
    /* The driver may give a destroyed stream's handle to a stream of another device. */
    int device = name.device;
    if (device == CUPACT_CURRENT_DEVICE && !py_ok(cupact_device_current(&device)))
        return nullptr;
    static thread_local char this_thread;
    void *identity = name.handle == PER_THREAD_STREAM ? &this_thread : name.handle;
    PyObject *key = PyLong_FromUnsignedLong(py_stream_key((py_stream_name){identity, device}));
    if (!key)
        return nullptr;
    PyObject *stream = PyObject_GetItem(shared, key);
    if (!stream && PyErr_ExceptionMatches(PyExc_KeyError)) {
        PyErr_Clear();
        stream = share(key, name);
    }
    Py_DECREF(key);
    return stream;
}

cupact_stream *py_legacy_stream(int device) {
    static _Atomic(cupact_stream *) known[MAX_DEVICES];
    if ((unsigned)device < MAX_DEVICES && known[device])
        return known[device];
    cupact_stream *stream = nullptr, *first = nullptr;
    if (!py_ok(cupact_stream_adopt(LEGACY_STREAM, device, py_owner(nullptr), &stream)))
        return nullptr;
    if (atomic_compare_exchange_strong(&known[cupact_stream_device(stream)], &first, stream))
        return stream;
    cupact_release(stream);
    return first;
}

/* The first stream to come to each place stays there for good, so a reader needs no reference. */
cupact_stream *py_stream_named(py_stream_name name, PyObject **held) {
    static _Atomic(cupact_stream *) places[1 << PLACE_BITS];
    if (name.handle == LEGACY_STREAM)
        return py_legacy_stream(name.device);
    _Atomic(cupact_stream *) *place = &places[py_stream_hash(name, PLACE_BITS)];
    cupact_stream *known = *place;
    if (known && py_same_stream(py_name_of(known), name))
        return known;
    if (!(*held = py_shared_stream(name)))
        return nullptr;
    cupact_stream *stream = py_handle(*held);
    if (!known && name.handle != PER_THREAD_STREAM &&
        atomic_compare_exchange_strong(place, &known, stream))
        cupact_retain(stream);
    return stream;
}

void py_list_own_stream(py_own_stream *stream) {
    pthread_mutex_lock(&lock);
    if ((stream->next = own_streams))
        own_streams->link = &stream->next;
    stream->link = &own_streams;
    own_streams = stream;
    pthread_mutex_unlock(&lock);
}

void py_unlist_own_stream(py_own_stream *stream) {
    pthread_mutex_lock(&lock);
    if (stream->link && (*stream->link = stream->next))
        stream->next->link = stream->link;
    pthread_mutex_unlock(&lock);
}

bool py_preserve_stream(void *handle) {
    bool found = false;
    pthread_mutex_lock(&lock);
    for (const py_own_stream *own = own_streams; own && !found; own = own->next)
        found = cupact_stream_handle(own->object.handle) == handle &&
                cupact_stream_preserve(own->object.handle);
    pthread_mutex_unlock(&lock);
    return found;
}
