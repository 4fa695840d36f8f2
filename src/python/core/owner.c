/* Python objects as the runtime's owners. */
#include "core/owner.h"

#include "core/errors.h"

static void release_reference(void *object) {
    Py_DECREF(object);
}

/* Without the GIL, a thread that made an object counts its own references to it apart, and must
 * run before another thread's release takes effect. A shared count lets the finalizer thread free
 * the object itself, while that thread is blocked (CLEAN-2, CLEAN-5). CPython has no public call
 * for that, so this is confined to the version that CI runs. On others the object is freed when
 * its maker next runs. */
static PyObject *shared_reference(PyObject *object) {
#if defined(Py_GIL_DISABLED) && !defined(Py_REF_DEBUG) && PY_VERSION_HEX >> 16 == 0x030E
    if (!_Py_IsImmortal(object))
        _Py_atomic_add_ssize(&object->ob_ref_shared, 1 << _Py_REF_SHARED_SHIFT);
    return object;
#else
    return Py_NewRef(object);
#endif
}

cupact_owner py_owner(PyObject *object) {
    if (!object || object == Py_None)
        return (cupact_owner){nullptr, nullptr};
    return (cupact_owner){shared_reference(object), release_reference};
}

[[gnu::no_sanitize("thread")]] bool py_is_held(const PyObject *object, size_t references) {
    return (size_t)Py_REFCNT((PyObject *)object) > references;
}

PyObject *py_owned_object(cupact_owner owner) {
    return owner.release == release_reference ? owner.data : nullptr;
}

bool py_tuple_owner(PyObject *first, PyObject *const *rest, size_t count, cupact_owner *owner) {
    PyObject *tuple = PyTuple_New((Py_ssize_t)count + 1);
    if (!tuple)
        return false;
    for (size_t i = 0; i <= count; i++)
        PyTuple_SET_ITEM(tuple, (Py_ssize_t)i, shared_reference(i ? rest[i - 1] : first));
    *owner = py_owner(tuple);
    Py_DECREF(tuple);
    return true;
}

[[gnu::noinline]] void py_disown(cupact_owner owner) {
    if (!owner.release)
        return;
    if (owner.release == release_reference) {
        release_reference(owner.data);
        return;
    }
    PyObject *type = nullptr, *error = nullptr, *traceback = nullptr;
    PyErr_Fetch(&type, &error, &traceback);
    owner.release(owner.data);
    PyErr_Restore(type, error, traceback);
}

bool py_taken(cupact_status status, cupact_owner owner) {
    if (py_ok(status))
        return true;
    py_disown(owner);
    return false;
}
