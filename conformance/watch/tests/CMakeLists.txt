if(NOT CUPACT_BUILD_PYTHON)
  return()
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)

add_executable(cupact_watch_native native.c)
target_link_libraries(cupact_watch_native PRIVATE cupact_model cupact_kernels)
add_library(cupact_watch_callbacks MODULE callbacks.c)
set_target_properties(cupact_watch_native cupact_watch_callbacks PROPERTIES
  SKIP_BUILD_RPATH ON
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(cupact_watch_native PRIVATE -g -O0)

add_custom_command(
  OUTPUT structs.ptx
  COMMAND "${CUPACT_NVCC}" -ptx -arch=compute_75 "${CMAKE_CURRENT_SOURCE_DIR}/structs.cu" -o structs.ptx
  DEPENDS structs.cu
  VERBATIM)
add_custom_target(cupact_watch_kernels ALL DEPENDS structs.ptx)

set(environment
  PYTHONPATH=${CUPACT_SUITE_BUILD_DIR}
  CUPACT_TEST_WATCH=${PROJECT_BINARY_DIR}/bin/cupact-watch
  CUPACT_TEST_DRIVER=${CUPACT_TEST_DRIVER}
  CUPACT_TEST_PROGRAMS=${CMAKE_CURRENT_BINARY_DIR}
  CUPACT_TEST_PTX=${CUPACT_SUITE_PTX}
  CUPACT_TEST_CUDA_INCLUDE=${CUPACT_CUDA_INCLUDE_DIR})
file(GLOB modules CONFIGURE_DEPENDS test_*.py)
foreach(module IN LISTS modules)
  cmake_path(GET module STEM name)
  add_test(NAME watch.${name} COMMAND Python::Interpreter -B -m pytest -q -p no:cacheprovider ${module})
  set_tests_properties(watch.${name} PROPERTIES LABELS watch TIMEOUT 900 ENVIRONMENT "${environment}")
endforeach()
# The watch reads each Python's frames directly, so these run on every interpreter.
set_property(TEST watch.test_python APPEND PROPERTY LABELS python)
