find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
set(CUPACT_TEST_DRIVER model CACHE STRING "Where CTest runs the cases: model or gpu")

# CTest asks the runner for the cases each time that it starts.
configure_file(add_cases.cmake.in add_cases.cmake @ONLY)
set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_BINARY_DIR}/add_cases.cmake)

# The runner's own tests use a copy of the suite with sample cases, and small broken adapters.
set(samples ${CMAKE_CURRENT_BINARY_DIR}/samples)
cupact_add_cases(cupact_sample_cases ${samples} sample_cases.c)
foreach(flaw none hangs crashes wrong_version no_drop no_stream no_start broken)
  add_library(cupact_sample_${flaw} MODULE sample_adapter.c)
  string(TOUPPER ${flaw} macro)
  target_compile_definitions(cupact_sample_${flaw} PRIVATE FLAW=${macro})
  target_link_libraries(cupact_sample_${flaw} PRIVATE cupact_adapter_header)
  set_target_properties(cupact_sample_${flaw} PROPERTIES
    OUTPUT_NAME ${flaw} PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${samples})
endforeach()

file(GLOB modules CONFIGURE_DEPENDS test_*.py)
foreach(module IN LISTS modules)
  cmake_path(GET module STEM name)
  add_test(NAME runner.${name} COMMAND Python::Interpreter -B -m unittest ${name}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(runner.${name} PROPERTIES LABELS runner TIMEOUT 300 ENVIRONMENT
    "PYTHONPATH=${CUPACT_SUITE_BUILD_DIR};CUPACT_TEST_SAMPLES=${samples}")
endforeach()
