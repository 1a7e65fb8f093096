#include "server/core/service.h"

#include "common/base/errors.h"
#include "common/base/parallel.h"
#include "common/base/text.h"
#include "common/config/resources.h"
#include "common/config/version.h"
#include "common/launch/devices.h"
#include "common/launch/verdicts.h"
#include "common/nvrtc/install_label.h"
#include "server/cache/admin.h"
#include "server/cache/short_ids.h"
#include "server/core/exchange.h"
#include "server/core/explain_miss.h"
#include "server/core/link_run.h"
#include "server/core/results.h"
#include "server/core/select.h"
#include "server/core/statistics.h"

namespace kiln {
namespace {

bool names_no_toolchain(const v1::BatchRequest::Item& item) {
  return item.request().toolchain().empty();
}

// The grant is kept in memory alone, but an entry remembers for whom it was compiled.
bool has_asked_for(const Requester& requester, const Entry& entry) {
  return requester.may_use(Grants::Kind::kArtifact, entry.id) ||
         entry.outcome.writer == requester.name;
}

// Another caller's artifact is refused in the same words as one that is not there.
SharedEntry entry_by_id(Cache& cache, const std::string& hex, const Requester& requester) {
  std::optional<std::string> id = parse_whole_id(hex);
  if (!id && !requester.is_admin()) {
    // What a short id matches would tell the caller of other callers' entries.
    throw ServiceError(StatusCode::kInvalidArgument,
                       "an artifact id is 64 hex digits; only an admin may give a short one");
  }
  if (!id) id = resolve_id(cache, hex);
  SharedEntry entry = id ? cache.find_by_id(*id) : nullptr;
  if (entry && !entry->outcome.failed() && !is_caller_made(entry->id) && !is_history(entry->id) &&
      has_asked_for(requester, *entry))
    return entry;
  throw Refusal(
      v1::NOT_CACHED,
      fmt::format("the cache has no artifact {}{}", hex,
                  requester.is_admin()
                      ? ""
                      : " that this caller is known to have asked for; repeat its request"));
}

}  // namespace

Service::Service(const ServiceOptions& options)
    : limits_(options.limits),
      contents_(options.header_cache_bytes),
      scheduler_(options.workers, limits_.queue),
      // One interactive step and one precompiled header often run beyond the slots.
      idle_workers_(options.workers + 2, limits_.worker_memory,
                    Seconds(limits_.worker_idle_seconds)),
      busy_workers_(available_resources().cpus, limits_.total_worker_memory, idle_workers_),
      workers_{options.worker_folder, limits_, counters_, idle_workers_, busy_workers_},
      tools_(options.nvrtc, contents_, workers_),
      cache_(options.cache, counters_),
      pipeline_(cache_, scheduler_, limits_, counters_),
      saved_counts_(cache_.disk(), [this] { return counts_of(counters_, tools_.counters()); }) {}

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
  const uint64_t turns = scheduler_.slots() + std::min<uint64_t>(1, limits_.queue);
  return {tools_,
          cache_,
          pipeline_,
          limits_,
          scheduler_.slots(),
          caller.cancelled,
          caller.requester,
          caller.response_share,
          KnownFiles(caller.files, contents_, &counters_.header_bytes_received, caller.requester),
          needs_default ? toolchain_of(caller) : nullptr,
          Semaphore(turns)};
}

v1::CompileResponse Service::compile(const v1::CompileRequest& request, const Caller& caller) {
  CallScope scope = scope_of(caller, request.toolchain().empty());
  if (request.has_offered_files()) scope.files.know_only(request.offered_files());
  return CompileRun(scope, request).run();
}

bool Service::compile_from_memory(const v1::CompileRequest& request, const Caller& caller,
                                  v1::CompileResponse& response) {
  const bool must_load = request.toolchain().empty() && !caller.nvrtc.empty() &&
                         toolchains().find_install(caller.nvrtc) == nullptr;
  if (must_load) return false;
  CallScope scope = scope_of(caller, request.toolchain().empty());
  if (request.has_offered_files()) scope.files.know_only(request.offered_files());
  return CompileRun(scope, request).run_from(Reach::kMemory, response);
}

v1::CompileResponse Service::link(const v1::LinkRequest& request, const Caller& caller) {
  CallScope scope = scope_of(caller, request.toolchain().empty() && !request.strict());
  return LinkRun(scope, request).run();
}

