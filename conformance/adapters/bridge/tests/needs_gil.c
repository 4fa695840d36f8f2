/* A module that does not declare itself safe without the GIL. */
#include <Python.h>

PyMODINIT_FUNC PyInit_needs_gil(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "needs_gil"};
    return PyModuleDef_Init(&definition);
}
