kiln_library(kiln_support SOURCES support/log.cc support/resources.cc LINKS kiln_common spdlog::spdlog)

kiln_library(kiln_compile
  SOURCES
    tools/nvrtc/tool.cc tools/diagnostics/log_parser.cc tools/diagnostics/failure.cc inputs/file_view.cc
    inputs/known_files.cc inputs/likely_reads.cc tools/nvrtc/normalise.cc inputs/path_map.cc
    tools/nvrtc/pch/build.cc tools/nvrtc/pch/cache.cc tools/nvrtc/pch/recipe.cc tools/nvrtc/plan.cc tools/nvrtc/probes.cc
    inputs/look_up_recorder.cc run/scheduler.cc tools/nvrtc/volatile_macros.cc tools/nvrtc/stand_ins.cc
    tools/nvrtc/toolchain_info.cc tools/nvrtc/toolchains.cc run/worker_pool.cc run/zygote.cc
  LINKS kiln_support)

kiln_protobuf(kiln_stored ${PROJECT_SOURCE_DIR} FILES server/cache/stored.proto LINKS kiln_messages)
kiln_library(kiln_cache
  SOURCES
    cache/cache.cc cache/disk/cache_file.cc cache/disk/disk_tier.cc cache/entry.cc cache/flights.cc
    cache/shared/folder_store.cc cache/location.cc cache/memory_tier.cc cache/shared/redis_connection.cc
    cache/shared/redis_store.cc cache/shared/shared_tier.cc cache/disk/sqlite.cc cache/transfer.cc
  LINKS kiln_compile kiln_stored SQLite::SQLite3 PkgConfig::zstd PkgConfig::hiredis)
if(HIREDIS_SSL)
  target_compile_definitions(kiln_cache PRIVATE KILN_REDIS_TLS)
  target_link_libraries(kiln_cache PRIVATE ${HIREDIS_SSL} OpenSSL::SSL)
endif()

kiln_library(kiln_core
  SOURCES core/compile_run.cc core/results.cc core/select.cc core/service.cc
  LINKS kiln_cache)

kiln_library(kiln_api
  SOURCES api/access.cc api/calls.cc daemon/lifecycle.cc api/listener.cc api/metrics.cc daemon/flags.cc
  LINKS kiln_core CLI11::CLI11 prometheus-cpp::pull)

kiln_program(kilnd
  # Reflection needs the service's descriptor, which nothing refers to, so an archive would drop it.
  SOURCES api/handlers.cc daemon/main.cc api/rpc_server.cc $<TARGET_OBJECTS:kiln_service>
  LINKS kiln_api kiln_service kiln_grpc_reflection OpenSSL::SSL)

kiln_program(kiln-worker
  SOURCES tools/nvrtc/worker/file_calls.cc tools/nvrtc/worker/main.cc tools/nvrtc/worker/pch_heap.cc
          run/worker/sandbox.cc
  LINKS kiln_wire)
# A sanitizer brings an allocator of its own.
if(NOT KILN_SANITIZE)
  target_sources(kiln-worker PRIVATE run/worker/allocator.cc)
  target_link_libraries(kiln-worker PRIVATE mimalloc)
endif()
set_target_properties(kiln-worker PROPERTIES
  ENABLE_EXPORTS ON RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
