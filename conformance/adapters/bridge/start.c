/* The bridge's way in: start.py calls it on the interpreter's main thread. */
#include "bridge.h"

PyObject *glue;
static conform_adapter table;
static PyObject *instance;

PyObject *required(PyObject *result) {
    if (!result) {
        take_exception();
        conform_cannot_run("the adapter failed: %s", last_error());
    }
    return result;
}

/* The library is imported only here, so a case that is skipped does not pay for that. */
static conform_status start(void) {
    instance = PyObject_CallMethod(glue, "load", nullptr);
    if (!instance) {
        take_exception();
        return CONFORM_BROKEN;
    }
    operations_install(&table, instance);
    return CONFORM_OK;
}

static const char *describe(void) {
    IN_PYTHON;
    PyObject *lines = required(PyObject_CallMethod(glue, "describe", "(O)", instance));
    return PyUnicode_AsUTF8AndSize(lines, nullptr);
}

[[gnu::visibility("default"), noreturn]] void cupact_bridge_main(PyObject *glue_module,
                                                                 int free_threaded) {
    glue = Py_NewRef(glue_module);
    table = (conform_adapter){.version = CONFORM_ADAPTER_VERSION,
                              .start = start,
                              .describe = describe,
                              .last_error = last_error,
                              .drop = drop};
    host_install(&table, free_threaded);
    conform_main(&table);
}
