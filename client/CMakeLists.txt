kiln_library(kiln_loader SOURCES sdk/cpp/driver.cc sdk/cpp/module.cc sdk/cpp/native.cc LINKS kiln_common)
target_include_directories(kiln_loader PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/sdk/cpp/include>)

kiln_library(kiln_client
  SOURCES
    sdk/cpp/client.cc sdk/cpp/connection.cc sdk/cpp/endpoint.cc sdk/cpp/entries.cc sdk/cpp/fleet.cc
    sdk/cpp/likely_files.cc sdk/cpp/per_user_daemon.cc sdk/cpp/roots.cc
  LINKS kiln_loader kiln_service)
set_target_properties(kiln_client PROPERTIES EXPORT_NAME client)

kiln_library(kiln_check
  SOURCES
    check/accept.cc check/baseline.cc check/baseline_file.cc check/check.cc check/comparison.cc
    check/embedded.cc check/fatbin.cc check/gaps.cc check/gpus.cc check/library.cc
    check/library_pairs.cc check/lone_cubin.cc check/module.cc check/stable_names.cc check/survey.cc
    check/triton.cc check/walk.cc check/zip.cc
  LINKS kiln_loader kiln_unpacker)
target_include_directories(kiln_check PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/check/include>)
set_target_properties(kiln_check PROPERTIES EXPORT_NAME check)

foreach(part css js html)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS check/report/page.${part})
  file(READ check/report/page.${part} page_${part})
endforeach()
string(CONFIGURE "${page_html}" page_html @ONLY)
configure_file(check/report/page_template.h.in ${PROJECT_BINARY_DIR}/generated/client/check/report/page_template.h @ONLY)

kiln_protobuf(kiln_cli_messages ${PROJECT_SOURCE_DIR}
  FILES
    client/console/reports.proto client/run/explain/event.proto client/commands/python_server.proto
    client/check/report/page.proto client/relay/event.proto client/recording/recording.proto
    client/warm/replay.proto
  LINKS kiln_messages)

