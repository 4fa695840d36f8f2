find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

# Like the cases, each links to the model and loads whichever libcuda.so.1 it is given.
function(cupact_add_bench_module name)
  add_library(cupact_${name} MODULE ${ARGN})
  target_link_libraries(cupact_${name} PRIVATE cupact_model)
  set_target_properties(cupact_${name} PROPERTIES
    OUTPUT_NAME ${name}
    PREFIX ""
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/cupact
    BUILD_WITH_INSTALL_RPATH ON
    INSTALL_RPATH "$ORIGIN/..")
endfunction()

cupact_add_bench_module(bench callbacks.c graphs.c interpreter.c launches.c native.c objects.c)
target_include_directories(cupact_bench PRIVATE ${PROJECT_SOURCE_DIR}/src/python/protocols) # For dlpack.h.
# The loader would give two builds one libcupact.so, and --against needs both in a process.
target_link_libraries(cupact_bench PRIVATE cupact_static Python::Module)
target_link_options(cupact_bench PRIVATE LINKER:-Bsymbolic)

set(ptx ${PROJECT_BINARY_DIR}/lib/cupact/bench.ptx)
add_custom_command(OUTPUT ${ptx} DEPENDS sum_rows.cu VERBATIM
                   COMMAND ${CUPACT_NVCC} -ptx -o ${ptx} ${CMAKE_CURRENT_SOURCE_DIR}/sum_rows.cu)
target_sources(cupact_bench PRIVATE ${ptx})

find_path(CUPACT_TVM_FFI_DIR include/tvm/ffi/extra/cuda/cubin_launcher.h
          HINTS ${Python_SITEARCH} ENV PYTHONPATH PATH_SUFFIXES tvm_ffi NO_DEFAULT_PATH
          DOC "The package apache-tvm-ffi, a peer in the benchmark")
if(CUPACT_TVM_FFI_DIR)
  cupact_add_bench_module(bench_tvm tvm_launcher.cc)
  target_include_directories(cupact_bench_tvm SYSTEM PRIVATE ${CUPACT_TVM_FFI_DIR}/include)
  target_link_libraries(cupact_bench_tvm PRIVATE ${CUPACT_TVM_FFI_DIR}/lib/libtvm_ffi.so)
endif()

if(CUPACT_BUILD_TESTS)
  add_test(NAME bench.pytest COMMAND Python::Interpreter -B -m pytest -q -p no:cacheprovider
           ${CMAKE_CURRENT_SOURCE_DIR}/tests)
  set_tests_properties(bench.pytest PROPERTIES
    LABELS bench TIMEOUT 300 ENVIRONMENT CUPACT_TEST_BUILD=${PROJECT_BINARY_DIR})
endif()
