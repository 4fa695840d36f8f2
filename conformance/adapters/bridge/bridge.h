/* What the bridge's files share. */
#pragma once

#include "cpython.h"
#include "entry.h"

/* The module cupact_bridge._glue. */
extern PyObject *glue;

/* ---- host.c: the interpreter as the host ---- */

void host_install(conform_adapter *table, bool free_threaded);
bool host_take(void);
void host_restore(const bool *was_locked);
/* Holds the lock until the end of the block. */
#define IN_PYTHON [[gnu::cleanup(host_restore), maybe_unused]] const bool was_locked = host_take()
/* Passes on a new reference, after which the object ends on whichever thread lets go last. */
PyObject *unbound(PyObject *object);
/* Passes on the result of one of the bridge's own calls, or ends the run if that failed. */
PyObject *required(PyObject *result);

/* ---- values.c: the case's values as Python objects. Each gives a new reference. ---- */

PyObject *from_payload(conform_payload *payload);
PyObject *from_array(const conform_array *array);
PyObject *from_work(const conform_work *work);

/* ---- dlpack.c ---- */

extern PyMethodDef export_definition;
/* Consumes a capsule, which may be NULL after an error. The result's end calls its deleter. */
PyObject *import_capsule(PyObject *capsule);

/* ---- operations.c ---- */

/* Sets the operations that the adapter's class defines. */
void operations_install(conform_adapter *table, PyObject *instance);
const char *last_error(void);
void drop(conform_object *object);
/* Takes the raised exception, and keeps only its words. */
conform_status take_exception(void);
