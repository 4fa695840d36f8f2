# All of the suite but its command lives in one folder, in the build tree as in the install.
set(CUPACT_SUITE_DIR ${CMAKE_INSTALL_LIBDIR}/cupact)
set(CUPACT_SUITE_BUILD_DIR ${PROJECT_BINARY_DIR}/${CUPACT_SUITE_DIR})

add_library(cupact_adapter_header INTERFACE)
target_include_directories(cupact_adapter_header INTERFACE include)
install(FILES include/cupact_adapter.h TYPE INCLUDE)

add_subdirectory(kernels)
add_subdirectory(model)
add_subdirectory(adapters)

file(GLOB case_sources CONFIGURE_DEPENDS cases/*.c cases/support/*.c observer/*.c)
add_library(cupact_cases SHARED ${case_sources})
target_include_directories(cupact_cases PUBLIC cases/support PRIVATE kernels model observer)
target_link_libraries(cupact_cases
  PUBLIC cupact_adapter_header
  PRIVATE cupact_cuda_headers cupact_kernels cupact_model Threads::Threads ${CMAKE_DL_LIBS} m)
target_link_options(cupact_cases PRIVATE LINKER:--no-undefined LINKER:-z,lazy)
# With no rpath to the model, the runner alone decides which libcuda.so.1 is loaded. Hidden names
# cannot collide with an implementation's.
set_target_properties(cupact_cases PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CUPACT_SUITE_BUILD_DIR}
  SKIP_BUILD_RPATH ON
  C_VISIBILITY_PRESET hidden)
install(TARGETS cupact_cases LIBRARY DESTINATION ${CUPACT_SUITE_DIR})

add_subdirectory(runner)
