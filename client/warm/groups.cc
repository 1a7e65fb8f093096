#include "client/warm/groups.h"

#include "client/sdk/cpp/native.h"
#include "common/base/check.h"
#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/launch/devices.h"

namespace kiln::cli {
namespace {

struct Group {
  std::string place;
  bool required = false;
  // The GPUs that the group must cover, by name.
  std::map<std::string, v1::Device> wanted;
  std::vector<v1::Device> served;

  void want(const std::string& name) {
    try {
      const v1::Device device = resolve_device(name);
      wanted.emplace(device.name(), device);
    } catch (const Refusal&) {
      // The group's variants have already reported the unknown GPU.
      return;
    }
  }

  // A target with no SM count stands for every GPU of its architecture.
  bool serves(const v1::Device& gpu) const {
    return std::ranges::any_of(served, [&](const v1::Device& each) {
      return each.compute_capability() == gpu.compute_capability() &&
             (each.name() == gpu.name() || each.sm_count() == 0 || gpu.sm_count() == 0);
    });
  }
};

}  // namespace

std::vector<v1::Device> gpus_that_fit(const v1::TargetResult& result) {
  if (result.has_error()) return {};
  if (result.verdicts().empty()) return {result.device()};
  std::vector<v1::Device> gpus;
  for (const v1::Verdict& verdict : result.verdicts()) {
    const auto refuses_it = [&](const v1::Verdict& other) {
      return other.has_error() && other.device().name() == verdict.device().name();
    };
    if (std::ranges::find(gpus, verdict.device().name(), &v1::Device::name) == gpus.end() &&
        std::ranges::none_of(result.verdicts(), refuses_it)) {
      gpus.push_back(verdict.device());
    }
  }
  return gpus;
}

std::vector<v1::Error> unserved_gpus(const std::vector<WarmItem>& items,
                                     const std::vector<v1::BatchResult>& results) {
  KILN_CHECK(items.size() == results.size());
  std::map<std::string, Group> groups;
  for (size_t i = 0; i < items.size(); ++i) {
    const WarmItem& item = items[i];
    if (item.group.empty()) continue;
    Group& group = groups.try_emplace(item.group, Group{item.place}).first->second;
    group.required = group.required || !item.optional;
    for (const auto& names : {item.group_gpus, gpus_named_in(item.request)}) {
      for (const std::string& name : names) group.want(name);
    }
    for (const v1::TargetResult& result : results[i].response().results())
      std::ranges::move(gpus_that_fit(result), std::back_inserter(group.served));
  }
  std::vector<v1::Error> errors;
  for (const auto& [name, group] : groups) {
    for (const auto& [label, gpu] : group.wanted) {
      if (!group.required || group.serves(gpu)) continue;
      v1::Error& error = errors.emplace_back(
          make_error(v1::NO_VARIANT_FITS, fmt::format("{}: no variant of the group '{}' fits on {}",
                                                      group.place, name, device_label(gpu))));
      error.add_names(name);
      error.set_compute_capability(gpu.compute_capability());
    }
  }
  return errors;
}

}  // namespace kiln::cli
