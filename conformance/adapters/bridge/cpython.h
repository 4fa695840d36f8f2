/* The few CPython functions that the bridge calls. They are declared here, and found in the running
 * process, so that one binary serves 3.11 and later, with a GIL or without. No object's layout is
 * assumed, and all but the two weak names are in the stable ABI. */
#pragma once

#include <sys/types.h>

#pragma GCC visibility push(default)
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

typedef struct PyObject PyObject;
typedef struct PyThreadState PyThreadState;

typedef struct PyMethodDef {
    const char *name;
    PyObject *(*function)(PyObject *self, PyObject *args);
    int flags;
    const char *doc;
} PyMethodDef;

enum {
    METH_VARARGS = 1,
    PyGILState_UNLOCKED = 1,
};

extern const unsigned long Py_Version;
extern PyObject _Py_NoneStruct;
#define Py_None (&_Py_NoneStruct)

/* From 3.13, and before it. */
[[gnu::weak]] PyThreadState *PyThreadState_GetUnchecked(void);
[[gnu::weak]] PyThreadState *_PyThreadState_UncheckedGet(void);

int PyGILState_Ensure(void);
void PyGILState_Release(int state);
PyThreadState *PyGILState_GetThisThreadState(void);
PyThreadState *PyEval_SaveThread(void);
void PyEval_RestoreThread(PyThreadState *state);
int Py_AddPendingCall(int (*function)(void *), void *data);
int Py_IsInitialized(void);
int Py_FinalizeEx(void);

void Py_IncRef(PyObject *object);
void Py_DecRef(PyObject *object);
PyObject *Py_NewRef(PyObject *object);
PyObject *Py_BuildValue(const char *format, ...);
int PyArg_ParseTuple(PyObject *args, const char *format, ...);
PyObject *PyObject_CallMethod(PyObject *object, const char *name, const char *format, ...);
PyObject *PyObject_GetAttrString(PyObject *object, const char *name);
PyObject *PyObject_Str(PyObject *object);
PyObject *PyCFunction_NewEx(PyMethodDef *definition, PyObject *self, PyObject *module);
PyObject *PyBytes_FromStringAndSize(const char *data, ssize_t size);
const char *PyUnicode_AsUTF8AndSize(PyObject *text, ssize_t *size);
long PyLong_AsLong(PyObject *number);
void *PyLong_AsVoidPtr(PyObject *number);
PyObject *PyList_New(ssize_t size);
int PyList_Append(PyObject *list, PyObject *item);
char *PyBytes_AsString(PyObject *bytes);
PyObject *PyTuple_New(ssize_t size);
ssize_t PyTuple_Size(PyObject *tuple);
PyObject *PyTuple_GetItem(PyObject *tuple, ssize_t index);
int PyTuple_SetItem(PyObject *tuple, ssize_t index, PyObject *item);
PyObject *PyImport_AddModule(const char *name);
int PyModule_AddObjectRef(PyObject *module, const char *name, PyObject *value);

PyObject *PyCapsule_New(void *pointer, const char *name, void (*destructor)(PyObject *));
void *PyCapsule_GetPointer(PyObject *capsule, const char *name);
int PyCapsule_SetName(PyObject *capsule, const char *name);
int PyCapsule_IsValid(PyObject *capsule, const char *name);

PyObject *PyErr_Occurred(void);
PyObject *PyErr_NoMemory(void);
void PyErr_SetString(PyObject *type, const char *message);
void PyErr_Fetch(PyObject **type, PyObject **value, PyObject **traceback);
void PyErr_Restore(PyObject *type, PyObject *value, PyObject *traceback);
void PyErr_NormalizeException(PyObject **type, PyObject **value, PyObject **traceback);
void PyErr_WriteUnraisable(PyObject *object);

// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
#pragma GCC visibility pop
