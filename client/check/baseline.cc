#include "client/check/baseline.h"

#include <set>

#include "client/check/gaps.h"
#include "client/check/gpus.h"
#include "client/check/library_pairs.h"
#include "client/check/stable_names.h"
#include "common/base/errors.h"
#include "common/base/json.h"
#include "common/base/text.h"
#include "common/launch/devices.h"

namespace kiln::checking {
namespace {

std::string driver_of(const CheckOptions& options) {
  const uint32_t version = options.driver_version;
  return version == 0 ? "" : fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

std::set<std::string> texts_of(const Repeated<v1::Launch>& launches) {
  std::set<std::string> texts;
  for (const v1::Launch& launch : launches) texts.insert(to_json(launch));
  return texts;
}

// `devices` has the index of a GPU for each architecture.
void record_kernels(const v1::LibraryCheck& library, const std::map<uint32_t, int>& devices,
                    KernelDigests& digests, v1::Baseline::Library& recorded) {
  struct Copy {
    const v1::CheckedKernel* kernel = nullptr;
    std::map<uint32_t, std::string> states;
  };
  // A kernel may be in several of a library's fatbins, and each of its copies counts.
  std::map<std::pair<uint32_t, std::string_view>, Copy> copies;
  for (const auto& [sm, device] : devices) {
    for (const v1::CheckedKernel& kernel : library.devices(device).kernels()) {
      Copy& copy = copies[{kernel.module(), kernel.kernel().name()}];
      copy.kernel = &kernel;
      copy.states[sm] = state_of_kernel(kernel);
    }
  }
  using Exceptions = std::map<std::string, std::vector<std::string>>;
  std::map<std::pair<std::string, Exceptions>, std::multiset<std::string>> groups;
  for (const auto& [place, copy] : copies) {
    Exceptions except;
    for (const auto& [sm, device] : devices) {
      const std::string state = copy.states.contains(sm) ? copy.states.at(sm) : kAbsent;
      if (state != kWorks) except[state].push_back(Target{.sm = sm}.name());
    }
    groups[{family_name(*copy.kernel), except}].insert(digests.of(copy.kernel->kernel()));
  }
  for (const auto& [key, members] : groups) {
    v1::Baseline::Group& group = *recorded.add_kernels();
    group.set_family(key.first);
    for (const auto& [state, gpus] : key.second) (*group.mutable_except())[state] = join(gpus, " ");
    group.set_digests(join(members, " "));
  }
}

}  // namespace

std::string state_of_kernel(const v1::CheckedKernel& kernel) {
  if (gap_of(kernel) != nullptr) return gap_kind(kernel);
  return kernel.kernel().idle() ? kIdle : kWorks;
}

std::string state_of_group(const v1::Baseline::Group& group, std::string_view architecture) {
  for (const auto& [state, gpus] : group.except()) {
    if (has(split(gpus, ' '), architecture)) return state;
  }
  return kWorks;
}

std::vector<std::string> library_paths(const v1::CheckResponse& checked,
                                       const Repeated<std::string>& roots) {
  std::vector<std::string> paths;
  for (const v1::LibraryCheck& library : checked.libraries()) {
    if (!library.has_error()) paths.push_back(library.path());
  }
  paths.insert(paths.end(), checked.none_found().begin(), checked.none_found().end());
  return paths_within(roots, paths);
}

v1::Baseline baseline_of(const v1::CheckResponse& checked, const Repeated<std::string>& roots,
                         const CheckOptions& options) {
  // With a baseline, every library is checked on the same GPUs.
  std::map<uint32_t, int> devices;
  for (size_t index = 0; index < options.devices.size(); ++index)
    devices.emplace(sm_of(options.devices[index]), index);

  v1::Baseline baseline;
  for (const auto& [sm, device] : devices) baseline.add_gpus(Target{.sm = sm}.name());
  baseline.set_driver(driver_of(options));
  *baseline.mutable_launches() = options.launches;
  const std::vector<std::string> paths = library_paths(checked, roots);
  KernelDigests digests;
  size_t next = 0;
  for (const v1::LibraryCheck& library : checked.libraries()) {
    if (library.has_error()) continue;
    v1::Baseline::Library& recorded = *baseline.add_libraries();
    recorded.set_path(paths[next++]);
    record_kernels(library, devices, digests, recorded);
  }
  std::stable_sort(baseline.mutable_libraries()->pointer_begin(),
                   baseline.mutable_libraries()->pointer_end(),
                   [](const v1::Baseline::Library* a, const v1::Baseline::Library* b) {
                     return a->path() < b->path();
                   });
  return baseline;
}

void require_same_check(const v1::Baseline& baseline, const std::string& path,
                        const CheckOptions& options) {
  const auto refuse = [&](const std::string& problem) {
    throw ServiceError(StatusCode::kInvalidArgument,
                       fmt::format("the baseline {} {}; write it again with this check's flags, or "
                                   "give the older build itself as the baseline",
                                   path, problem));
  };
  std::vector<std::string> lacking;
  for (const v1::Device& device : options.devices) {
    if (!has(baseline.gpus(), architecture_of(device))) lacking.push_back(device_label(device));
  }
  if (!lacking.empty()) {
    refuse(fmt::format("was written for {}, and says nothing of {}", join(baseline.gpus(), ", "),
                       join(lacking, ", ")));
  }
  if (baseline.driver() != driver_of(options)) {
    refuse(baseline.driver().empty() ? "was written with no --driver"
                                     : "was written with --driver " + baseline.driver());
  }
  if (texts_of(baseline.launches()) != texts_of(options.launches))
    refuse("was written with other launch flags");
}

}  // namespace kiln::checking
