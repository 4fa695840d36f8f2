# Like the cases, it links to the model and loads whichever libcuda.so.1 it is given.
add_library(cupact_bench MODULE native.c)
target_link_libraries(cupact_bench PRIVATE cupact cupact_model)
set_target_properties(cupact_bench PROPERTIES
  OUTPUT_NAME bench
  PREFIX ""
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/cupact
  BUILD_WITH_INSTALL_RPATH ON
  INSTALL_RPATH "$ORIGIN/..")
