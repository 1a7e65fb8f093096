#include "server/tools/nvrtc/toolchains.h"

#include "common/base/digest.h"
#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/config/cpu_kind.h"
#include "common/nvrtc/install_label.h"
#include "server/support/log.h"
#include "server/tools/nvrtc/probes.h"

namespace kiln {
namespace {

bool answers_to(const Toolchain& toolchain, std::string_view name) {
  return name.empty() || name == toolchain.id ||
         (toolchain.info.version + ".").starts_with(std::string(name) + ".");
}

}  // namespace

Toolchain::Toolchain(const NvrtcInstallation& installation, bool try_pch,
                     const WorkerContext& context)
    : workers(installation, try_pch, context),
      info(workers.info()),
      id(installation.id),
      headers(info.include_folders, digests, LocalFiles::Links::kMayLeadAnywhere) {
  probe_headers(workers);
  try {
    if (info.no_pch_reason.empty()) probe_pch(workers);
  } catch (const std::runtime_error& problem) {
    info.no_pch_reason = problem.what();
    log::warn("precompiled headers are off for this NVRTC", {{"reason", problem.what()}});
  }
  ++context.counters.self_tests;
}

Toolchain& Toolchains::add(const fs::path& path) {
  const NvrtcInstallation installation = inspect_nvrtc(path);
  const std::vector<fs::path> include_folders = include_folders_of(installation.library);
  const MutexLock one_at_a_time(adding_);
  bool build_is_known = false;
  for (Toolchain* known : all()) {
    if (known->info.installation.id != installation.id) continue;
    build_is_known = true;
    if (known->info.include_folders != include_folders) continue;
    const MutexLock lock(mutex_);
    return *(by_label_[install_label(installation)] = known);
  }

  std::unique_ptr<Toolchain> toolchain;
  try {
    toolchain = std::make_unique<Toolchain>(installation, try_pch_, context_);
  } catch (const std::runtime_error& problem) {
    log::warn("refused an NVRTC",
              {{"library", installation.library.native()}, {"reason", problem.what()}});
    throw std::runtime_error(fmt::format("{} does not work with this release of Kiln: {}",
                                         installation.library.string(), problem.what()));
  }
  if (build_is_known) {
    Hasher hasher;
    for (const fs::path& folder : include_folders) hasher.add("folder", folder.native());
    toolchain->id += "-" + to_hex(hasher.finish().substr(0, 4));
  }
  const ToolchainInfo& info = toolchain->info;
  log::info("loaded NVRTC", {{"version", info.version},
                             {"id", toolchain->id},
                             {"library", installation.library.native()},
                             {"sandbox", toolchain->workers.sandbox()},
                             {"pch", info.no_pch_reason.empty() ? "yes" : info.no_pch_reason}});
  if (info.include_folders.empty()) {
    log::warn("no CUDA headers are installed with this NVRTC; callers must bring their own");
  }
  const MutexLock lock(mutex_);
  by_label_[install_label(installation)] = toolchain.get();
  return *toolchains_.emplace_back(std::move(toolchain));
}

void Toolchains::add_default() {
  try {
    const std::vector<fs::path> found = search_nvrtc({});
    if (found.empty())
      throw std::runtime_error(
          "no NVRTC was found: install a CUDA toolkit or NVIDIA's nvidia-cuda-nvrtc wheel");
    add(found[0]);
  } catch (const std::runtime_error& problem) {
    const MutexLock lock(mutex_);
    why_none_ = valid_utf8(problem.what());
    throw;
  }
}

Toolchain* Toolchains::find_install(const std::string& label) {
  const MutexLock lock(mutex_);
  const auto found = by_label_.find(label);
  return found == by_label_.end() ? nullptr : found->second;
}

Toolchain& Toolchains::find(std::string_view name) {
  const MutexLock lock(mutex_);
  for (const auto& toolchain : toolchains_) {
    if (answers_to(*toolchain, name)) return *toolchain;
  }
  v1::Error error = make_error(v1::UNKNOWN_TOOLCHAIN, "");
  for (const auto& toolchain : toolchains_) {
    error.add_names(fmt::format("{} ({})", toolchain->info.version, toolchain->id));
  }
  // A client on another kind of CPU has the same version under another id.
  error.set_message(toolchains_.empty()
                        ? "the daemon has no toolchain: " + why_none_
                        : fmt::format("the daemon has no NVRTC '{}'; it has {}, built for {}",
                                      valid_utf8(name), join(error.names(), ", "), cpu_kind()));
  add_fix(error,
          "give the library with --nvrtc: to kiln for your own daemon, to kilnd for a shared one");
  throw Refusal(error);
}

std::vector<Toolchain*> Toolchains::all() {
  const MutexLock lock(mutex_);
  std::vector<Toolchain*> all;
  all.reserve(toolchains_.size());
  for (const auto& toolchain : toolchains_) all.push_back(toolchain.get());
  return all;
}

}  // namespace kiln