set(KILN_HOOK_FOLDER ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/hook)
set(hook ${CMAKE_CURRENT_SOURCE_DIR}/guest/hook)
file(GLOB_RECURSE hook_files RELATIVE ${hook} CONFIGURE_DEPENDS ${hook}/*.py)
foreach(file ${hook_files})
  configure_file(${hook}/${file} ${KILN_HOOK_FOLDER}/${file} COPYONLY)
endforeach()
include(tools/Tools.cmake)
# A deleted tool or module must not go on running from its old copy.
file(GLOB_RECURSE stale RELATIVE ${KILN_HOOK_FOLDER}
  ${KILN_HOOK_FOLDER}/*.py ${KILN_HOOK_FOLDER}/tool.toml)
list(REMOVE_ITEM stale ${hook_files} ${KILN_TOOL_HOOK_FILES})
foreach(file ${stale})
  file(REMOVE ${KILN_HOOK_FOLDER}/${file})
endforeach()

# Needs only libc and the C++ library, for the guests.
add_library(kiln_protocol STATIC guest/protocol.cc)
kiln_settings(kiln_protocol)
target_include_directories(kiln_protocol PUBLIC ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(kiln_protocol PUBLIC kiln_wire)

# The relay links no gRPC, so that ThreadSanitizer and the fuzzer can run it with a stand-in Client.
file(GLOB relay_sources CONFIGURE_DEPENDS console/*.cc recording/*.cc relay/*.cc)
kiln_library(kiln_relay SOURCES ${relay_sources}
  LINKS kiln_loader kiln_cli_messages kiln_protocol tomlplusplus::tomlplusplus)

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS
  check/command.cc check/report/*.cc traced/*.cc run/*.cc warm/*.cc commands/*.cc)
list(FILTER cli_sources EXCLUDE REGEX "/(helper|tracer|drop_in).cc$")
kiln_library(kiln_cli SOURCES ${cli_sources} ${KILN_TOOL_SOURCES}
  LINKS kiln_relay kiln_check kiln_client)
kiln_program(kiln SOURCES cli/flag_groups.cc cli/main.cc LINKS kiln_cli kiln_help)

kiln_program(kiln-helper SOURCES run/helper.cc ${KILN_TOOL_REFERENCES} LINKS kiln_protocol)
set_target_properties(kiln-helper PROPERTIES ENABLE_EXPORTS ON
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} INSTALL_RPATH $ORIGIN)

# Libraries that are loaded into other people's processes export their own functions and no more.
function(kiln_guest_library target exports)
  add_library(${target} SHARED ${ARGN})
  kiln_settings(${target})
  set_property(TARGET ${target} PROPERTY LINK_DEPENDS ${exports})
  list(TRANSFORM exports PREPEND LINKER:--version-script=)
  target_link_options(${target} PRIVATE ${exports} LINKER:--exclude-libs=ALL)
endfunction()

# The drop-in brings its own C++ library, so that it loads nothing into the program but itself.
kiln_guest_library(kiln_drop_in
  "${CMAKE_CURRENT_SOURCE_DIR}/guest/drop_in/exports.map;${KILN_TOOL_EXPORTS}"
  guest/connection.cc guest/drop_in/binding.cc guest/drop_in/dlsym.cc guest/drop_in/fork_safety.cc
  guest/drop_in/library_call.cc guest/drop_in/loaded_objects.cc guest/drop_in/wrappers.cc
  traced/drop_in.cc tools/apis.cc ${KILN_TOOL_DROP_INS})
target_link_libraries(kiln_drop_in PRIVATE kiln_protocol Threads::Threads -static-libstdc++ -static-libgcc)
# Its dlsym must end in a tail call in every kind of build.
set_source_files_properties(guest/drop_in/dlsym.cc PROPERTIES
  COMPILE_OPTIONS "-O2;-foptimize-sibling-calls;-fno-sanitize=all" SKIP_UNITY_BUILD_INCLUSION ON)

# These stand in for functions that a sanitizer's runtime calls while it starts.
set_source_files_properties(
  guest/emulate/exports.cc tools/apis.cc tools/driver/drop_in.cc tools/jax/drop_in.cc traced/tracer.cc
  ${KILN_TOOL_TRACERS}
  PROPERTIES
  COMPILE_OPTIONS -fno-sanitize=all SKIP_UNITY_BUILD_INCLUSION ON)

kiln_guest_library(kiln_tracer ${CMAKE_CURRENT_SOURCE_DIR}/traced/tracer.map
  traced/tracer.cc ${KILN_TOOL_TRACERS})
target_compile_options(kiln_tracer PRIVATE -fno-exceptions -fno-threadsafe-statics)
target_link_libraries(kiln_tracer PRIVATE ${CMAKE_DL_LIBS} -static-libstdc++ -static-libgcc)

kiln_guest_library(kiln_explain ${CMAKE_CURRENT_SOURCE_DIR}/guest/explain/exports.map
  guest/connection.cc guest/driver_api.cc guest/explain/cupti.cc guest/explain/queries.cc
  guest/explain/watch.cc)
target_link_libraries(kiln_explain PRIVATE kiln_protocol Threads::Threads -static-libstdc++ -static-libgcc)

file(GLOB emulate_sources CONFIGURE_DEPENDS guest/emulate/*.cc)
kiln_guest_library(kiln_emulate ${CMAKE_CURRENT_SOURCE_DIR}/guest/drop_in/exports.map
  guest/connection.cc guest/driver_api.cc guest/drop_in/dlsym.cc guest/drop_in/fork_safety.cc
  ${emulate_sources})
target_link_libraries(kiln_emulate PRIVATE kiln_protocol Threads::Threads -static-libstdc++ -static-libgcc)

kiln_guest_library(kiln_launcher ${CMAKE_CURRENT_SOURCE_DIR}/sdk/python/exports.map sdk/python/launcher.cc)
target_link_libraries(kiln_launcher PRIVATE kiln_loader)
