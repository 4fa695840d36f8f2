# All of the suite but its command lives in one folder, in the build tree as in the install.
set(CUPACT_SUITE_DIR ${CMAKE_INSTALL_LIBDIR}/cupact)
set(CUPACT_SUITE_BUILD_DIR ${PROJECT_BINARY_DIR}/${CUPACT_SUITE_DIR})

add_library(cupact_adapter_header INTERFACE)
target_include_directories(cupact_adapter_header INTERFACE include)

# Copies files to one folder of the build tree, and to the same folder of the install.
function(cupact_ship folder)
  file(GLOB files CONFIGURE_DEPENDS ${ARGN})
  foreach(file IN LISTS files)
    cmake_path(GET file FILENAME name)
    configure_file(${file} ${PROJECT_BINARY_DIR}/${folder}/${name} COPYONLY)
  endforeach()
  install(FILES ${files} DESTINATION ${folder})
endfunction()

cupact_ship(${CMAKE_INSTALL_INCLUDEDIR} include/cupact_adapter.h)
add_subdirectory(kernels)
add_subdirectory(interposer)
add_subdirectory(model)
add_subdirectory(adapters)

file(GLOB support_sources CONFIGURE_DEPENDS cases/harness/*.c cases/fixtures/*.c observer/*.c)
add_library(cupact_case_support OBJECT ${support_sources})
target_include_directories(cupact_case_support PUBLIC
  cases cases/fixtures cases/harness kernels model observer)
target_link_libraries(cupact_case_support PUBLIC
  cupact_adapter_header cupact_cuda_headers cupact_kernels cupact_model
  Threads::Threads ${CMAKE_DL_LIBS} m)
# Hidden names cannot collide with an implementation's.
set_target_properties(cupact_case_support PROPERTIES C_VISIBILITY_PRESET hidden)

# Builds FOLDER/libcupact_cases.so. It has no rpath to the model: the runner alone decides which
# libcuda.so.1 is loaded. With lazy binding, only a case that makes a newer call needs it.
function(cupact_add_cases target folder)
  add_library(${target} SHARED ${ARGN})
  target_link_libraries(${target} PRIVATE cupact_case_support)
  target_link_options(${target} PRIVATE LINKER:--no-undefined LINKER:-z,lazy)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME cupact_cases
    LIBRARY_OUTPUT_DIRECTORY ${folder}
    SKIP_BUILD_RPATH ON
    C_VISIBILITY_PRESET hidden)
endfunction()

file(GLOB case_sources CONFIGURE_DEPENDS cases/*.c)
cupact_add_cases(cupact_cases ${CUPACT_SUITE_BUILD_DIR} ${case_sources})
target_include_directories(cupact_cases INTERFACE cases/harness include)
target_link_options(cupact_cases INTERFACE "-Wl,-rpath-link,$<TARGET_FILE_DIR:cupact_model>")
install(TARGETS cupact_cases LIBRARY DESTINATION ${CUPACT_SUITE_DIR})

add_subdirectory(runner)
add_subdirectory(watch)
add_subdirectory(adapters/bridge)

if(CUPACT_BUILD_TESTS)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
  add_test(NAME dependencies COMMAND Python::Interpreter -B -m unittest test_dependencies
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/tests)
endif()
