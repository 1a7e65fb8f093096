#include "server/compile/toolchains.h"

#include "common/base/errors.h"
#include "common/base/text.h"
#include "kiln/launch.h"
#include "server/support/log.h"

namespace kiln {
namespace {

class SelfTestDemand : public Demand {
  bool interactive() const override { return true; }
  bool abandoned() const override { return false; }
};

bool answers_to(const ToolchainInfo& info, std::string_view name) {
  return name.empty() || name == info.installation.id ||
         (info.version + ".").starts_with(std::string(name) + ".");
}

}  // namespace

Toolchain::Toolchain(const NvrtcInstallation& installation, const fs::path& worker_program,
                     const Limits& limits, Counters& counters)
    : workers(installation, worker_program, limits, counters),
      headers(info().include_folders, digests, LocalFiles::Links::kMayLeadAnywhere) {}

Toolchain& Toolchains::add(const fs::path& path) {
  const NvrtcInstallation installation = inspect_nvrtc(path);
  const std::lock_guard one_at_a_time(adding_);
  for (Toolchain* known : all()) {
    if (known->info().installation.id == installation.id) return *known;
  }
  auto toolchain = std::make_unique<Toolchain>(installation, worker_program_, limits_, counters_);
  self_test(*toolchain);
  const ToolchainInfo& info = toolchain->info();
  log::info("loaded NVRTC", {{"version", info.version},
                             {"id", installation.id},
                             {"library", installation.library.native()},
                             {"sandbox", toolchain->workers.sandbox()}});
  if (info.include_folders.empty()) {
    log::warn("no CUDA headers are installed with this NVRTC; callers must bring their own");
  }
  const std::lock_guard lock(mutex_);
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
    const std::lock_guard lock(mutex_);
    why_none_ = valid_utf8(problem.what());
    throw;
  }
}

// In a confined worker, as every request will be.
void Toolchains::self_test(Toolchain& toolchain) {
  NvrtcCall call{.name = "self-test",
                 .source = "__global__ void k() {}",
                 .options = {"-arch=sm_80"},
                 .working_directory = "/"};
  if (toolchain.info().has_no_cache) call.options.emplace_back("--no-cache");
  Reading no_files([](const std::string&, uint64_t) { return OpenFile{}; }, true, limits_);
  const NvrtcOutput output = toolchain.workers.run({call, no_files, SelfTestDemand()});
  if (output.result != kNvrtcSuccess || read_cubin(output.cubin).kernels_size() != 1) {
    throw std::runtime_error("the test compile failed: " + valid_utf8(output.log));
  }
  ++counters_.self_tests;
}

Toolchain& Toolchains::find(std::string_view name) {
  const std::shared_lock lock(mutex_);
  for (const auto& toolchain : toolchains_) {
    if (answers_to(toolchain->info(), name)) return *toolchain;
  }
  v1::Error error = make_error(v1::UNKNOWN_TOOLCHAIN, "");
  for (const auto& toolchain : toolchains_) {
    error.add_names(
        fmt::format("{} ({})", toolchain->info().version, toolchain->info().installation.id));
  }
  error.set_message(toolchains_.empty() ? "the daemon has no toolchain: " + why_none_
                                        : fmt::format("the daemon has no NVRTC '{}'; it has {}",
                                                      valid_utf8(name), join(error.names(), ", ")));
  add_fix(error,
          "give the library with --nvrtc: to kiln for your own daemon, to kilnd for a shared one");
  throw Refusal(error);
}

std::vector<Toolchain*> Toolchains::all() {
  const std::shared_lock lock(mutex_);
  std::vector<Toolchain*> all;
  all.reserve(toolchains_.size());
  for (const auto& toolchain : toolchains_) all.push_back(toolchain.get());
  return all;
}

}  // namespace kiln
