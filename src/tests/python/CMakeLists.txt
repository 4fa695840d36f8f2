add_library(stand_in_torch MODULE stand_in_torch.c)
set_target_properties(stand_in_torch PROPERTIES C_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY ${CUPACT_PYTHON_PATH}/tests)
add_dependencies(cupact_python stand_in_torch)

set(environment "CUPACT_TEST_PTX=${CUPACT_SUITE_PTX}" "CUPACT_TEST_NVCC=${CUPACT_NVCC}")
set(pytest Python::Interpreter -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
add_test(NAME python.pytest COMMAND ${pytest})
set_tests_properties(python.pytest PROPERTIES LABELS python TIMEOUT 600 ENVIRONMENT "${environment}"
                     ENVIRONMENT_MODIFICATION "PYTHONPATH=path_list_prepend:${CUPACT_PYTHON_PATH}")
if(NOT CUPACT_TEST_DRIVER STREQUAL gpu)
  set_property(TEST python.pytest APPEND PROPERTY ENVIRONMENT_MODIFICATION
               "LD_LIBRARY_PATH=path_list_prepend:$<TARGET_FILE_DIR:cupact_model>")
endif()
