file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(cupact_watch MODULE ${sources})
target_link_libraries(cupact_watch PRIVATE cupact_interposer_header Threads::Threads ${CMAKE_DL_LIBS})
# Python may end a thread inside a callback.
target_compile_options(cupact_watch PRIVATE -fexceptions)
target_link_options(cupact_watch PRIVATE LINKER:--no-undefined LINKER:-z,nodelete LINKER:-z,now)
set_target_properties(cupact_watch PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CUPACT_SUITE_BUILD_DIR}
  C_VISIBILITY_PRESET hidden)
install(TARGETS cupact_watch LIBRARY DESTINATION ${CUPACT_SUITE_DIR})

# A wheel brings the package and the command by itself.
if(NOT SKBUILD)
  cupact_ship(${CUPACT_SUITE_DIR}/cupact_watch cupact_watch/*.py cupact_watch/py.typed)
  cupact_ship(${CUPACT_SUITE_DIR}/cupact_watch/inside cupact_watch/inside/*.py)
  configure_file(cupact-watch ${PROJECT_BINARY_DIR}/bin/cupact-watch COPYONLY)
  install(PROGRAMS cupact-watch TYPE BIN)
endif()

if(CUPACT_BUILD_TESTS)
  add_subdirectory(tests)
endif()
