/* DLPack: a ForeignArray's exports, whose deleters are C as any real producer's are, and the import
 * of a library's buffer. */
#include <stdlib.h>

#include "bridge.h"
#include "dlpack.h"

typedef struct exported {
    dl_versioned versioned;
    dl_unversioned unversioned;
    int64_t shape[2], strides[2];
    PyObject *array;
} exported;

static const char VERSIONED[] = "dltensor_versioned", UNVERSIONED[] = "dltensor";

static void let_go(exported *self) {
    if (Py_IsInitialized()) {
        int state = PyGILState_Ensure();
        Py_DecRef(self->array);
        PyGILState_Release(state);
    }
    free(self);
}

static void delete_versioned(dl_versioned *managed) {
    let_go(managed->context);
}

static void delete_unversioned(dl_unversioned *managed) {
    let_go(managed->context);
}

/* A consumer renames the capsule as it takes over. */
static void delete_if_unused(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, VERSIONED))
        delete_versioned(PyCapsule_GetPointer(capsule, VERSIONED));
    else if (PyCapsule_IsValid(capsule, UNVERSIONED))
        delete_unversioned(PyCapsule_GetPointer(capsule, UNVERSIONED));
}

static PyObject *export_array(PyObject *, PyObject *args) {
    exported *self = calloc(1, sizeof *self);
    if (!self)
        return PyErr_NoMemory();
    dl_tensor tensor = {.element.lanes = 1, .shape = self->shape, .strides = self->strides};
    int versioned = 0;
    if (!PyArg_ParseTuple(args, "Oki(ll)(ll)(ii)(bb)p", &self->array, &tensor.data,
                          &tensor.dimensions, &self->shape[0], &self->shape[1], &self->strides[0],
                          &self->strides[1], &tensor.device_kind, &tensor.device,
                          &tensor.element.code, &tensor.element.bits, &versioned))
        required(nullptr);
    Py_IncRef(self->array);
    self->versioned =
        (dl_versioned){.major = 1, .context = self, .deleter = delete_versioned, .tensor = tensor};
    self->unversioned = (dl_unversioned){tensor, self, delete_unversioned};
    return required(versioned ? PyCapsule_New(&self->versioned, VERSIONED, delete_if_unused)
                              : PyCapsule_New(&self->unversioned, UNVERSIONED, delete_if_unused));
}

PyMethodDef export_definition = {"export", export_array, METH_VARARGS, nullptr};

static void end_import(PyObject *import) {
    dl_unversioned *managed = PyCapsule_GetPointer(import, nullptr);
    if (managed->deleter)
        managed->deleter(managed);
}

PyObject *import_capsule(PyObject *capsule) {
    if (!capsule)
        return nullptr;
    void *managed = PyCapsule_GetPointer(capsule, UNVERSIONED);
    if (managed)
        PyCapsule_SetName(capsule, "used_dltensor");
    Py_DecRef(capsule);
    return managed ? PyCapsule_New(managed, nullptr, end_import) : nullptr;
}
