find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)

set(variables
  PYTHONPATH=${PROJECT_BINARY_DIR}/lib/cupact:${PROJECT_SOURCE_DIR}/docs/tools
  CUPACT_TEST_BUILD=${PROJECT_BINARY_DIR}
  CUPACT_TEST_CMAKE=${CMAKE_COMMAND}
  CUPACT_TEST_NVCC=${CUPACT_NVCC}
  CUPACT_TEST_DRIVER=${CUPACT_TEST_DRIVER})
foreach(name test_own_adapter test_results)
  add_test(NAME docs.${name} COMMAND Python::Interpreter -B -m unittest ${name}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(docs.${name} PROPERTIES
    LABELS "docs;runner" TIMEOUT 300 ENVIRONMENT "${variables}")
endforeach()
