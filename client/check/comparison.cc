#include "client/check/comparison.h"

#include <set>

#include "client/check/baseline.h"
#include "client/check/gpus.h"
#include "client/check/library_pairs.h"
#include "client/check/stable_names.h"
#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/launch/devices.h"

namespace kiln::checking {
namespace {

// A kernel's family and its digest.
using KernelId = std::pair<std::string, std::string>;

// One library, as it is in the baseline and in the new build. It may be missing from either.
struct LibraryHistory {
  // The library's path within the build, and the name that reports give it.
  std::string path;
  std::string label;
  const v1::Baseline::Library* before = nullptr;
  v1::LibraryCheck* now = nullptr;
  // `is_lost` means that the library had kernels and has none now. `is_emptied` is also set if its
  // file still exists.
  bool is_lost = false;
  bool is_emptied = false;
  // The library's kernels in the new build, for any GPU.
  std::set<KernelId> kernels;
};

std::vector<LibraryHistory> histories_of(const v1::Baseline& baseline,
                                         const Repeated<std::string>& roots,
                                         v1::CheckResponse& response, KernelDigests& digests) {
  std::vector<LibraryOutline> older;
  for (const v1::Baseline::Library& library : baseline.libraries()) {
    older.push_back({.path = library.path()});
    for (const auto& group : library.kernels()) older.back().families.insert(group.family());
  }
  std::vector<LibraryOutline> newer;
  for (const std::string& path : library_paths(response, roots))
    newer.push_back({.path = path, .has_kernels = false});
  std::vector<LibraryHistory> histories;
  for (v1::LibraryCheck& library : *response.mutable_libraries()) {
    if (library.has_error()) continue;
    LibraryOutline& outline = newer[histories.size()];
    outline.has_kernels = true;
    histories.push_back({.path = outline.path, .now = &library});
    for (const v1::DeviceCheck& check : library.devices()) {
      for (const v1::CheckedKernel& kernel : check.kernels())
        histories.back().kernels.emplace(family_name(kernel), digests.of(kernel.kernel()));
    }
    for (const KernelId& id : histories.back().kernels) outline.families.insert(id.first);
  }

  const std::vector<std::optional<size_t>> pairs = pair_libraries(older, newer);
  for (size_t index = 0; index < pairs.size(); ++index) {
    const v1::Baseline::Library* before = &baseline.libraries(static_cast<int>(index));
    const std::optional<size_t> pair = pairs[index];
    if (pair && newer[*pair].has_kernels) {
      histories[*pair].before = before;
    } else {
      histories.push_back({.path = pair ? newer[*pair].path : before->path(),
                           .before = before,
                           .is_lost = true,
                           .is_emptied = pair.has_value()});
    }
  }
  std::map<std::string, int> uses;
  for (LibraryHistory& each : histories) ++uses[each.label = library_name(each.path)];
  for (LibraryHistory& each : histories) {
    if (uses[each.label] > 1) each.label = each.path;
  }
  return histories;
}

// Compares the two builds on one GPU. Each step removes the kernels that it has matched from both
// `before` and `now`.
class GpuComparison {
 public:
  GpuComparison(const CheckOptions& options, int index, AcceptedGaps& accepted,
                v1::CheckResponse& response, FamilyGaps& changes)
      : devices_(options.devices),
        index_(index),
        device_(devices_[static_cast<size_t>(index)]),
        accepted_(accepted),
        response_(response),
        changes_(changes) {}

  void run(std::vector<LibraryHistory>& libraries, const std::set<KernelId>& in_build,
           KernelDigests& digests) {
    for (LibraryHistory& library : libraries) gather(library, digests);
    for (auto& [key, family] : families_) match_by_name(family);
    follow_moves();
    for (auto& [key, family] : families_) match_renamed(family);
    for (auto& [key, family] : families_) report_the_rest(family, in_build);
  }

 private:
  // The kernels of one family in one library, by their digests.
  struct Family {
    LibraryHistory* library = nullptr;
    std::string name;
    // Maps each kernel's digest to its state in the baseline.
    std::multimap<std::string, std::string> before;
    std::multimap<std::string, v1::CheckedKernel*> now;
    size_t worked = 0;
    std::multiset<std::string> working;
  };

