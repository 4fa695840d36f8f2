include(CMakePackageConfigHelpers)

# A launch crosses many small files, and is fast only once they are inlined into one function.
add_library(cupact_speed INTERFACE)
set(speed_flags -fno-plt -fno-semantic-interposition)
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND NOT CUPACT_COVERAGE AND NOT CMAKE_C_FLAGS MATCHES "-fsanitize")
  list(APPEND speed_flags $<$<CONFIG:Release,RelWithDebInfo,MinSizeRel>:-flto=auto>)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    # Clearing a small struct with `rep stos` is slower than calling memset().
    list(APPEND speed_flags -mstringop-strategy=libcall)
  endif()
endif()
target_compile_options(cupact_speed INTERFACE ${speed_flags})
target_link_options(cupact_speed INTERFACE ${speed_flags})

# The demangler is the one member that the linker takes from this archive, and it is plain C.
find_library(CUPACT_DEMANGLER libsupc++.a HINTS ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES}
             DOC "The archive with __cxa_demangle")
if(NOT CUPACT_DEMANGLER)
  message(FATAL_ERROR "libsupc++.a is missing. Install it: apt install g++, or dnf install libstdc++-static.")
endif()

file(GLOB_RECURSE runtime_sources CONFIGURE_DEPENDS runtime/*.c)
add_library(cupact_objects OBJECT ${runtime_sources})
target_include_directories(cupact_objects PUBLIC include PRIVATE runtime)
target_link_libraries(cupact_objects PRIVATE cupact_cuda_headers cupact_speed)
set_target_properties(cupact_objects PROPERTIES C_VISIBILITY_PRESET hidden UNITY_BUILD OFF)
if(CMAKE_C_FLAGS MATCHES "-fsanitize")
  target_compile_options(cupact_objects PRIVATE -UNDEBUG) # The asserts are checks too.
endif()

# One object whose hidden symbols are local, so that the archive too has only cupact_ names.
# objcopy needs machine code: gcc can finish link-time optimization here, and clang must not start it.
set(merged ${CMAKE_CURRENT_BINARY_DIR}/cupact-$<CONFIG>.o)
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  set(linker ${CMAKE_C_COMPILER} -nostdlib ${speed_flags} -flinker-output=nolto-rel -flto-partition=one)
else()
  set(linker ${CMAKE_LINKER})
  target_compile_options(cupact_objects PRIVATE -fno-lto)
endif()
add_custom_command(OUTPUT ${merged}
  COMMAND ${linker} -r -o ${merged} $<TARGET_OBJECTS:cupact_objects> ${CUPACT_DEMANGLER}
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden --wildcard --localize-symbol=*_demangle* ${merged}
  DEPENDS cupact_objects $<TARGET_OBJECTS:cupact_objects>
  COMMAND_EXPAND_LISTS VERBATIM)

add_library(cupact SHARED $<TARGET_OBJECTS:cupact_objects>)
target_link_libraries(cupact PRIVATE cupact_speed ${CUPACT_DEMANGLER})
target_link_options(cupact PRIVATE LINKER:--exclude-libs,libsupc++.a)
add_library(cupact_static STATIC ${merged})
# Its threads and the driver's callbacks outlive any dlclose(), also of a library that embeds it.
target_link_options(cupact PRIVATE LINKER:-z,nodelete)
target_link_options(cupact_static INTERFACE LINKER:-z,nodelete)
set_target_properties(cupact PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
foreach(library cupact cupact_static)
  target_include_directories(${library} INTERFACE
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${library} PRIVATE -pthread ${CMAKE_DL_LIBS})
  set_target_properties(${library} PROPERTIES OUTPUT_NAME cupact LINKER_LANGUAGE C)
  add_library(cupact::${library} ALIAS ${library})
endforeach()

install(TARGETS cupact cupact_static EXPORT cupact)
install(FILES include/cupact.h TYPE INCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/cupact)
install(EXPORT cupact NAMESPACE cupact:: FILE cupact-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(cupact-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/cupact-config-version.cmake DESTINATION ${package_folder})

# The archive has a package of its own: given both, a linker takes the shared library for -lcupact.
function(cupact_pkg_config name libraries)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}
             OUTPUT_VARIABLE libdir_to_includedir)
  configure_file(cupact.pc.in ${name}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
cupact_pkg_config(cupact -lcupact)
cupact_pkg_config(cupact-static "-l:libcupact.a -pthread -ldl -Wl,-z,nodelete")
