find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)

set(variables
  PYTHONPATH=${PROJECT_BINARY_DIR}/lib/cupact:${PROJECT_SOURCE_DIR}/docs/tools
  "CMAKE_GENERATOR=${CMAKE_GENERATOR}"
  CUPACT_TEST_BUILD=${PROJECT_BINARY_DIR}
  CUPACT_TEST_CMAKE=${CMAKE_COMMAND}
  CUPACT_TEST_NVCC=${CUPACT_NVCC}
  CUPACT_TEST_DRIVER=${CUPACT_TEST_DRIVER})
foreach(name test_first_rule test_own_adapter test_results)
  add_test(NAME docs.${name} COMMAND Python::Interpreter -B -m unittest ${name}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(docs.${name} PROPERTIES
    LABELS "docs;runner" TIMEOUT 300 ENVIRONMENT "${variables}")
endforeach()

if(NOT CUPACT_BUILD_PYTHON)
  return()
endif()

add_test(NAME docs.test_stubs COMMAND Python::Interpreter -B -m unittest test_stubs
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(docs.test_stubs PROPERTIES LABELS "docs;python"
  ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python:${PROJECT_SOURCE_DIR}/docs/tools)

set(examples ${PROJECT_SOURCE_DIR}/docs/examples)
foreach(kernel saxpy gated_rms_norm)
  add_custom_command(OUTPUT ${kernel}.ptx COMMAND ${CUPACT_NVCC} -ptx ${examples}/${kernel}.cu
                     DEPENDS ${examples}/${kernel}.cu VERBATIM)
endforeach()
add_custom_target(cupact_example_kernel ALL DEPENDS saxpy.ptx gated_rms_norm.ptx)

# Further arguments go before the example's file.
function(cupact_add_example name kernel)
  add_test(NAME example.${name} COMMAND Python::Interpreter -B ${ARGN} ${examples}/${name}.py ${kernel}.ptx)
  set_tests_properties(example.${name} PROPERTIES LABELS "examples;python" TIMEOUT 120
    SKIP_RETURN_CODE 77 ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
endfunction()

foreach(name first_launch torch_threads capture_memory)
  cupact_add_example(${name} saxpy ${CMAKE_CURRENT_SOURCE_DIR}/with_torch.py)
endforeach()
cupact_add_example(torch_operator gated_rms_norm ${CMAKE_CURRENT_SOURCE_DIR}/with_torch.py)
cupact_add_example(graph_replay saxpy)
cupact_add_example(await_streams saxpy)
if(NOT CUPACT_TEST_DRIVER STREQUAL gpu)
  set_property(TEST example.graph_replay example.await_streams PROPERTY ENVIRONMENT_MODIFICATION
               "LD_LIBRARY_PATH=path_list_prepend:$<TARGET_FILE_DIR:cupact_model>")
endif()
