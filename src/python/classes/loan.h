/* Memory of a Buffer's that another library has. It outlives close(). */
#pragma once

#include "core/base.h"
#include "protocols/dlpack.h"

typedef struct py_loan {
    cupact_buffer *memory;
    int64_t count, stride;
    union {
        dl_versioned versioned;
        dl_unversioned unversioned;
    };
    /* The rest is for an importer that works on the GPU. */
    /* Releasing the bell has the finalizer thread look at the loans that have ended. */
    cupact_buffer *bell;
    PyObject *stream; /* The importer's, as a Stream. NULL if it needs no fence of its own. */
    PyObject *holder; /* It keeps that stream's handle valid. */
    bool stream_is_unknown;
    bool has_frameworks;
    struct py_loan *next;
} py_loan;

py_loan *py_lend(PyObject *buffer);
/* Orders the importer's stream after the work on the memory, and has the memory kept for the
 * importer's work once the loan ends. With a NULL handle, the importer has named no stream. */
bool py_loan_to_stream(py_loan *loan, void *handle);
/* Safe on any thread, with or without the GIL. */
void py_loan_end(py_loan *loan);
