/* Finds out whether the program has loaded a framework, and which stream that is using. */
#include "frameworks/loaded.h"

#include "core/convert.h"
#include "protocols/dlpack.h"
#include "protocols/read_dlpack.h"

static bool read_short_cuts(py_loaded *found) {
    PyObject *places = PyObject_CallMethod(found->helper, "field_places", nullptr);
    py_field_places *at = &found->places;
    bool read = places && (places == Py_None ||
                           PyArg_Parse(places, "(iiiiiiiii)", &at->size, &at->is_row_major,
                                       &at->dtype, &at->pointer, &at->address, &at->device,
                                       &at->allocation, &at->allocation_bytes, &at->type_number));
    Py_XDECREF(places);
    PyObject *function =
        read ? PyObject_CallMethod(found->helper, "stream_function", nullptr) : nullptr;
    if (function && PyCapsule_IsValid(function, "intptr_t (int)") &&
        cupact_device_count(&found->device_count) == CUPACT_OK)
        found->stream_of_device = PyCapsule_GetPointer(function, "intptr_t (int)");
    Py_XDECREF(function);
    /* It is kept for good, with its two items. */
    PyObject *flag = function ? PyObject_CallMethod(found->helper, "start_flag", nullptr) : nullptr;
    return flag && (flag == Py_None || PyArg_Parse(flag, "(O!U)", &PyDict_Type,
                                                   &found->start_dictionary, &found->start_key));
}

static py_loaded *describe(PyObject *module, PyObject *helper) {
    py_loaded found = {.module = module, .helper = helper};
    found.array_type = PyObject_GetAttrString(helper, "array_type");
    found.current_stream =
        found.array_type ? PyObject_GetAttrString(helper, "current_stream") : nullptr;
    py_loaded *loaded =
        found.current_stream && read_short_cuts(&found) ? malloc(sizeof found) : nullptr;
    if (!loaded) {
        Py_XDECREF(found.array_type);
        Py_XDECREF(found.current_stream);
        return PyErr_Occurred() ? nullptr : (py_loaded *)PyErr_NoMemory();
    }
    if (PyType_Check(found.array_type))
        found.table = py_exchange_table((PyTypeObject *)found.array_type);
    Py_INCREF(module);
    Py_INCREF(helper);
    return memcpy(loaded, &found, sizeof found);
}

/* Threads that race here each make a helper, and all go on with the first. */
[[gnu::cold, gnu::noinline]] static bool attach(py_framework *framework, py_loaded **loaded) {
    py_loaded *before = framework->loaded;
    PyObject *module = PyObject_GetItem(PyImport_GetModuleDict(), *framework->name);
    PyObject *name =
        module ? PyUnicode_FromFormat("cupact._frameworks.%U", *framework->name) : nullptr;
    PyObject *file = name ? PyImport_Import(name) : nullptr;
    PyObject *helper = file ? PyObject_CallMethod(file, "attach", "O", module) : nullptr;
    /* There is no helper while the framework is only half imported. */
    *loaded = helper && helper != Py_None ? describe(module, helper) : nullptr;
    if (*loaded && !atomic_compare_exchange_strong(&framework->loaded, &before, *loaded))
        *loaded = before;
    Py_XDECREF(helper);
    Py_XDECREF(file);
    Py_XDECREF(name);
    Py_XDECREF(module);
    return !PyErr_Occurred();
}

bool py_framework_find(py_framework *framework, py_loaded **loaded) {
    const PyObject *module = framework->is_watched
                                 ? framework->module
                                 : PyDict_GetItemWithError(py_modules, *framework->name);
    *loaded = module && module != Py_None ? framework->loaded : nullptr;
    if (!module || module == Py_None || (*loaded && (*loaded)->module == module))
        return true;
    return attach(framework, loaded);
}

[[gnu::noinline]] static bool ask_if_in_use(py_loaded **loaded) {
    if ((*loaded)->start_key &&
        PyDict_GetItemWithError((*loaded)->start_dictionary, (*loaded)->start_key) == Py_False) {
        *loaded = nullptr;
        return true;
    }
    PyObject *answer = PyObject_CallMethodNoArgs((*loaded)->helper, py_names.is_in_use);
    if (answer == Py_True)
        (*loaded)->is_in_use = true;
    else
        *loaded = nullptr;
    Py_XDECREF(answer);
    return answer != nullptr;
}

bool py_framework_in_use(py_framework *framework, py_loaded **loaded) {
    return py_framework_find(framework, loaded) &&
           (!*loaded || (*loaded)->is_in_use || ask_if_in_use(loaded));
}

bool py_framework_stream(const py_loaded *loaded, int device, py_stream_name *name) {
    void *handle = nullptr;
    bool read = false;
    if (loaded->table) {
        read = loaded->table->current_stream(DL_CUDA, device, &handle) == 0;
    } else if (loaded->is_in_use && device >= 0 && device < loaded->device_count) {
        intptr_t number = loaded->stream_of_device(device);
        read = number != -1 || !PyErr_Occurred();
        handle = (void *)number;
    } else {
        PyObject *number = PyLong_FromLong(device);
        PyObject *stream = number ? PyObject_CallOneArg(loaded->current_stream, number) : nullptr;
        read =
            stream && (PyLong_Check(stream) ? py_to_address(stream, &handle)
                                            : py_address_attribute(stream, py_names.ptr, &handle));
        Py_XDECREF(stream);
        Py_XDECREF(number);
    }
    *name = py_name_stream(handle, device);
    return read;
}
