find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
set(conform ${PROJECT_BINARY_DIR}/bin/cupact-conform)

foreach(adapter python python-main-thread)
  add_test(NAME adapter.${adapter} COMMAND Python::Interpreter ${conform}
           --adapter ${adapter} --driver ${CUPACT_TEST_DRIVER} --strict --seed 1)
  set_tests_properties(adapter.${adapter} PROPERTIES
    LABELS python TIMEOUT 900 RUN_SERIAL ON FAIL_REGULAR_EXPRESSION " [1-9][0-9]* unsupported")
endforeach()

Python_add_library(needs_gil MODULE WITH_SOABI needs_gil.c)
set_target_properties(needs_gil PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_test(NAME python.bridge
         COMMAND Python::Interpreter -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(python.bridge PROPERTIES LABELS python TIMEOUT 600 ENVIRONMENT
  "CUPACT_TEST_CONFORM=${conform};CUPACT_TEST_MODULES=${CMAKE_CURRENT_BINARY_DIR}")
