/* What import sets up for all other files. */
#include "core/base.h"

struct py_names py_names;
struct py_classes py_classes;
PyObject *py_modules;

bool py_names_create(void) {
    py_modules = Py_NewRef(PyImport_GetModuleDict());
#define INTERN(name) (py_names.name = PyUnicode_InternFromString(#name)) &&
    return NAMES(INTERN) true;
}
