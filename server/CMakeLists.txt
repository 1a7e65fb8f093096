kiln_library(kiln_support SOURCES support/log.cc support/resources.cc LINKS kiln_common spdlog::spdlog)

kiln_library(kiln_compile
  SOURCES
    compile/compiler.cc compile/diagnostics.cc compile/failure.cc compile/file_view.cc
    compile/known_files.cc compile/likely_reads.cc compile/normalise.cc compile/path_map.cc
    compile/pch_build.cc compile/pch_cache.cc compile/pch_recipe.cc compile/plan.cc compile/probes.cc
    compile/reading.cc compile/scheduler.cc compile/source_scan.cc compile/stand_ins.cc
    compile/toolchain_info.cc compile/toolchains.cc compile/worker_pool.cc compile/zygote.cc
  LINKS kiln_support)

kiln_protobuf(kiln_stored ${PROJECT_SOURCE_DIR} FILES server/cache/stored.proto LINKS kiln_messages)
kiln_library(kiln_cache
  SOURCES
    cache/cache.cc cache/cache_file.cc cache/disk_tier.cc cache/entry.cc cache/flights.cc
    cache/folder_store.cc cache/location.cc cache/memory_tier.cc cache/redis_connection.cc
    cache/redis_store.cc cache/shared_tier.cc cache/sqlite.cc cache/transfer.cc
  LINKS kiln_compile kiln_stored SQLite::SQLite3 PkgConfig::zstd PkgConfig::hiredis)
if(HIREDIS_SSL)
  target_compile_definitions(kiln_cache PRIVATE KILN_REDIS_TLS)
  target_link_libraries(kiln_cache PRIVATE ${HIREDIS_SSL} OpenSSL::SSL)
endif()

kiln_library(kiln_core
  SOURCES core/compile_run.cc core/results.cc core/select.cc core/service.cc
  LINKS kiln_cache)

kiln_library(kiln_api
  SOURCES api/access.cc api/calls.cc api/lifecycle.cc api/listener.cc api/metrics.cc api/settings.cc
  LINKS kiln_core CLI11::CLI11 prometheus-cpp::pull)

kiln_program(kilnd
  # Reflection needs the service's descriptor, which nothing refers to, so an archive would drop it.
  SOURCES api/handlers.cc api/main.cc api/rpc_server.cc $<TARGET_OBJECTS:kiln_service>
  LINKS kiln_api kiln_service kiln_grpc_reflection OpenSSL::SSL)

kiln_program(kiln-worker
  SOURCES compile/worker/file_calls.cc compile/worker/main.cc compile/worker/pch_heap.cc
          compile/worker/sandbox.cc
  LINKS kiln_wire)
# A sanitizer brings an allocator of its own.
if(NOT KILN_SANITIZE)
  target_sources(kiln-worker PRIVATE compile/worker/allocator.cc)
  target_link_libraries(kiln-worker PRIVATE mimalloc)
endif()
set_target_properties(kiln-worker PROPERTIES
  ENABLE_EXPORTS ON RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
