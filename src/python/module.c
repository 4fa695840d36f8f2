/* Import, and the functions that concern whole devices. */
#include "arguments/passed.h"
#include "classes/buffer.h"
#include "classes/callbacks.h"
#include "classes/completion.h"
#include "classes/executable.h"
#include "classes/graph.h"
#include "classes/launcher.h"
#include "classes/library.h"
#include "classes/memory.h"
#include "classes/stream.h"
#include "core/convert.h"
#include "core/cycles.h"
#include "core/errors.h"
#include "core/host.h"
#include "core/object.h"
#include "core/owner.h"
#include "core/shared_stream.h"
#include "frameworks/table.h"
#include "frameworks/torch.h"
#include "protocols/read_dlpack.h"
#include "streams/capture.h"

static PyObject *ask_number(cupact_status (*ask)(int *)) {
    int number = 0;
    return py_ok(ask(&number)) ? PyLong_FromLong(number) : nullptr;
}

static PyObject *driver_version(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    return ask_number(cupact_driver_version);
}

static PyObject *device_count(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    return ask_number(cupact_device_count);
}

static PyObject *current_device(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    return ask_number(cupact_device_current);
}

static PyObject *synchronize(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords) {
    int device = CUPACT_CURRENT_DEVICE;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|O&:synchronize", KEYWORDS("device"),
                                     py_to_device, &device))
        return nullptr;
    return py_none(cupact_device_synchronize(device));
}

static PyObject *drain(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    return py_none(cupact_drain());
}

static PyObject *release_finished(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    return py_none(cupact_release_finished());
}

static PyObject *trim(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    return py_none(cupact_trim());
}

static PyMethodDef functions[] = {
    METHOD(cupact, driver_version, driver_version, METH_NOARGS),
    METHOD(cupact, device_count, device_count, METH_NOARGS),
    METHOD(cupact, current_device, current_device, METH_NOARGS),
    METHOD(cupact, synchronize, synchronize, WITH_KEYWORDS),
    METHOD(cupact, drain, drain, METH_NOARGS),
    METHOD(cupact, release_finished, release_finished, METH_NOARGS),
    METHOD(cupact, trim, trim, METH_NOARGS),
    {},
};

/* CLEAN-11. An odd address stands for an object to which each owner has two references. */
static const void *object_of(cupact_owner owner) {
    const void *object = py_owned_object(owner);
    return object ? object : py_exported_object(owner);
}

static bool is_held(const void *object, size_t references) {
    size_t is_odd = (uintptr_t)object & 1;
    return py_is_held((const void *)((const char *)object - is_odd), references << is_odd);
}

/* Without the GIL, another thread could drop the other references meanwhile. */
static bool release_if_shared(cupact_owner owner) {
#ifndef Py_GIL_DISABLED
    PyObject *object = py_owned_object(owner);
    if (object && Py_REFCNT(object) > 1) {
        Py_DECREF(object);
        return true;
    }
#endif
    return !owner.release;
}

static bool create_shared_state(void) {
    static const cupact_owner_hooks hooks = {object_of, is_held, release_if_shared};
    py_classes =
        (struct py_classes){&py_buffer_type, &py_executable_type, &py_graph_type, &py_stream_type};
    return py_names_create() && py_errors_create() && py_cycles_prepare() &&
           py_shared_streams_create() && PyType_Ready(&py_storage_note_type) == 0 &&
           py_ok(cupact_set_owner_hooks(&hooks)) &&
           (py_notice_type = PyStructSequence_NewType(&py_notice_fields)) &&
           (py_parameter_type = PyStructSequence_NewType(&py_parameter_fields)) &&
           py_host_install();
}

static bool add_contents(PyObject *module) {
    PyTypeObject *types[] = {
        &py_object_type,     &py_buffer_type,   &py_capture_type,    &py_event_type,
        &py_executable_type, &py_graph_type,    &py_kernel_type,     &py_launcher_type,
        &py_library_type,    &py_listener_type, py_notice_type,      py_parameter_type,
        &py_passed_type,     &py_stream_type,   &py_completion_type,
    };
    PyMethodDef *groups[] = {functions,           py_host_functions,   py_listener_functions,
                             py_memory_functions, py_passed_functions, nullptr};
    /* PyModule_AddType alone takes a type for ready that a failed import left half made. */
    for (size_t i = 0; i < Py_ARRAY_LENGTH(types); i++)
        if (PyType_Ready(types[i]) < 0 || PyModule_AddType(module, types[i]) < 0)
            return false;
    for (PyMethodDef **group = groups; *group; group++)
        if (PyModule_AddFunctions(module, *group) < 0)
            return false;
    return py_errors_add(module) &&
           PyModule_AddStringConstant(module, "__version__", CUPACT_VERSION) == 0 &&
           PyModule_AddIntConstant(module, "MAX_ARGUMENT_BYTES", CUPACT_MAX_ARGUMENT_BYTES) == 0 &&
           PyModule_AddIntConstant(module, "MAX_KEPT_BYTES", CUPACT_MAX_KEPT_BYTES) == 0;
}

static int execute(PyObject *module) {
    static bool created; /* The module's import lock guards it. */
    if (PyInterpreterState_Get() != PyInterpreterState_Main()) {
        PyErr_SetString(PyExc_ImportError, "cupact cannot be imported in a subinterpreter: its "
                                           "callbacks and cleanup enter the main interpreter");
        return -1;
    }
    if (!created && create_shared_state()) { /* INIT-4: a failure is an exception. */
        created = true;
        py_frameworks_watch();
    }
    return created && add_contents(module) ? 0 : -1;
}

static PyModuleDef_Slot slots[] = {
    {Py_mod_exec, (void *)execute},
#if PY_VERSION_HEX >= 0x030C0000
    {Py_mod_multiple_interpreters, Py_MOD_MULTIPLE_INTERPRETERS_NOT_SUPPORTED},
#endif
#if PY_VERSION_HEX >= 0x030D0000
    {Py_mod_gil, Py_MOD_GIL_NOT_USED}, /* HOST-5 */
#endif
    {},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "cupact._native",
                                 .m_slots = slots};

PyMODINIT_FUNC PyInit__native(void) {
    return PyModuleDef_Init(&definition);
}
