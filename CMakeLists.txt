cmake_minimum_required(VERSION 3.22)
project(Kiln VERSION 2.0.0 LANGUAGES C CXX
  DESCRIPTION "A compile cache and launch checker for CUDA kernels")

option(KILN_TESTS "Build the tests and the benchmark" OFF)
option(KILN_WERROR "Treat warnings as errors" OFF)
option(KILN_STATIC_GRPC "Link gRPC statically where its archives are installed" ON)
option(KILN_BUNDLE "Install the shared libraries that the programs need beside them" OFF)
set(KILN_SANITIZE "" CACHE STRING "What to pass to -fsanitize=")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
include(cmake/Settings.cmake)
include(cmake/Dependencies.cmake)

add_subdirectory(proto)
add_subdirectory(common)
add_subdirectory(server)
add_subdirectory(client)
set(KILN_HELPERS
  kiln-worker kiln-nvfatbin-worker kiln-nvjitlink-worker kiln_drop_in kiln-helper
  kiln_emulate kiln_explain kiln_launcher kiln_tracer)
add_custom_target(kiln_programs DEPENDS kiln kilnd ${KILN_HELPERS})
if(KILN_TESTS)
  add_subdirectory(tests)
endif()
include(cmake/Install.cmake)
