#include "client/check/baseline.h"

#include <set>
#include <unordered_map>

#include "client/check/gpus.h"
#include "client/check/stable_names.h"
#include "common/base/errors.h"
#include "common/base/json.h"
#include "common/base/text.h"
#include "common/launch/devices.h"

namespace kiln::checking {
namespace {

using Kernel = v1::CheckedKernel;
// The names of a library and of a family in it.
using FamilyKey = std::pair<std::string, std::string>;
using Family = std::vector<const Kernel*>;
// A kernel may be in several of a library's fatbins, and each of its copies counts.
using Digests = std::multiset<std::string>;

// Demangling is slow, and a kernel comes up once for each GPU.
class DigestCache {
 public:
  const std::string& of(const Kernel& kernel) {
    std::string& digest = by_symbol_[kernel.kernel().name()];
    if (digest.empty()) digest = kernel_digest(kernel.kernel());
    return digest;
  }

 private:
  std::unordered_map<std::string, std::string> by_symbol_;
};

// With a baseline, every library is checked on the same GPUs, and `device` is an index of them.
std::map<FamilyKey, Family> families_on(int device, const v1::CheckResponse& response) {
  std::map<FamilyKey, Family> families;
  for (const v1::LibraryCheck& library : response.libraries()) {
    if (library.has_error()) continue;
    const std::string name = library_name(library.path());
    for (const Kernel& kernel : library.devices(device).kernels())
      families[{name, family_name(kernel)}].push_back(&kernel);
  }
  return families;
}

uint32_t count_working(const Family& family) {
  return static_cast<uint32_t>(
      std::ranges::count_if(family, [](const Kernel* each) { return gap_of(*each) == nullptr; }));
}

std::optional<std::string> single_library_of(const v1::CheckResponse& response) {
  std::set<std::string> names;
  for (const v1::LibraryCheck& library : response.libraries()) {
    if (!library.has_error()) names.insert(library_name(library.path()));
  }
  return names.size() == 1 ? std::optional(*names.begin()) : std::nullopt;
}

bool take(Digests& digests, const std::string& digest) { return !digests.extract(digest).empty(); }

std::string driver_of(const CheckOptions& options) {
  const uint32_t version = options.driver_version;
  return version == 0 ? "" : fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

std::set<std::string> texts_of(const Repeated<v1::Launch>& launches) {
  std::set<std::string> texts;
  for (const v1::Launch& launch : launches) texts.insert(to_json(launch));
  return texts;
}

// How many kernels of a baseline's gap have each outcome.
struct Outcome {
  uint32_t fixed = 0;
  uint32_t removed = 0;
  uint32_t renamed = 0;
};

// Adds to `known` the kernels of the family that the baseline's gap stands for.
Outcome match_gap(const v1::Baseline::Gap& gap, const Family& family, DigestCache& digests,
                  std::set<const Kernel*>& known) {
  Digests old;
  for (const std::string_view digest : split(gap.digests(), ' ')) old.emplace(digest);
  Outcome outcome;
  Family unmatched;
  Family others;
  for (const Kernel* kernel : family) {
    if (gap_of(*kernel) == nullptr || gap_kind(*kernel) != gap.gap()) {
      others.push_back(kernel);
    } else if (take(old, digests.of(*kernel))) {
      known.insert(kernel);
    } else if (!kernel->accepted()) {
      unmatched.push_back(kernel);
    }
  }
  // A kernel that now has another kind of gap is not fixed. It fails as a new gap.
  for (const Kernel* kernel : others) {
    if (take(old, digests.of(*kernel)) && gap_of(*kernel) == nullptr) ++outcome.fixed;
  }
  // A new parameter renames a whole family, so new names may take the place of names that are gone.
  // But if fewer kernels work than before, one of the new names may be a kernel that broke.
  if (count_working(family) >= gap.working())
    outcome.renamed = static_cast<uint32_t>(std::min(old.size(), unmatched.size()));
  known.insert(unmatched.begin(), unmatched.begin() + outcome.renamed);
  outcome.removed = static_cast<uint32_t>(old.size()) - outcome.renamed;
  return outcome;
}

}  // namespace

v1::Baseline baseline_of(const v1::CheckResponse& checked, const CheckOptions& options) {
  // The device's index for each architecture, from the oldest.
  std::map<uint32_t, int> architectures;
  for (size_t index = 0; index < options.devices.size(); ++index)
    architectures.emplace(sm_of(options.devices[index]), index);

  v1::Baseline baseline;
  baseline.set_driver(driver_of(options));
  *baseline.mutable_launches() = options.launches;
  baseline.set_single_library(single_library_of(checked).has_value());
  // GPUs that have the very same gap share one entry.
  std::map<std::tuple<FamilyKey, std::string, Digests, uint32_t>, v1::Baseline::Gap*> entries;
  DigestCache digests;
  for (const auto& [sm, device] : architectures) {
    const std::string gpu = Target{.sm = sm}.name();
    baseline.add_gpus(gpu);
    for (const auto& [key, family] : families_on(device, checked)) {
      std::map<std::string, Digests> by_kind;
      for (const Kernel* kernel : family) {
        if (gap_of(*kernel) != nullptr) by_kind[gap_kind(*kernel)].insert(digests.of(*kernel));
      }
      const uint32_t working = count_working(family);
      for (const auto& [kind, members] : by_kind) {
        v1::Baseline::Gap*& gap = entries[{key, kind, members, working}];
        if (gap == nullptr) {
          gap = baseline.add_gaps();
          gap->set_library(key.first);
          gap->set_family(key.second);
          gap->set_gap(kind);
          gap->set_kernels(static_cast<uint32_t>(members.size()));
          gap->set_working(working);
          gap->set_digests(join(members, " "));
        }
        gap->add_gpus(gpu);
      }
    }
  }
  std::stable_sort(baseline.mutable_gaps()->pointer_begin(), baseline.mutable_gaps()->pointer_end(),
                   [](const v1::Baseline::Gap* a, const v1::Baseline::Gap* b) {
                     return std::tie(a->library(), a->family(), a->gap()) <
                            std::tie(b->library(), b->family(), b->gap());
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

void apply_baseline(const v1::Baseline& baseline, const CheckOptions& options,
                    v1::CheckResponse& response, FamilyGaps& changes) {
  const std::optional<std::string> only =
      baseline.single_library() ? single_library_of(response) : std::nullopt;
  DigestCache digests;
  std::set<const Kernel*> known;
  for (size_t index = 0; index < options.devices.size(); ++index) {
    const v1::Device& device = options.devices[index];
    const std::string architecture = architecture_of(device);
    std::map<FamilyKey, Family> families = families_on(static_cast<int>(index), response);
    for (const v1::Baseline::Gap& gap : baseline.gaps()) {
      if (!has(gap.gpus(), architecture)) continue;
      const std::string library = only.value_or(gap.library());
      const Outcome outcome = match_gap(gap, families[{library, gap.family()}], digests, known);
      for (const auto& [change, kernels] : {std::pair{v1::FamilyGap::FIXED, outcome.fixed},
                                            {v1::FamilyGap::REMOVED, outcome.removed},
                                            {v1::FamilyGap::RENAMED, outcome.renamed}}) {
        changes.add({change, library, gap.family(), gap.gap()}, device, kernels);
      }
    }
  }
  for (v1::LibraryCheck& library : *response.mutable_libraries()) {
    for (v1::DeviceCheck& check : *library.mutable_devices()) {
      for (Kernel& kernel : *check.mutable_kernels())
        kernel.set_known(known.contains(&kernel) && !kernel.accepted());
    }
  }
}

}  // namespace kiln::checking
