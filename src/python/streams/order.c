/* Chooses a call's stream, and orders it with the streams that other libraries are using
 * (LAUNCH-10).
 *
 * Each of those streams is a source: an array's producer, a framework's current stream, or this
 * thread's open capture. Work that names no stream goes to one source, and is ordered before and
 * after the others. Work on a named stream waits for them all. A framework's default stream is a
 * source only if the call has one of its arrays, or shared memory that names no producer. */
#include "streams/order.h"

#include "core/errors.h"
#include "core/shared_stream.h"
#include "core/stream_name.h"
#include "core/turn.h"
#include "core/wrappers.h"
#include "frameworks/loaded.h"
#include "frameworks/table.h"
#include "protocols/read_dlpack.h"
#include "streams/capture.h"
#include "streams/foreign_stream.h"
#include "streams/sharing.h"

typedef struct source {
    py_stream_name name;
    const py_array *slot; /* The first array that it produces, or NULL. */
    bool is_own_capture;
    PyObject *stream; /* Set with `capture`, and only if there is more to do than to use it. */
    uint64_t capture;
} source;

typedef struct sources {
    source *items;
    size_t count;
    bool has_frameworks;
} sources;

static const cupact_array *array_in(const cupact_arg *arg) {
    return arg->kind == CUPACT_ARG_ARRAY || arg->kind == CUPACT_ARG_KEPT ? arg->as.array : nullptr;
}

/* An array on another device than the first is left for the runtime to refuse. */
static void survey_arrays(py_call *call) {
    for (size_t i = 0; i < call->count; i++) {
        const cupact_array *array = array_in(&call->args[i]);
        if (!array || array->memory == CUPACT_MEMORY_PAGEABLE)
            continue;
        call->shares_memory |= array->buffer && cupact_buffer_is_shared(array->buffer);
        if (call->device == CUPACT_CURRENT_DEVICE && array->memory == CUPACT_MEMORY_DEVICE &&
            (array->address || array->device))
            call->device = array->device;
    }
}

/* Only a default stream's handle is the same on several devices. */
static bool is_same(py_stream_name a, py_stream_name b) {
    return a.handle == b.handle && (a.device == b.device || a.device == CUPACT_CURRENT_DEVICE ||
                                    b.device == CUPACT_CURRENT_DEVICE);
}

static source *add_source(sources *all, py_stream_name name, const py_array *slot) {
    source *found = all->items;
    while (found < all->items + all->count && !is_same(found->name, name))
        found++;
    if (found == all->items + all->count)
        all->items[all->count++] = (source){.name = name, .slot = slot};
    return found;
}

static bool add_framework(const py_call *call, sources *all, py_framework *framework) {
    for (const py_array *slot = call->arrays; slot; slot = slot->next)
        if (slot->library == framework && slot->producer.device == call->device)
            return all->has_frameworks = true;
    py_loaded *loaded = nullptr;
    py_stream_name name;
    if (!py_framework_in_use(framework, &loaded) ||
        (loaded && !py_framework_stream(loaded, call->device, &name)))
        return false;
    all->has_frameworks |= loaded != nullptr;
    if (loaded && (name.handle != LEGACY_STREAM || call->shares_memory))
        add_source(all, name, nullptr);
    return true;
}

static bool gather(py_call *call, sources *all) {
    if (!py_open_capture(&call->own_capture))
        return false;
    if (call->stream || call->own_capture)
        call->device = cupact_stream_device(call->stream ? call->stream : call->own_capture);
    survey_arrays(call);
    size_t most = FRAMEWORKS_WITH_STREAMS + 1 + (call->arrays ? call->count : 0);
    if (!(all->items = py_call_take(call, most * sizeof *all->items)))
        return false;
    for (const py_array *slot = call->arrays; slot; slot = slot->next)
        if (slot->producer.handle)
            add_source(all, slot->producer, slot);
        else if (!slot->array.buffer &&
                 (slot->array.memory != CUPACT_MEMORY_PAGEABLE || slot->is_waiting))
            call->shares_memory = true;
    for (size_t i = 0; i < FRAMEWORKS_WITH_STREAMS; i++)
        if (!add_framework(call, all, py_frameworks[i]))
            return false;
    if (call->own_capture)
        add_source(all, py_name_of(call->own_capture), nullptr)->is_own_capture = true;
    return true;
}

static bool use_source(py_call *call, const source *chosen) {
    if (chosen->is_own_capture)
        call->stream = call->own_capture;
    else if (chosen->name.handle == LEGACY_STREAM && chosen->name.device == CUPACT_CURRENT_DEVICE)
        return true;
    else
        call->stream = py_stream_named(chosen->name, &call->held);
    return call->stream != nullptr;
}

static const char *declaration(const py_call *call, const py_array *slot) {
    size_t count = 0;
    const cupact_parameter *all =
        call->kernel ? cupact_kernel_parameters(call->kernel, &count) : nullptr;
    return slot->position < count && *all[slot->position].text ? all[slot->position].text
                                                               : "an array";
}

static int rank(const source *item) {
    if (item->capture)
        return item->is_own_capture ? 3 : 4;
    return item->is_own_capture ? 3 : item->slot ? 2 : item->name.handle != LEGACY_STREAM;
}

