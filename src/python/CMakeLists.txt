find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

set(CUPACT_PYTHON_PATH ${PROJECT_BINARY_DIR}/python CACHE INTERNAL "The build's PYTHONPATH")
set(stub ${CMAKE_CURRENT_SOURCE_DIR}/cupact/_native.pyi)
add_custom_command(OUTPUT docstrings.h
  COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/make_docstrings.py ${stub} docstrings.h
  DEPENDS make_docstrings.py ${stub})
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
Python_add_library(cupact_python MODULE WITH_SOABI ${sources} docstrings.h)
target_include_directories(cupact_python PRIVATE . ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(cupact_python PRIVATE cupact_objects cupact_speed ${CUPACT_DEMANGLER} -pthread ${CMAKE_DL_LIBS})
# Its copy of the runtime has its own host, so it must not mix with a libcupact.so in the process.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(cupact_python PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
set_target_properties(cupact_python PROPERTIES
  OUTPUT_NAME _native
  LIBRARY_OUTPUT_DIRECTORY ${CUPACT_PYTHON_PATH}/cupact
  LINK_DEPENDS ${exports}
  C_VISIBILITY_PRESET hidden)

file(GLOB package_files CONFIGURE_DEPENDS cupact/*.py cupact/*.pyi cupact/py.typed)
file(GLOB helpers CONFIGURE_DEPENDS frameworks/*.py)
file(MAKE_DIRECTORY ${CUPACT_PYTHON_PATH}/cupact/_frameworks)
foreach(file IN LISTS package_files)
  configure_file(${file} ${CUPACT_PYTHON_PATH}/cupact COPYONLY)
endforeach()
foreach(file IN LISTS helpers)
  configure_file(${file} ${CUPACT_PYTHON_PATH}/cupact/_frameworks COPYONLY)
endforeach()

if(SKBUILD)
  install(TARGETS cupact_python LIBRARY DESTINATION ${SKBUILD_PLATLIB_DIR}/cupact)
  install(FILES ${helpers} DESTINATION ${SKBUILD_PLATLIB_DIR}/cupact/_frameworks)
endif()
if(CUPACT_BUILD_TESTS)
  add_subdirectory(../tests/python tests)
endif()
