# They link only with libFuzzer, but are always declared so that the linters see them.
function(kiln_fuzzer name)
  kiln_program(fuzz_${name} SOURCES fuzz/${name}.cc ${ARGN})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  set_target_properties(fuzz_${name} PROPERTIES EXCLUDE_FROM_ALL ON)
endfunction()
foreach(name check cubin link_input log options triton)
  kiln_fuzzer(${name} LINKS kiln_check kiln_tools)
endforeach()
# These take only the sources that they need, since kiln_cli would bring gRPC.
set(traced ../client/traced/folders.cc ../client/traced/invocation.cc)
kiln_fuzzer(trace ${traced} ../client/traced/trace.cc LINKS kiln_common)
kiln_fuzzer(nvcc_command ${traced} ../client/tools/nvcc/command.cc ../client/tools/cxx/command.cc
  LINKS kiln_common)
kiln_fuzzer(protocol unit/memory_client.cc LINKS kiln_relay)

find_package(GTest REQUIRED)

kiln_library(kiln_test_support SOURCES unit/support.cc LINKS kiln_core GTest::gmock)
target_compile_definitions(kiln_test_support PUBLIC KILN_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

function(kiln_test target)
  kiln_program(${target} ${ARGN} GTest::gtest_main)
  if(NOT CMAKE_UNITY_BUILD)
    target_precompile_headers(${target} PRIVATE unit/support.h)
  endif()
endfunction()

kiln_test(kiln_unit_tests
  SOURCES
    unit/cubin_test.cc unit/diagnostics_test.cc unit/files_test.cc unit/key_test.cc
    unit/launch_test.cc unit/occupancy_test.cc unit/options_test.cc unit/placement_test.cc
    unit/process_watch_test.cc unit/round_trips_test.cc unit/source_test.cc unit/store_test.cc
    unit/summary_test.cc unit/nvcc_command_test.cc unit/s3_test.cc unit/traced_test.cc
  LINKS kiln_test_support kiln_cli)
# Apart, and with no gRPC in it, since this is what ThreadSanitizer runs.
kiln_test(kiln_concurrency_tests
  SOURCES
    unit/concurrency_test.cc unit/cores_test.cc unit/memory_client.cc unit/pipeline_test.cc
    unit/relay_test.cc
  LINKS kiln_test_support kiln_relay)

set(guide ${PROJECT_SOURCE_DIR}/docs/guides/call-the-service.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${guide})
file(READ ${guide} guide_text)
string(REGEX MATCH "```cpp\n([^`]*)```" _ "${guide_text}")
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/generated/tests/gpu/guides_example.inc
  CONTENT "${CMAKE_MATCH_1}")

kiln_program(kiln_gpu_tests
  SOURCES gpu/driver_agreement_test.cc gpu/examples_test.cc gpu/gpu_test.cc gpu/manual_test.cc
  LINKS kiln_client GTest::gtest_main)
target_compile_definitions(kiln_gpu_tests PRIVATE KILN_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_library(kiln_fake_driver SHARED fake_driver/fake_driver.cc fake_driver/fake_modules.cc)
target_link_libraries(kiln_fake_driver PRIVATE ${CMAKE_DL_LIBS})
# As in the real driver, its own calls do not go to a preloaded library.
target_link_options(kiln_fake_driver PRIVATE LINKER:-Bsymbolic-functions LINKER:-soname=libcuda.so.1)
kiln_settings(kiln_fake_driver)
set_target_properties(kiln_fake_driver PROPERTIES
  OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fake-driver)

add_library(kiln_fake_nvrtc SHARED fake_nvrtc/fake_nvrtc.cc)
kiln_settings(kiln_fake_nvrtc)
target_link_libraries(kiln_fake_nvrtc PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(kiln_fake_nvrtc PROPERTIES
  OUTPUT_NAME nvrtc SUFFIX .so.13 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fake-nvrtc)

add_custom_target(kiln_tested DEPENDS
  kiln_programs kiln_unit_tests kiln_concurrency_tests kiln_gpu_tests kiln_fake_driver
  kiln_fake_nvrtc)

kiln_program(kiln_bench
  SOURCES bench/bare_server.cc bench/harness.cc bench/hits.cc bench/links.cc bench/main.cc bench/misses.cc
    bench/scale.cc
  LINKS kiln_client kiln_core)
