file(GLOB reference_sources CONFIGURE_DEPENDS reference/*.c)
add_library(cupact_reference_adapter MODULE ${reference_sources})
target_link_libraries(cupact_reference_adapter PRIVATE cupact cupact_adapter_header Threads::Threads)
set_target_properties(cupact_reference_adapter PROPERTIES
  OUTPUT_NAME reference
  PREFIX ""
  LIBRARY_OUTPUT_DIRECTORY ${CUPACT_SUITE_BUILD_DIR}/adapters
  C_VISIBILITY_PRESET hidden
  BUILD_WITH_INSTALL_RPATH ON
  INSTALL_RPATH "$ORIGIN/../..")
install(TARGETS cupact_reference_adapter LIBRARY DESTINATION ${CUPACT_SUITE_DIR}/adapters)
add_subdirectory(faulty)
add_subdirectory(runtime_api)
