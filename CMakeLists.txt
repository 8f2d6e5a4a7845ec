cmake_minimum_required(VERSION 3.25)
project(drover VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)

option(DROVER_FUZZ "Build drover-fuzz, which needs the flags of the fuzz preset" OFF)

include(CTest)
include(cmake/targets.cmake)

foreach(layer base image model views shapes config gpu directory scheduler core simulate bench bench/load store accounting wire http etcd mpi daemon lua step pam container agent pod operator controller dbd sim gateway dashboard cli fuzz)
  add_subdirectory(src/${layer})
endforeach()

include(cmake/layers.cmake)
include(cmake/thread_reports.cmake)

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
