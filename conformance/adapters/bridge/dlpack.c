/* A ForeignArray's DLPack exported. Their deleters are C, as any real producer's are. */
#include <stdlib.h>

#include "bridge.h"
#include "dlpack.h"

typedef struct exported {
    dl_versioned versioned;
    dl_unversioned unversioned;
    int64_t length, stride;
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

static PyObject *export_array(PyObject *unused, PyObject *args) {
    (void)unused;
    exported *self = calloc(1, sizeof *self);
    if (!self)
        return PyErr_NoMemory();
    dl_tensor tensor = {
        .dimensions = 1, .element.lanes = 1, .shape = &self->length, .strides = &self->stride};
    int versioned = 0;
    if (!PyArg_ParseTuple(args, "Okll(ii)(bb)p", &self->array, &tensor.data, &self->length,
                          &self->stride, &tensor.device_kind, &tensor.device, &tensor.element.code,
                          &tensor.element.bits, &versioned))
        required(NULL);
    Py_IncRef(self->array);
    self->versioned =
        (dl_versioned){.major = 1, .context = self, .deleter = delete_versioned, .tensor = tensor};
    self->unversioned = (dl_unversioned){tensor, self, delete_unversioned};
    return required(versioned ? PyCapsule_New(&self->versioned, VERSIONED, delete_if_unused)
                              : PyCapsule_New(&self->unversioned, UNVERSIONED, delete_if_unused));
}

PyMethodDef export_definition = {"export", export_array, METH_VARARGS, NULL};
