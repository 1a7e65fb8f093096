find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(CLI11 REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(prometheus-cpp REQUIRED)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET hiredis)
find_library(HIREDIS_SSL hiredis_ssl HINTS ${hiredis_LIBRARY_DIRS})
include(${CMAKE_CURRENT_LIST_DIR}/FindGrpcAndProtobuf.cmake)
find_program(PROTOC protoc REQUIRED)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)

# Loading gRPC's fifty shared libraries takes longer than a hit does, so Kiln's own programs link
# the archives where they exist. Installed targets always name the ordinary packages.
add_library(kiln_protobuf_runtime INTERFACE)
add_library(kiln_grpc_runtime INTERFACE)
add_library(kiln_grpc_reflection INTERFACE)
get_target_property(grpc_library gRPC::grpc++ LOCATION)
get_filename_component(grpc_folder ${grpc_library} DIRECTORY)
if(KILN_STATIC_GRPC AND EXISTS ${grpc_folder}/libgrpc++.a AND EXISTS ${grpc_folder}/libprotobuf.a
   AND EXISTS ${grpc_folder}/libabsl_base.a)
  file(GLOB parts ${grpc_folder}/libabsl_*.a)
  list(FILTER parts EXCLUDE REGEX "absl_(flags|leak_check|failure_signal)|test")
  foreach(name grpc++ grpc gpr upb address_sorting re2 cares)
    find_library(archive_${name} NAMES lib${name}.a ${name} HINTS ${grpc_folder} REQUIRED)
    list(PREPEND parts ${archive_${name}})
  endforeach()
  # The archive is not position-independent enough for a shared library.
  set(in_program $<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>)
  target_link_libraries(kiln_protobuf_runtime INTERFACE
    $<IF:${in_program},${grpc_folder}/libprotobuf.a,${Protobuf_LIBRARY}> z)
  target_link_libraries(kiln_grpc_runtime INTERFACE -Wl,--start-group ${parts} -lz -Wl,--end-group
    kiln_protobuf_runtime OpenSSL::SSL)
  target_link_libraries(kiln_grpc_reflection INTERFACE ${grpc_folder}/libgrpc++_reflection.a
    kiln_grpc_runtime)
else()
  target_link_libraries(kiln_protobuf_runtime INTERFACE protobuf::libprotobuf)
  target_link_libraries(kiln_grpc_runtime INTERFACE gRPC::grpc++ absl::synchronization)
  target_link_libraries(kiln_grpc_reflection INTERFACE gRPC::grpc++_reflection)
endif()
