# The model reads a fatbin only if it is not compressed.
add_custom_command(OUTPUT cpp_kernels.ptx cpp_kernels.cubin cpp_kernels.fatbin
  COMMAND ${CUPACT_NVCC} -ptx ${CMAKE_CURRENT_SOURCE_DIR}/cpp_kernels.cu
  COMMAND ${CUPACT_NVCC} -cubin -arch=sm_90 cpp_kernels.ptx
  COMMAND ${CUPACT_NVCC} -fatbin --no-compress -arch=compute_90 -code=sm_90 cpp_kernels.ptx
  DEPENDS cpp_kernels.cu VERBATIM)
add_custom_target(cupact_cpp_kernels ALL DEPENDS cpp_kernels.ptx)

add_library(cupact_test_support OBJECT main.c fixtures.c heap.c operations.c parking.c)
target_include_directories(cupact_test_support PUBLIC
  $<TARGET_PROPERTY:cupact_model,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(cupact_test_support PUBLIC cupact_static cupact_kernels cupact_cuda_headers m)
target_compile_definitions(cupact_test_support PUBLIC SUITE_PTX="${CUPACT_SUITE_PTX}"
  SUITE_CUBIN="${CUPACT_SUITE_CUBIN}" SUITE_FATBIN="${CUPACT_SUITE_FATBIN}")
foreach(function malloc calloc realloc reallocarray free pthread_create)
  target_link_options(cupact_test_support PUBLIC LINKER:--wrap=${function})
endforeach()

# CTest runs them on the model. Run by hand, they take the machine's own driver.
file(GLOB test_sources CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS test_sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE cupact_test_support)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME runtime/${name} COMMAND ${name})
  set_tests_properties(runtime/${name} PROPERTIES LABELS runtime
    ENVIRONMENT LD_LIBRARY_PATH=$<TARGET_FILE_DIR:cupact_model>)
endforeach()
target_compile_definitions(test_cpp_kernels PRIVATE CPP_KERNELS="${CMAKE_CURRENT_BINARY_DIR}/cpp_kernels")
add_dependencies(test_cpp_kernels cupact_cpp_kernels)
target_compile_definitions(test_machines PRIVATE CUDA_HEADER="${CUPACT_CUDA_INCLUDE_DIR}/cuda.h")
# The longest start first.
set_tests_properties(runtime/test_failures runtime/test_scale PROPERTIES COST 100)

add_test(NAME runtime/exports COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM}
  -DSHARED=$<TARGET_FILE:cupact> -DSTATIC=$<TARGET_FILE:cupact_static>
  -P ${CMAKE_CURRENT_SOURCE_DIR}/exports.cmake)
set_tests_properties(runtime/exports PROPERTIES LABELS runtime)

add_executable(example_launch ${PROJECT_SOURCE_DIR}/docs/examples/launch.c)
target_link_libraries(example_launch PRIVATE cupact)
set_target_properties(example_launch PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_test(NAME runtime/example COMMAND example_launch ${CUPACT_SUITE_PTX})
set_tests_properties(runtime/example PROPERTIES LABELS runtime PASS_REGULAR_EXPRESSION "^y\\[7\\] = 21\n$"
  ENVIRONMENT LD_LIBRARY_PATH=$<TARGET_FILE_DIR:cupact_model>)