static bool choose_among(py_call *call, const sources *all) {
    const source *best = all->items, *end = all->items + all->count;
    for (const source *item = best; item < end; item++)
        best = rank(item) > rank(best) ? item : best;
    for (const source *item = best + 1; item < end && rank(best) == 2; item++)
        if (item->slot && item->name.device == best->name.device) {
            PyErr_Format(PyExc_ValueError,
                         "the libraries of argument %zu (%s) and argument %zu (%s) are using "
                         "different streams, %p and %p: name a stream, which will wait for both",
                         best->slot->position + 1, declaration(call, best->slot),
                         item->slot->position + 1, declaration(call, item->slot), best->name.handle,
                         item->name.handle);
            return false;
        }
    return use_source(call, best);
}

/* A wait across the edge of a capture would draw one stream into it, or break it. */
static bool order_with(py_call *call, const source *other, bool is_named) {
    if (is_same(other->name, py_name_of(call->stream)) || (other->is_own_capture && !other->slot))
        return true;
    if (!py_ok(py_call_find_capture(call)))
        return false;
    bool is_left_out =
        call->capture && !is_named && other->slot && other->name.handle != LEGACY_STREAM;
    if (other->capture != call->capture && (other->capture || is_left_out)) {
        PyErr_Format(py_error_class(CUPACT_ERROR_CAPTURE),
                     other->capture ? "this work would run outside the capture that is open on the "
                                      "current stream, %p: name no stream, or name that one"
                                    : "this work would be captured, but the library of its arrays "
                                      "is using a stream outside the capture, %p",
                     other->name.handle);
        return false;
    }
    if (other->capture != call->capture)
        return true;
    if (!py_ok(cupact_stream_wait_stream(call->stream, py_handle(other->stream))))
        return false;
    py_follower *follower = is_named ? nullptr : py_call_take(call, sizeof *follower);
    if (follower) {
        *follower = (py_follower){call->followers, Py_NewRef(other->stream)};
        call->followers = follower;
    }
    return is_named || follower;
}

[[gnu::noinline]] static bool reconcile(py_call *call, const sources *all) {
    bool is_named = call->stream != nullptr, done = true;
    source *end = all->items + all->count;
    for (source *item = all->items; done && item < end; item++)
        done = (item->stream = py_shared_stream(item->name)) &&
               (item->name.handle == LEGACY_STREAM ||
                py_ok(cupact_stream_capture_id(py_handle(item->stream), &item->capture)));
    done = done && (is_named || choose_among(call, all));
    for (const source *item = all->items; item < end; item++) {
        done = done && order_with(call, item, is_named);
        Py_XDECREF(item->stream);
    }
    return done;
}

[[gnu::noinline]] static bool finish_arrays(py_call *call, bool has_stream) {
    for (py_array *slot = *call->unexported; slot; slot = slot->next) {
        if (slot->is_waiting &&
            ((has_stream && !py_ok(py_call_find_capture(call))) ||
             !py_read_dlpack(call, slot,
                             has_stream && !call->capture ? cupact_stream_handle(call->stream)
                                                          : nullptr)))
            return false;
        if (slot->framework && slot->framework->keep && !slot->framework->keep(call, slot))
            return false;
    }
    call->unexported = call->last;
    return true;
}

bool py_call_choose_stream(py_call *call, cupact_stream *named) {
    call->stream = named;
    sources all = {};
    if (!gather(call, &all))
        return false;
    if (all.count > 1 || (all.count && named && !is_same(all.items->name, py_name_of(named)))) {
        if (!reconcile(call, &all))
            return false;
    } else if (!named &&
               !use_source(call, all.count ? all.items
                                           : &(source){.name = {LEGACY_STREAM, call->device}})) {
        return false;
    }
    /* These Buffers now have work on a framework's stream, for which a named stream must wait. */
    for (size_t i = 0; all.has_frameworks && !named && !call->own_capture && i < call->count; i++)
        if (array_in(&call->args[i]) && array_in(&call->args[i])->buffer)
            py_share_buffer(array_in(&call->args[i])->buffer);
    return !call->arrays || finish_arrays(call, true);
}

bool py_call_keep_deferred(py_call *call, PyThreadState **detached) {
    *detached = turn_detach();
    cupact_status status = py_call_find_capture(call);
    bool kept = status == CUPACT_OK;
    for (const py_array *slot = call->arrays; kept && slot; slot = slot->next)
        kept = !slot->is_deferred || slot->framework->keep_detached(slot, call->capture);
    if (kept)
        return true;
    turn_attach(*detached);
    *detached = nullptr;
    kept = py_ok(status);
    for (py_array *slot = call->arrays; kept && slot; slot = slot->next)
        kept = !slot->is_deferred || slot->framework->keep(call, slot);
    return kept;
}

bool py_call_on(py_call *call, PyObject *named) {
    if (named && named != Py_None && !(call->held = py_stream(named)))
        return false;
    PyThreadState *detached = nullptr;
    bool done = py_call_choose_stream(call, call->held ? py_handle(call->held) : nullptr) &&
                (!call->has_deferred || py_call_keep_deferred(call, &detached));
    if (detached)
        turn_attach(detached);
    return done;
}

bool py_call_without_stream(py_call *call) {
    if (*call->unexported && !py_graphs_share_memory)
        py_graphs_share_memory = true;
    return finish_arrays(call, false);
}
