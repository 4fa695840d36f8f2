cmake_minimum_required(VERSION 4.4)
file(STRINGS src/include/cupact.h version_line REGEX "^#define CUPACT_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(cupact VERSION ${version} LANGUAGES C
        DESCRIPTION "CUDA launches, callbacks and graphs under a written concurrency policy")

include(CMakeDependentOption)
option(CUPACT_BUILD_SUITE "Build the conformance suite and the model" ${PROJECT_IS_TOP_LEVEL})
cmake_dependent_option(CUPACT_BUILD_TESTS "Build the tests, which run on the model"
                       ${PROJECT_IS_TOP_LEVEL} CUPACT_BUILD_SUITE OFF)
option(CUPACT_BUILD_PYTHON "Build the Python module" OFF)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Kind of build" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()
if(PROJECT_IS_TOP_LEVEL OR CUPACT_BUILD_SUITE)
  # The build tree mirrors the install, so the same relative paths serve both.
  set(CMAKE_INSTALL_LIBDIR lib)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endif()
include(GNUInstallDirs)

# It is written for GCC 16. GPU hosts with CUDA 13.0 must build it too, and that nvcc refuses GCC 16.
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_C_COMPILER_VERSION VERSION_LESS 13)
  message(FATAL_ERROR "cupact needs GCC 13 or newer, and ${CMAKE_C_COMPILER} is "
    "${CMAKE_C_COMPILER_VERSION}. Name another with CC and CXX, in a new build folder.")
endif()
set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra)
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_C_COMPILER_VERSION VERSION_GREATER_EQUAL 15)
  # The driver wants the unused bytes of its unions to be zero, and GCC 15 clears them only if asked.
  add_compile_options(-fzero-init-padding-bits=unions)
endif()

# FindCUDAToolkit insists on an unversioned libcudart.so, which NVIDIA's wheels lack and we never use.
# The wheels are found through their site-packages folder, where pip's build puts them.
if(CUDAToolkit_ROOT)
  # The type makes a relative folder from the command line absolute.
  set(CUDAToolkit_ROOT ${CUDAToolkit_ROOT} CACHE PATH "The CUDA Toolkit, or NVIDIA's wheels")
  list(PREPEND CMAKE_PREFIX_PATH ${CUDAToolkit_ROOT})
endif()
set(toolkits ENV CUDAToolkit_ROOT ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda /opt/cuda)
find_program(CUPACT_NVCC nvcc HINTS ${toolkits} PATH_SUFFIXES bin nvidia/cu13/bin
             DOC "The CUDA compiler, for the suite's kernels")
if(EXISTS ${CUPACT_NVCC})
  file(REAL_PATH ${CUPACT_NVCC} real_nvcc)
  cmake_path(SET nvcc_root NORMALIZE "${real_nvcc}/../..")
endif()
find_path(CUPACT_CUDA_INCLUDE_DIR cuda.h HINTS ${nvcc_root} ${toolkits}
          PATH_SUFFIXES include nvidia/cu13/include DOC "The folder of cuda.h")
set(cuda_version 0)
if(EXISTS ${CUPACT_CUDA_INCLUDE_DIR}/cuda.h)
  file(STRINGS ${CUPACT_CUDA_INCLUDE_DIR}/cuda.h cuda_version REGEX "^#define CUDA_VERSION ")
  string(REGEX MATCH "[0-9]+" cuda_version "${cuda_version}")
endif()
if(CUPACT_BUILD_SUITE)
  # Each nvcc refuses a GCC that is newer than itself.
  execute_process(COMMAND ${CUPACT_NVCC} -E -x cu /dev/null
                  RESULT_VARIABLE nvcc_failed OUTPUT_QUIET ERROR_VARIABLE nvcc_errors)
endif()
if(NOT cuda_version GREATER_EQUAL 12040
   OR (CUPACT_BUILD_SUITE AND (cuda_version LESS 13000 OR NOT nvcc_failed EQUAL 0)))
  string(REGEX MATCH "[^\n]*error[^\n]*" nvcc_error "${nvcc_errors}")
  set(found "cuda.h: ${CUPACT_CUDA_INCLUDE_DIR} (version ${cuda_version})\n"
            "  nvcc: ${CUPACT_NVCC}\n  ${nvcc_error}")
  # Or the next run would keep these, whatever it was told.
  unset(CUPACT_NVCC CACHE)
  unset(CUPACT_CUDA_INCLUDE_DIR CACHE)
  message(FATAL_ERROR "No usable CUDA Toolkit: the runtime needs cuda.h of 12.4 or newer, and the "
    "suite needs 13.0 or newer, with an nvcc that accepts your GCC. Pass -DCUDAToolkit_ROOT=DIR. "
    "NVIDIA's wheels serve too: see ${PROJECT_SOURCE_DIR}/docs/install.md.\n  " ${found})
endif()
add_library(cupact_cuda_headers INTERFACE)
target_include_directories(cupact_cuda_headers SYSTEM INTERFACE
                           $<BUILD_INTERFACE:${CUPACT_CUDA_INCLUDE_DIR}>)

if(CUPACT_BUILD_SUITE)
  enable_language(CXX)
  find_package(Threads REQUIRED)
endif()
if(CUPACT_BUILD_TESTS)
  enable_testing()
endif()

option(CUPACT_COVERAGE "Count lines and branches for gcovr" OFF)
if(CUPACT_COVERAGE)
  add_library(cupact_dump_coverage STATIC src/tests/dump_coverage.c)
  add_compile_options($<$<COMPILE_LANGUAGE:C>:--coverage> -fprofile-update=atomic)
  link_libraries($<BUILD_INTERFACE:cupact_dump_coverage>)
  add_link_options(--coverage LINKER:--wrap=_exit)
endif()

add_subdirectory(src)
if(CUPACT_BUILD_SUITE)
  add_subdirectory(conformance)
endif()
if(CUPACT_BUILD_TESTS)
  add_subdirectory(src/tests)
  add_subdirectory(docs/tests)
endif()
if(CUPACT_BUILD_PYTHON)
  add_subdirectory(src/python)
endif()
if(CUPACT_BUILD_SUITE AND CUPACT_BUILD_PYTHON AND NOT SKBUILD)
  add_subdirectory(conformance/bench)
  add_subdirectory(conformance/renew/tests)
endif()