void Service::compile_batch(const v1::BatchRequest& request, const Caller& caller,
                            const std::function<void(v1::BatchResult)>& emit) {
  check_count("the batch's size", request.items_size(), limits_.batch, "--max-batch");
  std::set<std::string_view> ids;
  for (const v1::BatchRequest::Item& item : request.items()) {
    if (ids.insert(item.id()).second) continue;
    throw ServiceError(StatusCode::kInvalidArgument,
                       fmt::format("two items have the id '{}'", item.id()));
  }
  CallScope scope = scope_of(caller, std::ranges::any_of(request.items(), names_no_toolchain));
  const auto finish = [&](const v1::BatchRequest::Item& item, bool may_compile) {
    v1::BatchResult result;
    result.set_id(item.id());
    try {
      CompileRun run(scope, item.request(), v1::BULK);
      if (may_compile) *result.mutable_response() = run.run();
      if (!may_compile && !run.run_from(Reach::kDisk, *result.mutable_response())) return false;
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
    if (!finish(item, false)) misses.push_back(&item);
  }
  parallel_for(misses.size(), scheduler_.slots() + 1,
               [&](size_t index) { finish(*misses[index], true); });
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

v1::Origin Service::exchange_entry(const v1::EntryRequest& request, const Caller& caller,
                                   bool writer, CallerStream& stream) {
  CallScope scope = scope_of(caller, false);
  return kiln::exchange_entry(scope, request, writer, stream);
}

v1::ExplainMissResponse Service::explain_miss(const v1::ExplainMissRequest& request,
                                              const Requester& requester, bool writer) {
  return kiln::explain_miss(request, tools_, cache_, requester, writer);
}

v1::GetArtifactResponse Service::get_artifact(const v1::GetArtifactRequest& request,
                                              const Caller& caller) {
  v1::GetArtifactResponse response;
  try {
    const SharedEntry entry = entry_by_id(cache_, request.id(), caller.requester);
    if (!request.omit_binary() && caller.response_share != nullptr)
      caller.response_share->reserve(entry->memory_bytes());
    *response.mutable_artifact() = artifact_of(*entry, request.omit_binary());
  } catch (const Refusal& refusal) {
    *response.mutable_error() = refusal.error();
  }
  return response;
}

v1::ValidateResponse Service::validate(const v1::ValidateRequest& request, const Caller& caller) {
  check_count("the number of launch checks",
              static_cast<uint64_t>(std::max(1, request.devices_size())) *
                  std::max(1, request.launches_size()),
              limits_.checks, "--max-checks");
  return validate_subject(request, [&](const std::string& id) {
    return artifact_of(*entry_by_id(cache_, id, caller.requester), true);
  });
}

v1::Toolchain Service::adopt(std::string_view tool, const fs::path& path) {
  for (Tool* each : tools_.own()) {
    try {
      if (each->name() == tool) return each->adopt(path);
    } catch (const std::runtime_error& problem) {
      throw ServiceError(StatusCode::kFailedPrecondition, problem.what());
    }
  }
  throw ServiceError(StatusCode::kInvalidArgument, fmt::format("there is no tool '{}'", tool));
}

v1::ListToolchainsResponse Service::list_toolchains(const Caller& caller) {
  v1::ListToolchainsResponse response;
  const Toolchain* own = toolchain_of(caller);
  for (Tool* tool : tools_.own()) {
    for (v1::Toolchain& build : tool->builds()) {
      if (own != nullptr) build.set_is_default(build.id() == own->id);
      *(tool == &tools_.nvrtc ? response.add_toolchains() : response.add_other_tools()) =
          std::move(build);
    }
  }
  for (v1::Device& product : products()) *response.add_products() = std::move(product);
  return response;
}

v1::CacheReport Service::prune_cache(const v1::PruneCacheRequest& request) {
  std::set<std::string> counted_tools;
  const v1::Stats counted = stats();
  for (const auto& tool : counted.tools()) counted_tools.insert(tool.first);
  counted_tools.erase(std::string(CallerTools::kOtherTools));
  return kiln::prune_cache(cache_, request, std::move(counted_tools));
}

v1::Stats Service::stats() { return stats_with(saved_counts_.read()); }

v1::Stats Service::process_stats() { return stats_with(counts_of(counters_, tools_.counters())); }

v1::Stats Service::zero_stats() { return stats_with(saved_counts_.zero()); }

v1::Stats Service::stats_with(const Counts& counts) {
  v1::Stats stats;
  stats.set_version(std::string(version()));
  stats.set_pid(static_cast<uint32_t>(::getpid()));
  stats.set_uptime_seconds(seconds_since(started_));
  set_counts(counts, stats);
  // The daemon's own tools are there even if they have no counts.
  for (Tool* tool : tools_.own()) (*stats.mutable_tools())[std::string(tool->name())];
  stats.set_pending_uploads(static_cast<uint32_t>(cache_.shared().pending_uploads()));
  const v1::CacheReport totals = cache_.disk().totals();
  stats.set_cache_entries(totals.entries());
  stats.set_cache_bytes(totals.stored_bytes());
  stats.set_memory_bytes(cache_.memory().bytes());
  stats.set_workers(scheduler_.slots());
  stats.set_running(scheduler_.running());
  stats.set_queued(scheduler_.queued());
  stats.set_max_queue(static_cast<uint32_t>(limits_.queue));
  stats.set_pch_bytes(tools_.nvrtc.pch_bytes());
  for (const Toolchain* toolchain : toolchains().all())
    stats.set_sandbox(toolchain->workers.sandbox());
  return stats;
}

}  // namespace kiln