  static bool is_gap(const std::string& state) { return state != kWorks && state != kIdle; }

  Family& family_in(LibraryHistory& library, const std::string& name) {
    return families_.try_emplace({&library, name}, Family{.library = &library, .name = name})
        .first->second;
  }

  void gather(LibraryHistory& library, KernelDigests& digests) {
    if (library.before != nullptr) {
      for (const v1::Baseline::Group& group : library.before->kernels()) {
        const std::string state = state_of_group(group, architecture_of(device_));
        if (state == kAbsent) continue;
        Family& family = family_in(library, group.family());
        for (const std::string_view digest : split(group.digests(), ' ')) {
          family.before.emplace(digest, state);
          if (state == kWorks) ++family.worked;
        }
      }
    }
    if (library.now == nullptr || library.is_lost) return;
    for (v1::CheckedKernel& kernel : *library.now->mutable_devices(index_)->mutable_kernels()) {
      Family& family = family_in(library, family_name(kernel));
      const std::string& digest = digests.of(kernel.kernel());
      family.now.emplace(digest, &kernel);
      if (state_of_kernel(kernel) != kWorks) continue;
      family.working.insert(digest);
      working_.emplace(family.name, digest);
    }
  }

  void match_by_name(Family& family) {
    // A kernel's copies may fare differently, so those that did not change are matched first.
    for (const bool unchanged_only : {true, false}) {
      std::erase_if(family.now, [&](const auto& entry) {
        v1::CheckedKernel& kernel = *entry.second;
        const std::string state = state_of_kernel(kernel);
        const auto [first, last] = family.before.equal_range(entry.first);
        const auto old = std::find_if(
            first, last, [&](const auto& each) { return !unchanged_only || each.second == state; });
        if (old == last) return false;
        if (old->second == state && is_gap(state)) kernel.set_known(!kernel.accepted());
        if (is_gap(old->second) && state == kWorks) note(v1::FamilyGap::FIXED, family, old->second);
        if (old->second == kWorks && state == kIdle) fail_as_emptied(family, kernel);
        family.before.erase(old);
        return true;
      });
    }
  }

  // A kernel that left its library is not lost if it is new in another library. Any gap that it has
  // there is new. This does not apply if the old library's file still exists and has no kernels at
  // all.
  void follow_moves() {
    std::multimap<KernelId, Family*> arrivals;
    for (auto& [key, family] : families_) {
      for (const auto& [digest, kernel] : family.now)
        arrivals.emplace(KernelId{family.name, digest}, &family);
    }
    for (auto& entry : families_) {
      Family& family = entry.second;
      if (family.library->is_emptied) continue;
      std::erase_if(family.before, [&](const auto& old) {
        const KernelId id{family.name, old.first};
        if (old.second != kWorks || family.library->kernels.contains(id)) return false;
        const auto arrival = arrivals.extract(id);
        if (arrival.empty()) return false;
        Family& home = *arrival.mapped();
        v1::CheckedKernel& kernel = *home.now.extract(old.first).mapped();
        if (state_of_kernel(kernel) == kIdle) fail_as_emptied(home, kernel);
        return true;
      });
    }
  }

  // A new parameter renames a whole family, so new names may take the place of names that are gone.
  // But if fewer kernels work than before, one of the new names may be a kernel that broke.
  void match_renamed(Family& family) {
    const bool fewer_work = family.working.size() < family.worked;
    for (const auto& [digest, kernel] : family.now) {
      const std::string state = state_of_kernel(*kernel);
      const bool may_be_emptied = fewer_work && state == kIdle;
      if (!may_be_emptied && (fewer_work || !fails(*kernel))) continue;
      const std::string wanted = may_be_emptied ? kWorks : state;
      const auto old = std::ranges::find_if(
          family.before, [&](const auto& each) { return each.second == wanted; });
      if (old == family.before.end()) continue;
      family.before.erase(old);
      if (may_be_emptied) {
        fail_as_emptied(family, *kernel);
      } else {
        kernel->set_known(true);
        note(v1::FamilyGap::RENAMED, family, state);
      }
    }
  }

