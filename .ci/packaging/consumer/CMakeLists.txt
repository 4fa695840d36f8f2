# Another project. It fetches cupact from CUPACT_URL if that is set, and else finds an installed one.
cmake_minimum_required(VERSION 4.4)
project(consumer C CXX)
enable_testing()

if(CUPACT_URL)
  include(FetchContent)
  FetchContent_Declare(cupact GIT_REPOSITORY ${CUPACT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(cupact)
else()
  find_package(cupact 0.1 REQUIRED)
endif()

add_executable(shared launch.c)
target_link_libraries(shared PRIVATE cupact::cupact)
add_executable(static launch.c)
target_link_libraries(static PRIVATE cupact::cupact_static)
add_library(plugin MODULE plugin.cpp)
target_link_libraries(plugin PRIVATE cupact::cupact_static)
