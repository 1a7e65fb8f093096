#include "client/warm/warm.h"
#include "client/console/print.h"
#include "client/sdk/cpp/fleet.h"
#include "client/warm/binary_folder.h"
#include "client/warm/prebuilt.h"
#include "client/warm/recorded_items.h"
#include "client/warm/retarget.h"
#include "client/warm/warm_report.h"
#include "common/base/errors.h"
#include "common/base/parallel.h"
#include "common/base/text.h"
#include "common/config/cuda_libraries.h"
#include "common/launch/verdicts.h"
#include "common/nvrtc/installation.h"

namespace kiln::cli {
namespace {

// What a recording needs of one library.
struct NeededBuilds {
  const CudaLibrary& kind;
  // From id to where each was.
  const std::map<std::string, std::string>& recorded;
  // From the command line.
  const std::vector<std::string>& named;
  // Throws std::runtime_error.
  std::function<std::string(const fs::path&)> id_at;
  std::string (Client::*use)(const fs::path&, const CallOptions&);
};

// Another build would compile it all under keys that the recorded program never asks for.
void require_builds(const NeededBuilds& needed, const Repeated<v1::Toolchain>& loaded,
                    const Common& common, Client& client) {
  const CudaLibrary& kind = needed.kind;
  std::map<std::string, std::string> missing = needed.recorded;
  std::vector<std::string> others;
  for (const v1::Toolchain& build : loaded) {
    // Release 1.0 names no tool.
    if (!build.tool().empty() && build.tool() != kind.tool) continue;
    missing.erase(build.id());
    others.push_back(fmt::format("{} ({})", build.version(), build.id()));
  }
  if (client.is_per_user() && !missing.empty()) {
    // Not the recorded paths, since a recording must not choose what code is loaded.
    std::vector<fs::path> here = search_libraries({}, kind);
    here.insert(here.begin(), needed.named.begin(), needed.named.end());
    for (const fs::path& library : here) {
      std::string id;
      try {
        id = needed.id_at(library);
      } catch (const std::runtime_error&) {
        continue;
      }
      if (missing.erase(id) > 0) (client.*needed.use)(library, common.call);
    }
  }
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
  add_fix(error, fmt::format("install each and give it to {} with --{}",
                             client.is_per_user() ? "kiln warm" : "kilnd", kind.tool));
  throw Refusal(error);
}

void require_toolchains(const Recording& recording, const Common& common, const WarmFlags& flags,
                        Client& client) {
  require_builds({kNvrtc, recording.toolchains, flags.nvrtcs,
                  [](const fs::path& path) { return inspect_nvrtc(path).id; }, &Client::use_nvrtc},
                 client.list_toolchains(common.call).toolchains(), common, client);
  if (recording.linkers.empty()) return;
  require_builds({kNvJitLink, recording.linkers, flags.nvjitlinks,
                  [](const fs::path& path) { return inspect_library(path, kNvJitLink).id; },
                  &Client::use_nvjitlink},
                 client.list_toolchains(common.call).other_tools(), common, client);
}

void add_items(const std::string& path, const Common& common, const WarmFlags& flags,
               Client& client, CallOptions& call, std::vector<WarmItem>& items,
               std::vector<fs::path>& entries, LeftBehind& left_behind) {
  if (fs::is_directory(path)) {
    if (!flags.gpus.devices.empty())
      throw UsageError("a recording has no launches for --device to check");
    Recording recording = read_recording(path);
    if (!flags.gpus.targets.empty()) {
      v1::CompileRequest gpus;
      flags.gpus.apply_to(gpus);
      retarget(recording, {gpus.targets().begin(), gpus.targets().end()}, left_behind);
    }
    require_toolchains(recording, common, flags, client);
    items.insert(items.end(), recording.items.begin(), recording.items.end());
    entries.insert(entries.end(), recording.entries.begin(), recording.entries.end());
    return;
  }
  if (flags.nvrtcs.size() > 1) throw UsageError("a manifest takes one --nvrtc");
  WarmList manifest = read_warm_list(path);
  call.roots.insert(call.roots.end(), manifest.roots.begin(), manifest.roots.end());
  const std::string toolchain = common.toolchain_for(client);
  flags.gpus.apply_to(manifest.defaults);
  for (WarmItem& item : manifest.items) {
    flags.gpus.apply_to(item.request);
    if (!flags.gpus.targets.empty()) item.lines.targets.clear();
    item.request.mutable_budget()->MergeFrom(flags.budget);
    if (!item.group.empty()) item.group_gpus = gpus_named_in(manifest.defaults);
    if (!item.binary.empty()) {
      // Nothing is compiled, so there are only GPUs to check it on.
      const std::vector<std::string> gpus = gpus_named_in(item.request);
      item.request.mutable_targets()->Assign(gpus.begin(), gpus.end());
      item.request.clear_devices();
    }
    if (item.request.targets().empty())
      throw UsageError(
          fmt::format("{}: {} has no targets; list them, or give --target", item.place, item.name));
    if (!toolchain.empty()) item.request.set_toolchain(toolchain);
    items.push_back(std::move(item));
  }
}

// Sends the items. Thread-safe.
class Warmer {
 public:
  Warmer(Client& client, CallOptions call, const WarmFlags& flags)
      : client_(client),
        call_(std::move(call)),
        flags_(flags),
        replicas_(client.fleet_stats(call_)),
        compiles_(width()) {}

