#include "client/warm/warm.h"

#include "client/console/print.h"
#include "client/sdk/cpp/fleet.h"
#include "client/warm/binary_folder.h"
#include "client/warm/cpu_notes.h"
#include "client/warm/prebuilt.h"
#include "client/warm/warm_report.h"
#include "common/base/check.h"
#include "common/base/errors.h"
#include "common/base/parallel.h"
#include "common/base/text.h"
#include "common/config/cuda_libraries.h"
#include "common/nvrtc/installation.h"

namespace kiln::cli {
namespace {

void print_cpu_note(const std::string& note) {
  if (!note.empty()) print_error("note: " + note);
}

// Has the per-user daemon load each `missing` build that this machine has, and erases it from the
// map. The recorded paths are not searched, since a recording must not choose what code is loaded.
void load_local_builds(const CudaLibrary& kind, const std::vector<std::string>& named,
                       std::map<std::string, std::string>& missing, Client& client,
                       const CallOptions& call) {
  const bool is_nvrtc = std::string_view(kind.tool) == kNvrtc.tool;
  std::vector<fs::path> libraries = search_libraries({}, kind);
  libraries.insert(libraries.begin(), named.begin(), named.end());
  for (const fs::path& library : libraries) {
    std::string id;
    try {
      id = is_nvrtc ? inspect_nvrtc(library).id : inspect_library(library, kind).id;
    } catch (const std::runtime_error&) {
      continue;
    }
    if (missing.erase(id) == 0) continue;
    is_nvrtc ? client.use_nvrtc(library, call) : client.use_nvjitlink(library, call);
  }
}

// Throws a Refusal unless the daemon has every build in `missing`, which maps ids to recorded
// paths. Another build would compile under keys that the recorded program never asks for.
void require_builds(const CudaLibrary& kind, std::map<std::string, std::string> missing,
                    const std::vector<std::string>& named, Client& client,
                    const CallOptions& call) {
  if (missing.empty()) return;
  v1::ListToolchainsResponse loaded = client.list_toolchains(call);
  loaded.mutable_toolchains()->MergeFrom(loaded.other_tools());
  std::vector<std::string> others;
  for (const v1::Toolchain& build : loaded.toolchains()) {
    if (build.tool() != kind.tool) continue;
    missing.erase(build.id());
    others.push_back(fmt::format("{} ({})", build.version(), build.id()));
  }
  if (client.is_per_user() && !missing.empty())
    load_local_builds(kind, named, missing, client, call);
  if (missing.empty()) return;
  std::vector<std::string> builds;
  builds.reserve(missing.size());
  for (const auto& [id, recorded_at] : missing)
    builds.push_back(fmt::format("{} ({})", id, recorded_at));
  v1::Error error = make_error(
      v1::UNKNOWN_TOOLCHAIN,
      fmt::format("the recording was made with {} build {}, but the daemon has {}; nothing that "
                  "another build compiles would hit",
                  kind.label, join(builds, " and "), others.empty() ? "none" : join(others, ", ")));
  add_fix(error, fmt::format("install each recorded build, and give it to {} with --{}",
                             client.is_per_user() ? "kiln warm" : "kilnd", kind.tool));
  throw Refusal(error);
}

void add_recording(const fs::path& folder, const WarmFlags& flags, Client& client,
                   const CallOptions& call, WarmRun& run) {
  if (!flags.gpus.devices.empty())
    throw UsageError("a recording has no launches for --device to check");
  Recording recording = read_recording(folder);
  print_cpu_note(note_on_recorded_cpus(folder));
  if (!flags.gpus.targets.empty()) retarget(recording, flags.gpus.targets, run.dropped);
  require_builds(kNvrtc, recording.toolchains, flags.nvrtcs, client, call);
  require_builds(kNvJitLink, recording.linkers, flags.nvjitlinks, client, call);
  std::ranges::move(recording.items, std::back_inserter(run.items));
  if (flags.cache_only) run.dropped.entries += std::exchange(recording.recipes, {}).size();
  std::ranges::move(recording.recipes, std::back_inserter(run.recipes));
  std::ranges::move(recording.entries, std::back_inserter(run.entries));
}

// Adds the manifest's variants to `run`, with the flags applied, and adds its roots to `call`.
void add_manifest(const fs::path& path, const Common& common, const WarmFlags& flags,
                  Client& client, CallOptions& call, WarmRun& run) {
  if (flags.nvrtcs.size() > 1) throw UsageError("a manifest takes one --nvrtc");
  Manifest manifest = read_manifest(path);
  call.roots.insert(call.roots.end(), manifest.roots.begin(), manifest.roots.end());
  const std::string toolchain = common.toolchain_for(client);
  flags.gpus.apply_to(manifest.defaults);
  for (WarmItem& item : manifest.items) {
    flags.gpus.apply_to(item.request);
    item.request.mutable_budget()->MergeFrom(flags.budget);
    if (!item.group.empty()) item.group_gpus = gpus_named_in(manifest.defaults);
    if (!item.binary.empty()) {
      // A prebuilt binary is not compiled, so its targets are the GPUs to check it on.
      const std::vector<std::string> gpus = gpus_named_in(item.request);
      item.request.mutable_targets()->Assign(gpus.begin(), gpus.end());
      item.request.clear_devices();
    }
    if (item.request.targets().empty())
      throw UsageError(
          fmt::format("{}: {} has no targets; list them, or give --target", item.place, item.name));
    if (!toolchain.empty()) item.request.set_toolchain(toolchain);
    run.items.push_back(std::move(item));
  }
}

// Sends items to the daemon, no faster than its workers can take them. Thread-safe.
class Warmer {
 public:
  Warmer(Client& client, CallOptions call, const WarmFlags& flags)
      : client_(client),
        call_(std::move(call)),
        flags_(flags),
        replicas_(client.fleet_stats(call_)),
        compiles_(concurrency()) {}

