set(source "${CMAKE_CURRENT_SOURCE_DIR}/kernels.cu")
set(embed "${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake")

foreach(arch 75 90)
  set(name suite_ptx_sm${arch})
  # Assembling the cubin proves that the text is valid under its lowered version.
  add_custom_command(
    OUTPUT ${name}.c ${name}.ptx suite_sm${arch}.cubin
    BYPRODUCTS nvcc_sm${arch}.ptx
    COMMAND "${CUPACT_NVCC}" -std=c++17 -ptx -arch=compute_${arch} "${source}" -o nvcc_sm${arch}.ptx
    COMMAND "${CMAKE_COMMAND}" -DINPUT=nvcc_sm${arch}.ptx -DNAME=${name} -P "${embed}"
    COMMAND "${CUPACT_NVCC}" -cubin -arch=sm_${arch} ${name}.ptx -o suite_sm${arch}.cubin
    DEPENDS kernels.cu kernels.h gpu.cuh embed.cmake
    COMMENT "Compiling the suite's kernels for compute_${arch}"
    VERBATIM)
endforeach()

add_custom_command(
  OUTPUT suite.fatbin
  COMMAND "${CUPACT_NVCC}" -fatbin --no-compress -arch=sm_90 suite_ptx_sm90.ptx -o suite.fatbin
  DEPENDS "${CMAKE_CURRENT_BINARY_DIR}/suite_ptx_sm90.ptx"
  VERBATIM)

add_library(cupact_kernels STATIC suite_ptx_sm75.c suite_ptx_sm90.c suite.fatbin)
set_target_properties(cupact_kernels PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(cupact_kernels PUBLIC .)
target_compile_options(cupact_kernels PRIVATE -Wno-overlength-strings)

# For tests that load files.
set(CUPACT_SUITE_PTX "${CMAKE_CURRENT_BINARY_DIR}/suite_ptx_sm90.ptx" CACHE INTERNAL "")
set(CUPACT_SUITE_CUBIN "${CMAKE_CURRENT_BINARY_DIR}/suite_sm90.cubin" CACHE INTERNAL "")
set(CUPACT_SUITE_FATBIN "${CMAKE_CURRENT_BINARY_DIR}/suite.fatbin" CACHE INTERNAL "")
