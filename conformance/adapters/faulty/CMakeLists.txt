file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(cupact_faulty_adapter MODULE ${sources} ${reference_sources})
target_compile_definitions(cupact_faulty_adapter PRIVATE cupact_adapter=reference)
# A replacement has the signature of what it replaces.
target_compile_options(cupact_faulty_adapter PRIVATE -Wno-unused-parameter)
target_include_directories(cupact_faulty_adapter PRIVATE ../reference)
target_link_libraries(cupact_faulty_adapter PRIVATE
  cupact cupact_adapter_header cupact_cuda_headers cupact_model Threads::Threads m)
set_target_properties(cupact_faulty_adapter PROPERTIES
  OUTPUT_NAME faulty
  PREFIX ""
  LIBRARY_OUTPUT_DIRECTORY ${CUPACT_SUITE_BUILD_DIR}
  C_VISIBILITY_PRESET hidden
  BUILD_WITH_INSTALL_RPATH ON
  INSTALL_RPATH "$ORIGIN/..")
install(TARGETS cupact_faulty_adapter LIBRARY DESTINATION ${CUPACT_SUITE_DIR})
cupact_ship(${CUPACT_SUITE_DIR}/bridge/cupact_faulty cupact_faulty/*.py)

# Under a sanitizer, its reports and not the cases would do the catching.
if(CUPACT_BUILD_TESTS AND NOT CMAKE_C_FLAGS MATCHES "-fsanitize")
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
  set(catch Python::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/catch.py)
  add_test(NAME faults COMMAND ${catch})
  add_test(NAME faults.blame COMMAND Python::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/blame.py)
  set_tests_properties(faults faults.blame PROPERTIES
    LABELS faults TIMEOUT 1200 RUN_SERIAL ON ENVIRONMENT PYTHONPATH=${CUPACT_SUITE_BUILD_DIR})
  add_test(NAME faults.old_table COMMAND Python::Interpreter -B ${PROJECT_BINARY_DIR}/bin/cupact-conform
           --driver model --adapter faulty/TABLE-1 --strict INIT-7 PACK-9 LAUNCH-9 HOST-7 CLEAN-10)
  if(CUPACT_BUILD_PYTHON AND Python_SOABI MATCHES "^cpython-[0-9]+t")
    add_test(NAME faults.HOST-5 COMMAND ${catch} HOST-5 --python ${Python_EXECUTABLE})
    set_tests_properties(faults.HOST-5 PROPERTIES
      LABELS "faults;python" TIMEOUT 600 ENVIRONMENT PYTHONPATH=${CUPACT_SUITE_BUILD_DIR})
  endif()
endif()
