# scripts/check_includes.py holds the direction of includes among these.
kiln_library(kiln_support
  SOURCES support/log.cc support/response_budget.cc
  LINKS kiln_common spdlog::spdlog)

kiln_protobuf(kiln_stored ${PROJECT_SOURCE_DIR} FILES server/cache/stored.proto LINKS kiln_messages)
kiln_library(kiln_cache
  SOURCES
    cache/admin.cc cache/cache.cc cache/entry.cc cache/flights.cc cache/location.cc
    cache/export_cpu.cc cache/export_key.cc cache/loaded_entries.cc cache/memory_tier.cc
    cache/history.cc cache/history_key.cc cache/short_ids.cc cache/tombstones.cc cache/transfer.cc
    cache/storage_warnings.cc
    cache/disk/cache_file.cc cache/disk/disk_tier.cc cache/disk/saved_counts.cc
    cache/disk/schema.cc cache/disk/sqlite.cc
    cache/shared/curl.cc cache/shared/folder_store.cc cache/shared/guarded_store.cc
    cache/shared/limits.cc cache/shared/prune_log.cc cache/shared/redis_connection.cc
    cache/shared/redis_store.cc cache/shared/shared_tier.cc cache/shared/stored_files.cc
    cache/shared/transport.cc cache/shared/expiry_refresher.cc cache/shared/upload_queue.cc
    cache/shared/leases.cc cache/shared/tier_keeper.cc cache/shared/url.cc
    cache/shared/s3/addressing.cc cache/shared/s3/bucket.cc cache/shared/s3/credentials.cc
    cache/shared/s3/http.cc cache/shared/s3/metadata_endpoints.cc cache/shared/s3/profile.cc
    cache/shared/s3/store.cc
  LINKS
    kiln_support kiln_stored SQLite::SQLite3 PkgConfig::zstd PkgConfig::hiredis CURL::libcurl
    pugixml::pugixml)

kiln_library(kiln_run
  SOURCES
    inputs/file_view.cc inputs/known_files.cc inputs/look_up_recorder.cc
    inputs/path_map.cc
    run/busy_workers.cc run/idle_workers.cc run/scheduler.cc
    run/worker_pool.cc run/worker_process.cc run/zygote.cc
  LINKS kiln_support)

foreach(name array atomic bitset chrono common complex tuple)
  set(file tools/nvrtc/stand_in_headers/${name}.inc)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} text)
  string(APPEND stand_in_texts "{\"${name}\", R\"header(${text})header\"},\n")
endforeach()
configure_file(tools/nvrtc/stand_in_texts.h.in
  ${PROJECT_BINARY_DIR}/generated/server/tools/nvrtc/stand_in_texts.h @ONLY)

kiln_library(kiln_tools
  SOURCES
    tools/library_tool.cc tools/diagnostics/log_parser.cc tools/diagnostics/ptxas_failure.cc
    tools/caller/step.cc tools/caller/tool.cc tools/made_up_names.cc tools/nvfatbin/step.cc
    tools/nvjitlink/description.cc tools/nvrtc/description.cc
    tools/nvjitlink/failure.cc tools/nvjitlink/input_check.cc tools/nvjitlink/lto_duplicates.cc
    tools/nvjitlink/plan.cc tools/nvjitlink/step.cc
    tools/nvrtc/cause.cc tools/nvrtc/failure.cc tools/nvrtc/host_options.cc
    tools/nvrtc/normalise.cc tools/nvrtc/own_paths.cc tools/nvrtc/plan.cc
    tools/nvrtc/prefetch.cc tools/nvrtc/probes.cc tools/nvrtc/source_scan.cc
    tools/nvrtc/stand_in_integers.cc tools/nvrtc/stand_in_macros.cc tools/nvrtc/stand_in_maths.cc
    tools/nvrtc/stand_ins.cc tools/nvrtc/step.cc tools/nvrtc/tool.cc tools/nvrtc/toolchain_info.cc
    tools/nvrtc/toolchains.cc tools/nvrtc/volatile_macros.cc tools/nvrtc/workers.cc
    tools/nvrtc/pch/build.cc tools/nvrtc/pch/cache.cc tools/nvrtc/pch/prefixes.cc
    tools/nvrtc/pch/logs.cc tools/nvrtc/pch/recipe.cc
  LINKS kiln_run kiln_unpacker)

kiln_library(kiln_core
  SOURCES
    core/compile_fixes.cc core/compile_run.cc core/exchange.cc core/explain.cc
    core/explain_miss.cc core/field_changes.cc
    core/guarded_kernels.cc core/launch_fixes.cc core/link_run.cc
    core/pipeline.cc core/program_text.cc core/reported_misses.cc core/request_run.cc
    core/results.cc core/select.cc
    core/service.cc core/stand_in_choice.cc core/statistics.cc core/trials.cc
  LINKS kiln_cache kiln_tools)

kiln_library(kiln_api
  SOURCES api/access.cc api/calls.cc api/listener.cc api/metrics.cc
    daemon/flag_table.cc daemon/flags.cc daemon/lifecycle.cc
  LINKS kiln_core kiln_help prometheus-cpp::pull)

kiln_program(kilnd
  # Reflection needs the service's descriptor, which nothing refers to, so an archive would drop it.
  SOURCES
    api/credentials.cc api/handlers.cc api/rpc_server.cc api/unix_peers.cc daemon/main.cc
    $<TARGET_OBJECTS:kiln_service>
  LINKS kiln_api kiln_service kiln_grpc_reflection OpenSSL::SSL)

add_library(kiln_worker_base STATIC run/worker/sandbox.cc run/worker/serve.cc)
kiln_settings(kiln_worker_base)
target_link_libraries(kiln_worker_base PUBLIC kiln_wire PkgConfig::seccomp)

# A program for each library, since each defines libc's functions in its own way.
function(kiln_worker target)
  kiln_program(${target} SOURCES ${ARGN} LINKS kiln_worker_base)
  set_target_properties(${target} PROPERTIES
    ENABLE_EXPORTS ON RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
endfunction()

kiln_worker(kiln-nvfatbin-worker tools/nvfatbin/worker.cc)
kiln_worker(kiln-nvjitlink-worker tools/nvjitlink/worker.cc)
kiln_worker(kiln-worker
  tools/nvrtc/worker/file_calls.cc tools/nvrtc/worker/main.cc tools/nvrtc/worker/pch_heap.cc)
# A sanitizer brings an allocator of its own.
if(NOT KILN_SANITIZE)
  target_sources(kiln-worker PRIVATE run/worker/allocator.cc)
  target_link_libraries(kiln-worker PRIVATE mimalloc)
endif()
