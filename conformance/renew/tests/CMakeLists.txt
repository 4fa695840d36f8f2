if(CUPACT_BUILD_TESTS AND NOT CUPACT_TEST_DRIVER STREQUAL gpu)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
  add_test(NAME renew.pytest COMMAND Python::Interpreter -B -m pytest -q -p no:cacheprovider
           ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(renew.pytest PROPERTIES
    LABELS renew TIMEOUT 300 ENVIRONMENT CUPACT_TEST_BUILD=${PROJECT_BINARY_DIR})
endif()