  void report_the_rest(const Family& family, const std::set<KernelId>& in_build) {
    const LibraryHistory& library = *family.library;
    for (const auto& [digest, state] : family.before) {
      if (is_gap(state)) note(v1::FamilyGap::REMOVED, family, state);
      if (state != kWorks) continue;
      const KernelId id{family.name, digest};
      if (library.is_lost) {
        add_lost(family,
                 library.is_emptied ? "its library now has no kernels" : "its library is gone");
      } else if (library.kernels.contains(id) ? !family.working.contains(digest)
                                              : in_build.contains(id) && !working_.contains(id)) {
        add_lost(family, "the build now has it only for other GPUs");
      }
    }
  }

  void note(v1::FamilyGap::Change change, const Family& family, const std::string& gap) {
    changes_.add({change, family.library->label, family.name, gap}, device_);
  }

  void fail(const Family& family, v1::CheckedKernel& kernel, v1::Error error) {
    error.set_compute_capability(device_.compute_capability());
    *kernel.mutable_error() = std::move(error);
    kernel.set_accepted(accepted_.covers(family.library->now->path(), kernel.kernel(), device_));
  }

  void fail_as_emptied(const Family& family, v1::CheckedKernel& kernel) {
    kernel.mutable_kernel()->set_real_code_in("the baseline");
    kernel.clear_not_checked();
    v1::Error error = make_error(
        v1::ARCH_GUARD_STUB,
        fmt::format("on {}, {} now writes no memory, but it has real code in the baseline",
                    kernel.chosen_image(), kernel.kernel().display_name()));
    add_fix(error, "look for a guard or a build flag that leaves its body out");
    fail(family, kernel, std::move(error));
  }

  // The response gets an entry for the kernel, so that every count and report has it.
  void add_lost(const Family& family, std::string_view cause) {
    LibraryHistory& library = *family.library;
    if (library.now == nullptr) {
      library.now = response_.add_libraries();
      library.now->set_path(library.path);
      for (const v1::Device& each : devices_) *library.now->add_devices()->mutable_device() = each;
    }
    v1::CheckedKernel& kernel = *library.now->mutable_devices(index_)->add_kernels();
    kernel.mutable_kernel()->set_name(family.name);
    kernel.mutable_kernel()->set_display_name(family.name);
    kernel.set_status(v1::CheckedKernel::NO_IMAGE);
    v1::Error error = make_error(
        v1::KERNEL_NOT_FOUND,
        fmt::format("it worked on {} in the baseline, but {}", device_label(device_), cause));
    add_fix(error, fmt::format("if that is intended, --accept '{}'",
                               library.is_lost ? library.path : family.name));
    fail(family, kernel, std::move(error));
  }

  const std::vector<v1::Device>& devices_;
  const int index_;
  const v1::Device& device_;
  AcceptedGaps& accepted_;
  v1::CheckResponse& response_;
  FamilyGaps& changes_;
  std::map<std::pair<const LibraryHistory*, std::string>, Family> families_;
  // The kernels that work on this GPU, in any library.
  std::set<KernelId> working_;
};

}  // namespace

void compare_with_baseline(const v1::Baseline& baseline, const Repeated<std::string>& roots,
                           const CheckOptions& options, AcceptedGaps& accepted,
                           v1::CheckResponse& response, FamilyGaps& changes) {
  KernelDigests digests;
  std::vector<LibraryHistory> libraries = histories_of(baseline, roots, response, digests);
  std::set<KernelId> in_build;
  for (const LibraryHistory& library : libraries)
    in_build.insert(library.kernels.begin(), library.kernels.end());
  for (int index = 0; index < std::ssize(options.devices); ++index)
    GpuComparison(options, index, accepted, response, changes).run(libraries, in_build, digests);
  for (const LibraryHistory& library : libraries) {
    if (library.now != nullptr)
      changes.add_failures(*library.now, library.label, v1::FamilyGap::NEW);
  }
}

}  // namespace kiln::checking