  size_t concurrency() const { return calls_to_keep_busy(replicas_); }

  v1::BatchResult warm(const WarmItem& item) {
    // The daemon compiles an item's targets in parallel, so each target takes a slot.
    const Semaphore::Hold slots(
        compiles_, std::clamp<size_t>(item.request.targets_size(), 1, replicas_[0].workers()));
    v1::BatchResult result;
    result.set_id(item.name);
    try {
      // The client has already retried, and each further item would take as long to fail.
      if (unreachable_)
        throw ServiceError(StatusCode::kUnavailable, "not tried, since the daemon is out of reach");
      *result.mutable_response() = item.link ? link(item) : compile(item);
    } catch (const ServiceError& problem) {
      if (problem.code() == StatusCode::kUnavailable) unreachable_ = true;
      result.set_status_code(static_cast<int>(problem.code()));
      result.set_status_message(valid_utf8(problem.what()));
    }
    return result;
  }

 private:
  v1::CompileResponse compile(const WarmItem& item) {
    v1::CompileRequest request = item.whole_request();
    request.set_omit_binary(flags_.output_folder.empty());
    request.set_cache_only(flags_.cache_only);
    request.set_priority(v1::BULK);
    CallOptions call = call_;
    call.files = item.files.get();
    v1::CompileResponse response = client_.compile(request, call);
    explain_unrecorded_header(item, response);
    if (request.output() == v1::FATBIN && !response.has_fatbin())
      pack_what_compiled(std::move(request), call, response);
    return response;
  }

  // The daemon packs a fatbin only if every target compiles, so this drops the targets that failed.
  void pack_what_compiled(v1::CompileRequest request, const CallOptions& call,
                          v1::CompileResponse& response) {
    request.clear_targets();
    request.clear_target_devices();
    for (const v1::TargetResult& result : response.results()) {
      if (result.has_artifact()) request.add_targets(result.target());
    }
    if (!request.targets().empty())
      *response.mutable_fatbin() = client_.compile(request, call).fatbin();
  }

  v1::CompileResponse link(const WarmItem& item) {
    v1::LinkRequest request = item.link();
    request.set_priority(v1::BULK);
    request.set_cache_only(flags_.cache_only);
    v1::CompileResponse response = client_.link(request, call_);
    // The report needs no binary.
    for (v1::TargetResult& result : *response.mutable_results()) {
      if (!result.has_raw_link()) continue;
      result.mutable_raw_link()->clear_parts();
      if (item.partial) result.clear_error();
    }
    return response;
  }

  Client& client_;
  const CallOptions call_;
  const WarmFlags& flags_;
  const std::vector<v1::Stats> replicas_;
  Semaphore compiles_;
  std::atomic<bool> unreachable_ = false;
};

}  // namespace

int warm(const Common& common, const WarmFlags& flags) {
  flags.report.check_paths(flags.inputs);
  Client client(common.client);
  CallOptions call = common.call;
  WarmRun run;
  for (const std::string& path : flags.inputs) {
    fs::is_directory(path) ? add_recording(path, flags, client, call, run)
                           : add_manifest(path, common, flags, client, call, run);
  }
  run.results.resize(run.items.size());

  const bool saves = !flags.output_folder.empty();
  if (saves) fs::create_directories(flags.output_folder);
  std::vector<SavedBinaries> saved(run.items.size());
  Mutex progress_mutex;
  size_t finished = 0;
  const auto finish = [&](size_t index, v1::BatchResult result) {
    if (saves && result.has_response())
      saved[index] =
          save_binaries(flags.output_folder, run.items[index], *result.mutable_response());
    const MutexLock lock(progress_mutex);
    print_progress(result, ++finished, run.items.size());
    run.results[index] = std::move(result);
  };

  std::vector<size_t> to_send;
  for (size_t index = 0; index < run.items.size(); ++index) {
    const WarmItem& item = run.items[index];
    item.binary.empty() ? to_send.push_back(index) : finish(index, check_prebuilt(item, saves));
  }
  run.entries_stored = store_recorded_entries(run.entries, client, call);
  if (!to_send.empty()) {
    // Each item has its own call, since recorded compiles may have different files at one path.
    Warmer warmer(client, call, flags);
    parallel_for(to_send.size(), warmer.concurrency(),
                 [&](size_t at) { finish(to_send[at], warmer.warm(run.items[to_send[at]])); });
  }
  KILN_CHECK(finished == run.items.size());
  if (!run.recipes.empty()) run.replays = replay(common, run.recipes, flags.gpus.targets);

  if (saves) {
    print_error(
        printable(fmt::format("wrote {} binaries and index.json to {}",
                              write_index(flags.output_folder, saved), flags.output_folder)));
  }
  // Saved binaries need no note, since they run on machines with any CPU.
  if (!saves) print_cpu_note(note_on_arm_gpus(run, flags.gpus.targets));
  const int status = print_warm_report(run, common);
  if (flags.report.any())
    flags.report.write(page_of(run, "kiln warm " + join(flags.inputs, " "), status == kDone));
  return status;
}

}  // namespace kiln::cli
