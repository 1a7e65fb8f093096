#include "client/cli/commands.h"
#include "client/warm/recording.h"
#include "client/warm/warm_report.h"
#include "common/base/errors.h"
#include "common/base/parallel.h"
#include "common/base/text.h"
#include "common/nvrtc/installation.h"

namespace kiln::cli {
namespace {

std::string build_at(const fs::path& library) {
  try {
    return inspect_nvrtc(library).id;
  } catch (const std::runtime_error&) {
    return "";
  }
}

// Another build would compile it all under keys that the recorded program never asks for.
void require_toolchains(const Recording& recording, const Common& common, const WarmFlags& flags,
                        Client& client) {
  std::map<std::string, std::string> missing = recording.toolchains;
  std::vector<std::string> others;
  const v1::ListToolchainsResponse listed = client.list_toolchains(common.call);
  for (const v1::Toolchain& toolchain : listed.toolchains()) {
    missing.erase(toolchain.id());
    others.push_back(fmt::format("{} ({})", toolchain.version(), toolchain.id()));
  }
  if (client.is_per_user() && !missing.empty()) {
    // Not the recorded paths, since a recording must not choose what code is loaded.
    std::vector<fs::path> here = search_nvrtc({});
    here.insert(here.begin(), flags.nvrtcs.begin(), flags.nvrtcs.end());
    for (const fs::path& library : here) {
      if (missing.erase(build_at(library)) > 0) client.use_nvrtc(library, common.call);
    }
  }
  if (missing.empty()) return;
  std::vector<std::string> builds;
  builds.reserve(missing.size());
  for (const auto& [id, recorded_at] : missing)
    builds.push_back(fmt::format("{} ({})", id, recorded_at));
  v1::Error error = make_error(
      v1::UNKNOWN_TOOLCHAIN,
      fmt::format("the recording was made with NVRTC build {}, but the daemon has {}; nothing that "
                  "another build compiles would hit",
                  join(builds, " and "), others.empty() ? "none" : join(others, ", ")));
  add_fix(error, fmt::format("install each and give it to {} with --nvrtc",
                             client.is_per_user() ? "kiln warm" : "kilnd"));
  throw Refusal(error);
}

void add_items(const std::string& path, const Common& common, const WarmFlags& flags,
               Client& client, CallOptions& call, std::vector<ManifestItem>& items) {
  if (fs::is_directory(path)) {
    if (!flags.gpus.targets.empty())
      throw UsageError("a recording has its own targets: others would never hit");
    const Recording recording = read_recording(path);
    require_toolchains(recording, common, flags, client);
    items.insert(items.end(), recording.items.begin(), recording.items.end());
    return;
  }
  if (flags.nvrtcs.size() > 1) throw UsageError("a manifest takes one --nvrtc");
  Manifest manifest = read_manifest(path);
  call.roots.insert(call.roots.end(), manifest.roots.begin(), manifest.roots.end());
  const std::string toolchain = common.toolchain_for(client);
  for (ManifestItem& item : manifest.items) {
    flags.gpus.apply_to(item.request);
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
  Warmer(Client& client, CallOptions call)
      : client_(client), call_(std::move(call)), stats_(client.stats(call_)), compiles_(width()) {}

  // Half as many again as there are workers keeps them all busy, if the queue has room for that.
  size_t width() const {
    const size_t spare = stats_.workers() / 2 + 1;
    return stats_.workers() +
           (stats_.has_max_queue() ? std::min<size_t>(spare, stats_.max_queue()) : spare);
  }

  v1::BatchResult warm(const ManifestItem& item) {
    // The daemon compiles an item's targets side by side.
    const Semaphore::Hold turn(
        compiles_, std::clamp<size_t>(item.request.targets_size(), 1, stats_.workers()));
    v1::CompileRequest request = item.whole_request();
    request.set_omit_binary(true);
    request.set_priority(v1::BULK);
    CallOptions call = call_;
    call.files = item.files.get();
    v1::BatchResult result;
    result.set_id(item.name);
    try {
      // The client has tried again already, and each further item would take as long to fail.
      if (unreachable_)
        throw ServiceError(StatusCode::kUnavailable, "not tried, since the daemon is out of reach");
      *result.mutable_response() = client_.compile(request, call);
    } catch (const ServiceError& problem) {
      if (problem.code() == StatusCode::kUnavailable) unreachable_ = true;
      result.clear_response();
      result.set_status_code(static_cast<int>(problem.code()));
      result.set_status_message(valid_utf8(problem.what()));
    }
    return result;
  }

 private:
  Client& client_;
  const CallOptions call_;
  const v1::Stats stats_;
  Semaphore compiles_;
  std::atomic<bool> unreachable_ = false;
};

}  // namespace

int warm(const Common& common, const WarmFlags& flags) {
  Client client(common.client);
  CallOptions call = common.call;
  std::vector<ManifestItem> items;
  for (const std::string& path : flags.manifests)
    add_items(path, common, flags, client, call, items);

  // A call for each, since recorded compiles may have different files at one path.
  Warmer warmer(client, call);
  WarmReport report(items);
  parallel_for(items.size(), warmer.width(),
               [&](size_t index) { report.add(index, warmer.warm(items[index])); });
  return report.finish(common.json);
}

}  // namespace kiln::cli
