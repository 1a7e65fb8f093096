// Implements all of the daemon's operations, without gRPC. Thread-safe. A problem with a kernel is
// reported in the response, and any other failure is thrown as a ServiceError.
#pragma once

#include "common/base/clock.h"
#include "server/cache/disk/saved_counts.h"
#include "server/core/compile_run.h"
#include "server/tools/caller/stream.h"

namespace kiln {

struct ServiceOptions {
  // The folder that holds the worker programs.
  fs::path worker_folder;
  uint32_t workers = 1;
  Limits limits;
  uint64_t header_cache_bytes = 32 * kMiB;
  NvrtcOptions nvrtc;
  CacheOptions cache;
};

struct Caller {
  const std::atomic<bool>& cancelled;
  // Null for a caller that offers no files.
  FileSource* files = nullptr;
  // The install_label() of the NVRTC to use for a request that names no toolchain. Empty means the
  // daemon's default.
  std::string nvrtc;
  Requester requester;
  // Null if the response is not counted against the daemon's memory budget for responses.
  ResponseBudget::Share* response_share = nullptr;
};

class Service {
 public:
  explicit Service(const ServiceOptions& options);

  v1::CompileResponse compile(const v1::CompileRequest& request, const Caller& caller);
  // Answers from the memory tier alone, and never blocks, not even on a disk. Returns false if it
  // cannot answer the whole request in that way.
  bool compile_from_memory(const v1::CompileRequest& request, const Caller& caller,
                           v1::CompileResponse& response);
  v1::CompileResponse link(const v1::LinkRequest& request, const Caller& caller);
  // Calls `emit` with each item's result as soon as it is ready, possibly from several threads.
  void compile_batch(const v1::BatchRequest& request, const Caller& caller,
                     const std::function<void(v1::BatchResult)>& emit);
  v1::SelectResponse select(const v1::SelectRequest& request, const Caller& caller);
  v1::ExplainResponse explain(const v1::CompileRequest& request, const Caller& caller);
  // See exchange.h.
  v1::Origin exchange_entry(const v1::EntryRequest& request, const Caller& caller, bool writer,
                            CallerStream& stream);
  // See explain_miss.h.
  v1::ExplainMissResponse explain_miss(const v1::ExplainMissRequest& request,
                                       const Requester& requester, bool writer);

  // These two find an artifact by its id only if the caller has asked for it before, or is an
  // admin. Only an admin may give a short id.
  v1::GetArtifactResponse get_artifact(const v1::GetArtifactRequest& request, const Caller& caller);
  v1::ValidateResponse validate(const v1::ValidateRequest& request, const Caller& caller);

  // Makes the library at `path` a build of `tool` that requests can name. Throws a ServiceError if
  // there is no such tool or the library cannot be used.
  v1::Toolchain adopt(std::string_view tool, const fs::path& path);
  v1::ListToolchainsResponse list_toolchains(const Caller& caller);

  // Returns the statistics with the counts of the cache file, which every daemon that uses the file
  // adds to.
  v1::Stats stats();
  // Returns the statistics with the counts of this process alone, which never go down.
  v1::Stats process_stats();
  // Resets the cache file's counts, and returns the statistics from before the reset.
  v1::Stats zero_stats();

  // See server/cache/admin.h.
  v1::CacheReport prune_cache(const v1::PruneCacheRequest& request);

  Tools& tools() { return tools_; }
  Cache& cache() { return cache_; }
  Counters& counters() { return counters_; }

 private:
  Toolchains& toolchains() { return tools_.nvrtc.toolchains(); }
  // Returns the caller's own NVRTC, loading it if necessary, or null if the caller names none.
  Toolchain* toolchain_of(const Caller& caller);
  CallScope scope_of(const Caller& caller, bool needs_default);
  v1::Stats stats_with(const Counts& counts);

  const Limits limits_;
  Counters counters_;
  ContentStore contents_;
  Scheduler scheduler_;
  IdleWorkers idle_workers_;
  BusyWorkers busy_workers_;
  const WorkerContext workers_;
  Tools tools_;
  Cache cache_;
  Pipeline pipeline_;
  SavedCounts saved_counts_;
  const Clock::time_point started_ = Clock::now();
};

}  // namespace kiln
