add_library(
  cupact_model_driver SHARED
  allocation.cpp bodies.cpp call.cpp capture.cpp context.cpp copy.cpp engine.cpp errors.cpp
  executable.cpp graph.cpp image.cpp launch.cpp library.cpp listeners.cpp objects.cpp stream.cpp)
add_custom_command(
  OUTPUT driver_calls.inc
  COMMAND "${CMAKE_COMMAND}" "-DINCLUDE=${CUPACT_CUDA_INCLUDE_DIR}" -DOUTPUT=driver_calls.inc
          -P "${CMAKE_CURRENT_SOURCE_DIR}/unmodelled.cmake"
  DEPENDS unmodelled.cmake "${CUPACT_CUDA_INCLUDE_DIR}/cuda.h"
  VERBATIM)
target_sources(cupact_model_driver PRIVATE variants.cpp unmodelled.c driver_calls.inc)
set_source_files_properties(unmodelled.c PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(cupact_model_driver PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_target_properties(
  cupact_model_driver
  PROPERTIES OUTPUT_NAME cupact_model
             LIBRARY_OUTPUT_DIRECTORY "${CUPACT_SUITE_BUILD_DIR}/model"
             CXX_VISIBILITY_PRESET default
             LINK_DEPENDS "${exports}"
             UNITY_BUILD ON
             UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(cupact_model_driver PRIVATE -Wno-missing-field-initializers -Wno-psabi)
# Its threads never end, so it must never be unmapped.
target_link_options(cupact_model_driver PRIVATE "LINKER:--version-script=${exports}" LINKER:-Bsymbolic
                    LINKER:-z,nodelete)
target_link_libraries(cupact_model_driver PRIVATE cupact_interposer_header cupact_kernels Threads::Threads
                      ${CMAKE_DL_LIBS})
install(TARGETS cupact_model_driver LIBRARY DESTINATION "${CUPACT_SUITE_DIR}/model")

# The model's libcuda.so.1 is the interposer, with the model behind it.
cupact_add_interposer(cupact_model model cupact_model_driver)
target_include_directories(cupact_model PUBLIC .)
