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
    check/check.cc check/embedded.cc check/fatbin.cc check/library.cc check/lone_cubin.cc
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
    client/check/report/page.proto client/recording/recording.proto
  LINKS kiln_messages)
kiln_library(kiln_cli
  SOURCES
    check/command.cc commands/daemon.cc console/diagnostics.cc commands/kernel.cc
    console/print.cc
    run/explain/diagnose.cc run/explain/explainer.cc
    relay/caller_entries.cc relay/comparison.cc relay/entry_relay.cc relay/listener.cc
    relay/process_watch.cc relay/program_paths.cc commands/python_server.cc relay/relay.cc relay/session.cc
    check/report/files.cc check/report/html.cc check/report/markdown.cc check/report/page_builder.cc
    run/preload.cc run/run.cc run/supervisor.cc
    tools/nvcc/base_dir.cc tools/nvcc/command.cc tools/nvcc/dependency.cc tools/nvcc/folders.cc
    tools/nvcc/held_paths.cc tools/nvcc/interceptor.cc tools/nvcc/locations.cc tools/nvcc/manifest.cc
    tools/nvcc/result.cc tools/nvcc/shell.cc tools/nvcc/trace.cc
    tools/nvjitlink/interceptor.cc
    tools/nvrtc/automatic_pch.cc tools/nvrtc/choice.cc tools/nvrtc/interceptor.cc
    tools/nvrtc/paths.cc tools/nvrtc/verify.cc
    warm/binary_folder.cc warm/groups.cc warm/lines.cc warm/manifest.cc warm/matrix.cc
    warm/prebuilt.cc warm/recorded_items.cc recording/recording.cc
    warm/retarget.cc warm/toml_reader.cc warm/warm.cc warm/warm_report.cc
  LINKS kiln_check kiln_client kiln_cli_messages tomlplusplus::tomlplusplus)
kiln_program(kiln SOURCES cli/main.cc LINKS kiln_cli CLI11::CLI11)

file(GLOB_RECURSE hook_files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/guest CONFIGURE_DEPENDS guest/hook/*.py)
foreach(file ${hook_files})
  configure_file(guest/${file} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${file} COPYONLY)
endforeach()

# Libraries that are loaded into other people's processes export their own functions and no more.
function(kiln_guest_library target exports)
  add_library(${target} SHARED ${ARGN})
  kiln_settings(${target})
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports} LINKER:--exclude-libs=ALL)
  set_property(TARGET ${target} PROPERTY LINK_DEPENDS ${exports})
endfunction()

# The drop-in brings its own C++ library, so that it loads nothing into the program but itself.
kiln_guest_library(kiln_drop_in ${CMAKE_CURRENT_SOURCE_DIR}/guest/drop_in/exports.map
  guest/drop_in/binding.cc guest/drop_in/dlsym.cc guest/drop_in/fork_safety.cc guest/drop_in/loaded_objects.cc
  guest/drop_in/relay_client.cc guest/drop_in/wrappers.cc tools/driver/drop_in.cc tools/nvcc/drop_in.cc
  tools/nvcc/output_file.cc tools/nvjitlink/drop_in.cc tools/nvrtc/drop_in.cc)
target_link_libraries(kiln_drop_in PRIVATE kiln_wire Threads::Threads -static-libstdc++ -static-libgcc)
# Its dlsym must end in a tail call in every kind of build.
set_source_files_properties(guest/drop_in/dlsym.cc PROPERTIES
  COMPILE_OPTIONS "-O2;-foptimize-sibling-calls;-fno-sanitize=all" SKIP_UNITY_BUILD_INCLUSION ON)

# It stands in for functions that a sanitizer's runtime calls while it starts.
set_source_files_properties(tools/driver/drop_in.cc tools/nvcc/tracer.cc PROPERTIES
  COMPILE_OPTIONS -fno-sanitize=all SKIP_UNITY_BUILD_INCLUSION ON)

kiln_guest_library(kiln_tracer ${CMAKE_CURRENT_SOURCE_DIR}/tools/nvcc/tracer.map tools/nvcc/tracer.cc)
target_compile_options(kiln_tracer PRIVATE -fno-exceptions -fno-threadsafe-statics)
target_link_libraries(kiln_tracer PRIVATE ${CMAKE_DL_LIBS} -static-libstdc++ -static-libgcc)

kiln_guest_library(kiln_explain ${CMAKE_CURRENT_SOURCE_DIR}/guest/explain/exports.map
  guest/explain/cupti.cc guest/explain/events.cc guest/explain/queries.cc
  guest/explain/watch.cc)
target_link_libraries(kiln_explain PRIVATE ${CMAKE_DL_LIBS} Threads::Threads -static-libstdc++ -static-libgcc)

kiln_program(kiln-witness SOURCES run/witness.cc)
kiln_program(kiln-reference SOURCES tools/nvrtc/reference.cc LINKS kiln_wire)
kiln_program(kiln-nvjitlink-reference SOURCES tools/nvjitlink/reference.cc LINKS kiln_wire)
set_target_properties(kiln-witness kiln-reference kiln-nvjitlink-reference PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} INSTALL_RPATH $ORIGIN)
set_target_properties(kiln-reference PROPERTIES ENABLE_EXPORTS ON)

kiln_guest_library(kiln_launcher ${CMAKE_CURRENT_SOURCE_DIR}/sdk/python/exports.map sdk/python/launcher.cc)
target_link_libraries(kiln_launcher PRIVATE kiln_loader)
