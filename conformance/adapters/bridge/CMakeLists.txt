set(folder ${CUPACT_SUITE_DIR}/bridge)

# It needs no Python to build: the interpreter that loads it supplies the functions of cpython.h.
add_library(cupact_bridge MODULE dlpack.c host.c operations.c start.c values.c)
target_link_libraries(cupact_bridge PRIVATE cupact_cases Threads::Threads)
# For dlpack.h.
target_include_directories(cupact_bridge PRIVATE ${PROJECT_SOURCE_DIR}/src/include ${PROJECT_SOURCE_DIR}/src/python/protocols)
set_target_properties(cupact_bridge PROPERTIES
  OUTPUT_NAME bridge
  PREFIX ""
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder}
  C_VISIBILITY_PRESET hidden
  BUILD_WITH_INSTALL_RPATH ON
  INSTALL_RPATH "$ORIGIN/..")
install(TARGETS cupact_bridge LIBRARY DESTINATION ${folder})

cupact_ship(${folder} start.py)
cupact_ship(${folder}/cupact_bridge cupact_bridge/*.py cupact_bridge/py.typed)
cupact_ship(${folder}/cupact_adapters ../python/*.py)

if(CUPACT_BUILD_TESTS AND CUPACT_BUILD_PYTHON)
  add_subdirectory(tests)
endif()
