#include "server/core/service.h"

#include "common/base/digest.h"
#include "common/base/errors.h"
#include "common/base/parallel.h"
#include "common/base/text.h"
#include "common/config/per_user.h"
#include "common/launch/devices.h"
#include "common/launch/verdicts.h"
#include "common/nvrtc/install_label.h"
#include "server/core/results.h"
#include "server/core/select.h"

namespace kiln {
namespace {

bool names_no_toolchain(const v1::BatchRequest::Item& item) {
  return item.request().toolchain().empty();
}

std::string id_from_hex(const std::string& hex) {
  const std::optional<std::string> id = from_hex(hex);
  if (id && id->size() == kDigestBytes) return *id;
  throw ServiceError(StatusCode::kInvalidArgument, "an artifact id is 64 hex digits");
}

SharedEntry entry_by_id(Cache& cache, const std::string& hex) {
  SharedEntry entry = cache.find_by_id(id_from_hex(hex));
  if (!entry || entry->failed()) throw Refusal(v1::NOT_CACHED, "the cache has no artifact " + hex);
  return entry;
}

std::vector<std::string> unmarked_in(CacheFile& file) {
  std::vector<std::string> ids;
  file.for_each([&](const std::string& id, const v1::CacheEntry&) {
    const SharedEntry entry = unseal(file.read(id).value_or(""));
    if (entry && !entry->marked) ids.push_back(id);
  });
  return ids;
}

v1::Toolchain describe_toolchain(const Toolchain& toolchain, bool is_default) {
  const ToolchainInfo& info = toolchain.info;
  v1::Toolchain described;
  described.set_id(toolchain.id);
  described.set_version(info.version);
  described.set_library(valid_utf8(info.installation.library.native()));
  for (const fs::path& folder : info.include_folders)
    described.add_include_folders(valid_utf8(folder.native()));
  for (const std::string& name : info.target_names()) described.add_targets(name);
  described.set_is_default(is_default);
  described.set_no_pch_reason(valid_utf8(info.no_pch_reason));
  return described;
}

}  // namespace

Service::Service(const ServiceOptions& options)
    : compiler_(options.compiler, counters_),
      cache_(options.cache, compiler_.limits(), counters_) {}

Toolchain* Service::toolchain_of(const Caller& caller) {
  if (caller.nvrtc.empty()) return nullptr;
  if (Toolchain* known = toolchains().find_install(caller.nvrtc)) return known;
  try {
    return &toolchains().add(library_in_label(caller.nvrtc));
  } catch (const std::runtime_error& problem) {
    throw ServiceError(StatusCode::kFailedPrecondition, problem.what());
  }
}

CallScope Service::scope_of(const Caller& caller, bool needs_default) {
  // Enough to keep the workers busy, and few enough to leave the queue to others.
  const uint64_t compiles =
      compiler_.scheduler().slots() + std::min<uint64_t>(1, compiler_.limits().queue);
  return {compiler_,
          cache_,
          counters_,
          caller.cancelled,
          KnownFiles(caller.files, compiler_.blobs(), &counters_.header_bytes_received),
          needs_default ? toolchain_of(caller) : nullptr,
          Semaphore(compiles)};
}

v1::CompileResponse Service::compile(const v1::CompileRequest& request, const Caller& caller) {
  v1::CompileResponse response;
  compile_within(Reach::kCompiler, request, caller, response);
  return response;
}

bool Service::compile_from_memory(const v1::CompileRequest& request, const Caller& caller,
                                  v1::CompileResponse& response) {
  const bool must_load = request.toolchain().empty() && !caller.nvrtc.empty() &&
                         toolchains().find_install(caller.nvrtc) == nullptr;
  return !must_load && compile_within(Reach::kMemory, request, caller, response);
}

bool Service::compile_within(Reach reach, const v1::CompileRequest& request, const Caller& caller,
                             v1::CompileResponse& response) {
  CallScope scope = scope_of(caller, request.toolchain().empty());
  if (request.has_offered_files()) scope.files.know_only(request.offered_files());
  return CompileRun(scope, request).run(reach, response);
}

void Service::compile_batch(const v1::BatchRequest& request, const Caller& caller,
                            const std::function<void(v1::BatchResult)>& emit) {
  check_count("the batch's size", request.items_size(), compiler_.limits().batch, "--max-batch");
  std::set<std::string_view> ids;
  for (const v1::BatchRequest::Item& item : request.items()) {
    if (ids.insert(item.id()).second) continue;
    throw ServiceError(StatusCode::kInvalidArgument,
                       fmt::format("two items have the id '{}'", item.id()));
  }
  CallScope scope = scope_of(caller, std::ranges::any_of(request.items(), names_no_toolchain));
  const auto finish = [&](const v1::BatchRequest::Item& item, Reach reach) {
    v1::BatchResult result;
    result.set_id(item.id());
    try {
      if (!CompileRun(scope, item.request(), v1::BULK).run(reach, *result.mutable_response()))
        return false;
    } catch (const ServiceError& problem) {
      if (problem.code() == StatusCode::kCancelled) throw;
      result.clear_response();
      result.set_status_code(static_cast<int>(problem.code()));
      result.set_status_message(valid_utf8(problem.what()));
    }
    emit(std::move(result));
    return true;
  };
  std::vector<const v1::BatchRequest::Item*> misses;
  for (const v1::BatchRequest::Item& item : request.items()) {
    if (!finish(item, Reach::kDisk)) misses.push_back(&item);
  }
  parallel_for(misses.size(), compiler_.scheduler().slots() + 1,
               [&](size_t index) { finish(*misses[index], Reach::kCompiler); });
}

v1::SelectResponse Service::select(const v1::SelectRequest& request, const Caller& caller) {
  CallScope scope = scope_of(caller, request.toolchain().empty());
  return select_variants(scope, request);
}

v1::ExplainResponse Service::explain(const v1::CompileRequest& request, const Caller& caller) {
  CallScope scope = scope_of(caller, request.toolchain().empty());
  CompileRun run(scope, request);
  v1::ExplainResponse response;
  for (size_t i = 0; i < run.targets(); ++i) *response.add_explanations() = run.explain(i);
  return response;
}

v1::GetArtifactResponse Service::get_artifact(const v1::GetArtifactRequest& request) {
  v1::GetArtifactResponse response;
  try {
    *response.mutable_artifact() =
        artifact_of(*entry_by_id(cache_, request.id()), request.omit_binary());
  } catch (const Refusal& refusal) {
    *response.mutable_error() = refusal.error();
  }
  return response;
}

v1::ValidateResponse Service::validate(const v1::ValidateRequest& request) {
  check_count("the number of launch checks",
              static_cast<uint64_t>(std::max(1, request.devices_size())) *
                  std::max(1, request.launches_size()),
              compiler_.limits().checks, "--max-checks");
  return validate_subject(request,
                          [&](const std::string& id) { return entry_by_id(cache_, id)->artifact; });
}

v1::Toolchain Service::add_toolchain(const fs::path& path) {
  try {
    const Toolchain& toolchain = compiler_.toolchains().add(path);
    return describe_toolchain(toolchain, &toolchain == &compiler_.toolchains().find(""));
  } catch (const std::runtime_error& problem) {
    throw ServiceError(StatusCode::kFailedPrecondition, problem.what());
  }
}

v1::ListToolchainsResponse Service::list_toolchains(const Caller& caller) {
  v1::ListToolchainsResponse response;
  const Toolchain* own = toolchain_of(caller);
  for (const Toolchain* toolchain : compiler_.toolchains().all()) {
    const bool is_default = own != nullptr ? toolchain == own : response.toolchains().empty();
    *response.add_toolchains() = describe_toolchain(*toolchain, is_default);
  }
  for (v1::Device& product : products()) *response.add_products() = std::move(product);
  return response;
}

v1::Stats Service::stats() {
  v1::Stats stats;
  stats.set_version(std::string(version()));
  stats.set_pid(static_cast<uint32_t>(::getpid()));
  stats.set_uptime_seconds(seconds_since(started_));
  stats.set_requests(counters_.requests);
  stats.set_compiles(counters_.compiles);
  stats.set_failed_compiles(counters_.failed_compiles);
  stats.set_self_tests(counters_.self_tests);
  stats.set_memory_hits(counters_.memory_hits);
  stats.set_disk_hits(counters_.disk_hits);
  stats.set_remote_hits(counters_.remote_hits);
  stats.set_joined(counters_.joined);
  stats.set_hits(stats.memory_hits() + stats.disk_hits() + stats.remote_hits() + stats.joined());
  stats.set_compile_seconds(counters_.compile_time.total_seconds);
  stats.set_saved_seconds(counters_.saved_seconds);
  const v1::CacheReport totals = cache_.disk().totals();
  stats.set_cache_entries(totals.entries());
  stats.set_cache_bytes(totals.stored_bytes());
  stats.set_memory_bytes(cache_.memory().bytes());
  stats.set_evictions(counters_.evictions);
  stats.set_damaged_entries(counters_.damaged_entries);
  stats.set_remote_errors(counters_.remote_errors);
  stats.set_workers(compiler_.scheduler().slots());
  stats.set_running(compiler_.scheduler().running());
  stats.set_queued(compiler_.scheduler().queued());
  stats.set_max_queue(static_cast<uint32_t>(compiler_.limits().queue));
  stats.set_worker_restarts(counters_.worker_restarts);
  stats.set_header_bytes_received(counters_.header_bytes_received);
  stats.set_pch_builds(counters_.pch_builds);
  stats.set_pch_uses(counters_.pch_uses);
  stats.set_pch_bytes(compiler_.pch_bytes());
  for (const Toolchain* toolchain : compiler_.toolchains().all())
    stats.set_sandbox(toolchain->workers.sandbox());
  return stats;
}

v1::ListCacheResponse Service::list_cache(const v1::ListCacheRequest& request) {
  const std::string after = request.after_id().empty() ? "" : id_from_hex(request.after_id());
  v1::ListCacheResponse response;
  cache_.disk().administer(false, [&](CacheFile& file) {
    for (v1::CacheEntry& entry : file.list(after)) *response.add_entries() = std::move(entry);
  });
  return response;
}

v1::CacheReport Service::prune_cache(const v1::PruneCacheRequest& request) {
  constexpr uint64_t kMicroseconds = 1000000;
  const auto now = static_cast<uint64_t>(now_in_microseconds());
  const uint64_t unused =
      request.has_unused_for_seconds() ? request.unused_for_seconds() : UINT64_MAX;
  const uint64_t used_before = unused > now / kMicroseconds ? 0 : now - unused * kMicroseconds;
  std::vector<std::string> ids;
  for (const std::string& hex : request.ids()) ids.push_back(id_from_hex(hex));
  v1::CacheReport removed = cache_.evict(ids);
  if (!request.has_max_bytes() && !request.has_unused_for_seconds() && !request.unmarked())
    return removed;

  const auto count = [&](const v1::CacheReport& more) {
    removed.set_entries(removed.entries() + more.entries());
    removed.set_stored_bytes(removed.stored_bytes() + more.stored_bytes());
  };
  cache_.disk().administer(true, [&](CacheFile& file) {
    if (request.unmarked()) count(file.erase(unmarked_in(file)));
    count(file.prune(request.has_max_bytes() ? request.max_bytes() : UINT64_MAX,
                     static_cast<int64_t>(used_before)));
  });
  cache_.memory().clear();
  return removed;
}

}  // namespace kiln
