add_executable(cupact_run_case run_case.c)
target_link_libraries(cupact_run_case PRIVATE cupact_cases ${CMAKE_DL_LIBS})
set_target_properties(cupact_run_case PROPERTIES
  OUTPUT_NAME run-case
  RUNTIME_OUTPUT_DIRECTORY ${CUPACT_SUITE_BUILD_DIR}
  BUILD_WITH_INSTALL_RPATH ON
  INSTALL_RPATH "$ORIGIN")
install(TARGETS cupact_run_case RUNTIME DESTINATION ${CUPACT_SUITE_DIR})

cupact_ship(${CUPACT_SUITE_DIR}/spec ${PROJECT_SOURCE_DIR}/spec/*.md)
file(CONFIGURE OUTPUT ${CUPACT_SUITE_BUILD_DIR}/build.json CONTENT
     [[{"version": "${PROJECT_VERSION}", "cuda_include": "${CUPACT_CUDA_INCLUDE_DIR}"}]])
install(FILES ${CUPACT_SUITE_BUILD_DIR}/build.json DESTINATION ${CUPACT_SUITE_DIR})

# A wheel brings the package and the command by itself.
if(NOT SKBUILD)
  cupact_ship(${CUPACT_SUITE_DIR}/cupact_conform cupact_conform/*.py)
  cupact_ship(${CUPACT_SUITE_DIR}/cupact_conform/pages cupact_conform/pages/*.*)
  configure_file(cupact-conform ${PROJECT_BINARY_DIR}/bin/cupact-conform COPYONLY)
  install(PROGRAMS cupact-conform TYPE BIN)
endif()

if(CUPACT_BUILD_TESTS)
  add_subdirectory(tests)
endif()
