set(environment "PYTHONPATH=${CUPACT_PYTHON_PATH}" "CUPACT_TEST_PTX=${CUPACT_SUITE_PTX}"
                "CUPACT_TEST_NVCC=${CUPACT_NVCC}")
set(pytest Python::Interpreter -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
add_test(NAME python.pytest COMMAND ${pytest})
set_tests_properties(python.pytest PROPERTIES LABELS python TIMEOUT 600 ENVIRONMENT "${environment}")
if(NOT CUPACT_TEST_DRIVER STREQUAL gpu)
  set_property(TEST python.pytest PROPERTY ENVIRONMENT_MODIFICATION
               "LD_LIBRARY_PATH=path_list_prepend:$<TARGET_FILE_DIR:cupact_model>")
endif()
