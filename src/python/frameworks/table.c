/* All the frameworks, and questions that go to each. */
#include "frameworks/table.h"

#include "frameworks/cupy.h"
#include "frameworks/jax.h"
#include "frameworks/torch.h"

py_framework *const py_frameworks[] = {&py_torch, &py_cupy, &py_jax, nullptr};

#if PY_VERSION_HEX >= 0x030C0000
static int note_change(PyDict_WatchEvent event, PyObject *Py_UNUSED(modules), PyObject *key,
                       PyObject *value) {
    for (size_t i = 0; i < FRAMEWORKS_WITH_STREAMS; i++) {
        py_framework *framework = py_frameworks[i];
        if (!key || event == PyDict_EVENT_CLONED)
            framework->is_watched = false;
        else if (PyUnicode_Check(key) && PyUnicode_Compare(key, *framework->name) == 0)
            framework->module = value;
    }
    return 0;
}

void py_frameworks_watch(void) {
    int watcher = PyDict_AddWatcher(note_change);
    bool is_watched = watcher >= 0 && PyDict_Watch(watcher, py_modules) == 0;
    PyErr_Clear(); /* Python has only a few watchers to give. */
    for (size_t i = 0; i < FRAMEWORKS_WITH_STREAMS; i++) {
        py_frameworks[i]->module = PyDict_GetItem(py_modules, *py_frameworks[i]->name);
        py_frameworks[i]->is_watched = is_watched;
    }
}
#else
void py_frameworks_watch(void) {}
#endif

py_framework *py_framework_of(PyObject *value) {
    for (size_t i = 0; i < FRAMEWORKS_WITH_STREAMS; i++) {
        const py_loaded *loaded = py_frameworks[i]->loaded;
        if (loaded && loaded->array_type == (PyObject *)Py_TYPE(value))
            return py_frameworks[i];
    }
    py_framework *const *framework = py_frameworks;
    while (*framework && !(*framework)->has_array(value))
        framework++;
    return *framework;
}

PyObject *py_framework_helpers(void) {
    PyObject *helpers = PyList_New(0);
    for (size_t i = 0; helpers && i < FRAMEWORKS_WITH_STREAMS; i++) {
        py_loaded *loaded = nullptr;
        if (!py_framework_in_use(py_frameworks[i], &loaded) ||
            (loaded && PyList_Append(helpers, loaded->helper) < 0))
            Py_CLEAR(helpers);
    }
    return helpers;
}

PyObject *py_frameworks_ask(const char *method, const char *format, ...) {
    va_list values;
    va_start(values, format);
    PyObject *args = Py_VaBuildValue(format, values);
    va_end(values);
    PyObject *helpers = args ? py_framework_helpers() : nullptr;
    PyObject *answer = helpers ? Py_NewRef(Py_None) : nullptr;
    for (Py_ssize_t i = 0; answer == Py_None && i < PyList_GET_SIZE(helpers); i++)
        Py_SETREF(answer, PyObject_CallMethod(PyList_GET_ITEM(helpers, i), method, "O", args));
    Py_XDECREF(helpers);
    Py_XDECREF(args);
    return answer;
}
