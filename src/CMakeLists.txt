include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/*.c)
add_library(cupact_objects OBJECT ${runtime_sources})
target_include_directories(cupact_objects PRIVATE include)
target_compile_definitions(cupact_objects PRIVATE _GNU_SOURCE)
target_link_libraries(cupact_objects PRIVATE cupact_cuda_headers)
set_target_properties(cupact_objects PROPERTIES
  C_STANDARD 11 C_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)

# One object whose hidden symbols are local, so that the archive too has only cupact_ names.
set(merged ${CMAKE_CURRENT_BINARY_DIR}/cupact.o)
add_custom_command(OUTPUT ${merged}
  COMMAND ${CMAKE_LINKER} -r -o ${merged} $<TARGET_OBJECTS:cupact_objects>
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${merged}
  DEPENDS cupact_objects $<TARGET_OBJECTS:cupact_objects>
  COMMAND_EXPAND_LISTS VERBATIM)

add_library(cupact SHARED $<TARGET_OBJECTS:cupact_objects>)
add_library(cupact_static STATIC ${merged})
# Its threads and the driver's callbacks outlive any dlclose().
target_link_options(cupact PRIVATE LINKER:-z,nodelete)
set_target_properties(cupact PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
foreach(library cupact cupact_static)
  target_include_directories(${library} INTERFACE
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${library} PRIVATE -pthread ${CMAKE_DL_LIBS})
  set_target_properties(${library} PROPERTIES OUTPUT_NAME cupact LINKER_LANGUAGE C
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
    ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  add_library(cupact::${library} ALIAS ${library})
endforeach()

install(TARGETS cupact cupact_static EXPORT cupact DESTINATION lib)
install(FILES include/cupact.h TYPE INCLUDE)
install(EXPORT cupact NAMESPACE cupact:: FILE cupact-config.cmake DESTINATION lib/cmake/cupact)
write_basic_package_version_file(cupact-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/cupact-config-version.cmake DESTINATION lib/cmake/cupact)
