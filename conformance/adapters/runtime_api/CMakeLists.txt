# NVIDIA's wheels have only the versioned name.
find_library(CUPACT_CUDART NAMES cudart libcudart.so.13 HINTS ${CUPACT_CUDA_INCLUDE_DIR}/..
             PATH_SUFFIXES lib64 lib DOC "The CUDA runtime, for the adapter cuda-runtime")
if(NOT CUPACT_CUDART)
  message(STATUS "No libcudart was found, so the adapter cuda-runtime is left out")
  return()
endif()

add_library(cupact_runtime_api_adapter MODULE operations.c work.c)
target_link_libraries(cupact_runtime_api_adapter PRIVATE
  cupact_adapter_header cupact_cuda_headers ${CUPACT_CUDART})
set_target_properties(cupact_runtime_api_adapter PROPERTIES
  OUTPUT_NAME cuda-runtime
  PREFIX ""
  LIBRARY_OUTPUT_DIRECTORY ${CUPACT_SUITE_BUILD_DIR}/adapters
  C_VISIBILITY_PRESET hidden)
install(TARGETS cupact_runtime_api_adapter LIBRARY DESTINATION ${CUPACT_SUITE_DIR}/adapters)