  size_t width() const { return calls_to_keep_busy(replicas_); }

  v1::BatchResult warm(const WarmItem& item) {
    // The daemon compiles an item's targets side by side.
    const Semaphore::Hold turn(
        compiles_, std::clamp<size_t>(item.request.targets_size(), 1, replicas_[0].workers()));
    v1::BatchResult result;
    result.set_id(item.name);
    try {
      // The client has tried again already, and each further item would take as long to fail.
      if (unreachable_)
        throw ServiceError(StatusCode::kUnavailable, "not tried, since the daemon is out of reach");
      *result.mutable_response() = item.link ? link(item) : compile(item);
    } catch (const ServiceError& problem) {
      if (problem.code() == StatusCode::kUnavailable) unreachable_ = true;
      result.clear_response();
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
    if (item.retargeted) explain_unrecorded_header(item, response);
    if (request.output() == v1::FATBIN && !response.has_fatbin())
      pack_what_compiled(std::move(request), call, response);
    return response;
  }

  // The daemon packs all targets or none, but a variant may lose on some.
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
  flags.report.check_paths(flags.manifests);
  Client client(common.client);
  CallOptions call = common.call;
  std::vector<WarmItem> items;
  std::vector<fs::path> entries;
  LeftBehind left_behind;
  for (const std::string& path : flags.manifests)
    add_items(path, common, flags, client, call, items, entries, left_behind);

  std::optional<BinaryFolder> binaries;
  if (!flags.output_folder.empty()) binaries.emplace(flags.output_folder);
  WarmReport report(items);
  std::vector<size_t> to_send;
  for (size_t index = 0; index < items.size(); ++index) {
    if (items[index].binary.empty()) {
      to_send.push_back(index);
      continue;
    }
    v1::BatchResult result;
    result.set_id(valid_utf8(items[index].name));
    *result.mutable_response() = judge_prebuilt(items[index]);
    if (binaries && fs::is_regular_file(items[index].binary)) {
      const std::string binary = read_file(items[index].binary);
      for (v1::TargetResult& each : *result.mutable_response()->mutable_results()) {
        if (each.has_artifact()) each.mutable_artifact()->set_binary(binary);
      }
      binaries->add(index, items[index], *result.mutable_response());
    }
    report.add(index, std::move(result));
  }
  report.count_left_behind(left_behind);
  report.count_entries(entries.size(), store_recorded_entries(entries, client, call));
  if (!to_send.empty()) {
    // A call for each, since recorded compiles may have different files at one path.
    Warmer warmer(client, call, flags);
    parallel_for(to_send.size(), warmer.width(), [&](size_t at) {
      const size_t index = to_send[at];
      v1::BatchResult result = warmer.warm(items[index]);
      if (binaries && result.has_response())
        binaries->add(index, items[index], *result.mutable_response());
      report.add(index, std::move(result));
    });
  }
  if (binaries) {
    print_error(printable(fmt::format("wrote {} binaries and index.json to {}",
                                      binaries->write_index(), flags.output_folder)));
  }
  const int status = report.finish(common.json, common.full_log);
  if (flags.report.any())
    flags.report.write(report.page("kiln warm " + join(flags.manifests, " "), status == kDone));
  return status;
}

}  // namespace kiln::cli
