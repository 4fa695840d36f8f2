add_library(cupact_interposer_header INTERFACE)
target_include_directories(cupact_interposer_header INTERFACE .)
target_link_libraries(cupact_interposer_header INTERFACE cupact_cuda_headers)

add_library(cupact_interposer_objects OBJECT interposer.c callbacks.c failure.c)
target_link_libraries(cupact_interposer_objects PUBLIC cupact_interposer_header)
# An exception or a thread's exit may unwind through a callback.
target_compile_options(cupact_interposer_objects PRIVATE -fexceptions)
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  # Each call clears a small struct, which `rep stos` is slow to do.
  target_compile_options(cupact_interposer_objects PRIVATE -mstringop-strategy=libcall)
endif()
set_target_properties(cupact_interposer_objects PROPERTIES C_VISIBILITY_PRESET hidden)

# Builds FOLDER/libcuda.so.1, which stands in front of the library `driver`.
function(cupact_add_interposer target folder driver)
  add_library(${target} SHARED $<TARGET_OBJECTS:cupact_interposer_objects>)
  target_link_libraries(${target} PUBLIC cupact_interposer_header
                        PRIVATE ${driver} Threads::Threads ${CMAKE_DL_LIBS})
  # The driver keeps the addresses of its trampolines, so it must never be unmapped.
  target_link_options(${target} PRIVATE LINKER:--no-as-needed LINKER:-Bsymbolic LINKER:-z,nodelete)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME cuda
    SOVERSION 1
    LINKER_LANGUAGE C
    LIBRARY_OUTPUT_DIRECTORY ${CUPACT_SUITE_BUILD_DIR}/${folder}
    BUILD_WITH_INSTALL_RPATH ON
    INSTALL_RPATH "$ORIGIN")
  install(TARGETS ${target} LIBRARY DESTINATION ${CUPACT_SUITE_DIR}/${folder} NAMELINK_SKIP)
endfunction()

# This library only lends its name. At run time, a link of that name leads to NVIDIA's driver.
file(CONFIGURE OUTPUT empty.c CONTENT "typedef int nothing;\n")
add_library(cupact_driver SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
set_target_properties(cupact_driver PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
cupact_add_interposer(cupact_interposer interposer cupact_driver)
